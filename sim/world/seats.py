"""Who sits where."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.world.core import Live, effect, listed, state, truth

Passenger = Literal["front_passenger", "rear_left", "rear_center", "rear_right"]
Weight = Annotated[float, Field(gt=0, le=250)]
SEATS = ("driver", *get_args(Passenger))

ADULT_KG = 72.0  # assumed


@state
class Seats:
    seats: float = listed("each seat, whether it is taken, and the weight on it")
    adults: float = 0.0
    """The occupants' weight in adults, which is how much they breathe out."""
    occupants: float = truth("how many people are in the car")
    driver_present: float = truth("the driver's seat is taken", True)
    rear_occupied: float = truth("a rear seat is taken", False)


def weights_kg(live: Live) -> dict[str, float]:
    """The weight on each seat that is taken."""
    return {seat["seat"]: seat["weight"] for seat in live.entries(live[Seats].seats) if seat["occupied"]}


def seat_people(live: Live, weights: dict[str, float]) -> None:
    """These people, and no others, are in the car."""
    seats = live[Seats]
    rows = [{"seat": seat, "occupied": seat in weights, "weight": float(weights.get(seat, 0))} for seat in SEATS]
    seats.seats, seats.occupants, seats.adults = live.pool.add(rows), len(weights), sum(weights.values()) / ADULT_KG
    seats.driver_present = "driver" in weights
    seats.rear_occupied = any(seat.startswith("rear") for seat in weights)


@effect("seat.enter")
def enter(live: Live, for_ms: int | None, *, seat: Passenger, weight_kg: Weight = ADULT_KG) -> None:
    """A passenger gets in."""
    seat_people(live, weights_kg(live) | {seat: weight_kg})
    if for_ms:
        live.after(for_ms / 1000, lambda: leave(live, seat=seat))


@effect("seat.leave")
def leave(live: Live, *, seat: Passenger) -> None:
    """A passenger gets out."""
    seat_people(live, {taken: weight for taken, weight in weights_kg(live).items() if taken != seat})
