"""An OpenSCENARIO Environment, as our weather and our time of day."""

from datetime import datetime
from math import log
from typing import Any, NamedTuple

from sim.openscenario.elements import Element
from sim.world.road.weather import CLEAR_VIEW_M, FOG, FRICTION, GOOD_VIEW_M, SURFACES, WORST_VIEW_M
from sim.world.state import KPH, clamp

ZERO_C_K = 273.15
# Assumed.
HEAVIEST_MM_PER_H, DUSK_LUX = 25.0, 1000.0


class Environment(NamedTuple):
    weather: dict[str, Any]
    """Keys of `setup.weather`."""
    start: datetime | None
    notes: list[str]
    """Where our world can only come near."""


def read_environment(environment: Element) -> Environment:
    weather: dict[str, Any] = {}
    notes, start = [], None
    for it in environment.all("TimeOfDay"):
        try:
            start = datetime.fromisoformat(it.text("dateTime"))
        except ValueError:
            raise it.error("expected a time such as 2026-02-04T23:27:00", "dateTime") from None
    for it in environment.all("Weather"):
        if it.has("temperature"):
            weather["ambient_c"] = it.number("temperature") - ZERO_C_K
            if not -50 <= weather["ambient_c"] <= 60:
                raise it.error("expected from 223 to 333 kelvin", "temperature")
    for it in environment.all("Weather", "Sun"):
        if it.number("illuminance", DUSK_LUX) < DUSK_LUX or it.number("elevation", 0.0) < 0:
            notes.append("It is dark in some of this, but our driver and sensors see as well as by day.")
    for it in environment.all("Weather", "Wind"):
        weather["wind_kph"] = min(it.number("speed", least=0) * KPH, 150)
    for it in environment.all("Weather", "Precipitation"):
        weather["sky"], kind = "clear", it.word("precipitationType", ("dry", "rain", "snow"))
        share = it.number("precipitationIntensity", it.number("intensity", 0.7) * HEAVIEST_MM_PER_H) / HEAVIEST_MM_PER_H
        if kind != "dry" and share > 0:
            weather |= {"sky": kind, "intensity": min(share, 1.0)}
    for it in environment.all("Weather", "Fog"):
        if (view_m := it.number("visualRange", least=0)) >= GOOD_VIEW_M:
            weather.setdefault("sky", "clear")
            continue
        if weather.get("sky", "clear") != "clear":  # We have one sky, and the road shows the rest.
            weather["surface"] = "wet" if weather["sky"] == "rain" else "snow"
        intensity = 2 * log(max(view_m, 1) / CLEAR_VIEW_M) / log(WORST_VIEW_M[FOG] / CLEAR_VIEW_M) - 1
        weather |= {"sky": "fog", "intensity": clamp(intensity, 0.0, 1.0)}
        if not 0 <= intensity <= 1:
            notes.append(f"Our fog leaves a view of 30 to 548 m, and the file asks for {view_m:g} m.")
    for it in environment.all("RoadCondition"):
        share = it.number("frictionScaleFactor", least=0)
        friction, surface = min(zip(FRICTION, SURFACES, strict=True), key=lambda row: abs(row[0] / FRICTION[0] - share))
        weather["surface"] = surface
        if abs(friction / FRICTION[0] - share) > 0.02:
            ours = f"our surface `{surface}`, which has {friction / FRICTION[0]:.2f}"
            notes.append(f"The frictionScaleFactor {share:g} is taken as {ours}.")
    return Environment(weather, start, notes)
