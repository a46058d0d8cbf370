"""What each Context tool reads of the truth, where its levels lie, and which hazard it should report.

The thresholds and the typical rates, delays and noise are all assumed.
"""

from dataclasses import dataclass
from math import inf
from typing import Any, Literal, NamedTuple

from sim.conditions import MISSING


@dataclass(frozen=True)
class Channel:
    """One true quantity, reported as it is in `field`, and graded in `graded` by how many thresholds it has reached."""

    quantity: str
    field: str | None = None
    graded: str | None = None
    thresholds: tuple[float, ...] = ()
    """From the mildest to the worst, so falling where less is worse."""
    noise: float = 0.0
    hysteresis: float = 0.0
    decimals: int | None = None
    """Those of the quantity, unless given."""
    bounds: tuple[float, float] = (-inf, inf)
    calm: Any = None
    """What it reads while it misses a hazard. With None, the truth."""
    alarm: Any = None
    """What it reads in a false alarm."""
    blind: Any = None
    """What it reads with its camera out, if that is not `calm`."""


class Hazard(NamedTuple):
    """It lasts while a true quantity is at or past a threshold."""

    kind: str
    quantity: str
    operator: Literal[">=", "<="] = ">="
    threshold: float = 1

    @property
    def sign(self) -> int:
        return 1 if self.operator == ">=" else -1


class Sensor:
    def __init__(
        self,
        *channels: Channel,
        hazard: str | Hazard | None = None,
        camera: Literal["road", "cabin"] | None = None,
        needs: str | None = None,
        rate_hz: float = 10,
        delay_ms: int = 0,
        false_alarms_per_h: float = 0,
    ) -> None:
        """A hazard that is only named begins where the first channel leaves its resting state.

        `needs` is a true boolean without which the readings mean nothing, and have no confidence.
        """
        self.channels, self.camera, self.needs = channels, camera, needs
        self.rate_hz, self.delay_ms, self.false_alarms_per_h = rate_hz, delay_ms, false_alarms_per_h
        thresholds = channels[0].thresholds or (1,)
        operator: Literal[">=", "<="] = "<=" if thresholds[0] > thresholds[-1] else ">="
        self.hazard = (
            Hazard(hazard, channels[0].quantity, operator, thresholds[0]) if isinstance(hazard, str) else hazard
        )


def _flag(quantity: str, field: str = "value", calm: bool = False) -> Channel:
    return Channel(quantity, field, calm=calm, alarm=not calm)


_SHARE, _POSITIVE = (0.0, 1.0), (0.0, inf)

# fmt: off
SENSORS = {
    "get_driver_drowsiness_status": Sensor(
        Channel("apparent_kss", None, "value", (7.5,), noise=0.08, hysteresis=0.6, calm=3, alarm=8.5),
        hazard="drowsiness", camera="cabin", rate_hz=5, delay_ms=200, false_alarms_per_h=0.02,
    ),
    "get_steering_grip_status": Sensor(
        _flag("hands_on", calm=True),
        hazard=Hazard("hands_off", "hands_on", "<=", 0), rate_hz=5, delay_ms=200,
    ),
    "get_driver_vital_signs": Sensor(
        Channel("heart_rate_bpm", "heart_rate", noise=0.6, bounds=_POSITIVE),
        Channel("body_c", "body_temperature", noise=0.01),
        needs="driver_present", rate_hz=1, delay_ms=1000,
    ),
    "get_driver_gaze_direction": Sensor(
        Channel("gaze", "direction", calm="forward", alarm="down", blind="unknown"),
        hazard="eyes_off_road", camera="cabin", delay_ms=100, false_alarms_per_h=0.5,
    ),
    "get_driver_stress_index": Sensor(
        Channel(
            "stress", "value", "level", (0.4, 0.7),
            noise=0.01, hysteresis=0.07, bounds=_SHARE, calm=0.2, alarm=0.8,
        ),
        hazard="stress", rate_hz=1, delay_ms=1000,
    ),
    "get_vehicle_speed": Sensor(Channel("speed_kph", "value", noise=0.05, decimals=1, bounds=_POSITIVE)),
    "get_lka_status": Sensor(Channel("lka_on", "value")),
    "get_driving_duration_status": Sensor(
        Channel("driving_s", "value", "level", (7200, 14_400), calm=0, alarm=7200),
        hazard="long_drive", rate_hz=1,
    ),
    "get_recent_warning_history": Sensor(Channel("warnings", "warnings")),
    "get_sensor_health_status": Sensor(
        _flag("sensors_ok", "overall_ok", calm=True),
        _flag("camera_ok", "camera_ok", calm=True),
        Channel("model_ok", "model_ok", calm=True),
        hazard=Hazard("sensor_fault", "sensors_ok", "<=", 0), rate_hz=1, delay_ms=1000,
    ),
    "get_lane_departure_status": Sensor(
        _flag("over_line"),
        hazard="lane_departure", camera="road", delay_ms=100, false_alarms_per_h=0.1,
    ),
    "get_forward_collision_risk": Sensor(
        Channel(
            "collision_risk", "score", "level", (0.4, 0.7),
            noise=0.01, hysteresis=0.1, bounds=_SHARE, calm=0, alarm=0.75,
        ),
        hazard="forward_collision", camera="road", delay_ms=100, false_alarms_per_h=0.05,
    ),
    "get_driving_environment": Sensor(
        Channel("visibility", "visibility_level", calm="good", alarm="poor", blind="unknown"),
        Channel("weather", "weather", calm="clear", alarm="fog", blind="unknown"),
        Channel("road", "road_condition", blind="unknown"),
        hazard="low_visibility", camera="road", rate_hz=1, delay_ms=1000,
    ),
    "get_road_surface_friction": Sensor(
        Channel("grip", "value", "level", (0.8, 0.4), noise=0.01, hysteresis=0.07, bounds=_SHARE, calm=1, alarm=0.3),
        hazard="low_friction", rate_hz=2, delay_ms=300,
    ),
    "get_blind_spot_collision_risk": Sensor(
        _flag("blind_spot_occupied"),
        Channel("blind_spot_risk", "level", calm="low", alarm="mid"),
        hazard="blind_spot", delay_ms=100, false_alarms_per_h=0.2,
    ),
    "get_external_environmental_hazards": Sensor(
        Channel("hazards", "hazards", calm=[], alarm=[{"kind": "debris", "severity": "low"}]),
        hazard=Hazard("road_hazard", "road_hazards"), camera="road", rate_hz=5, delay_ms=200, false_alarms_per_h=0.05,
    ),
    "get_v2x_traffic_info": Sensor(
        Channel("incident", "incident_level", calm="none", alarm="mid"),
        Channel("signal", "signal_state"),
        Channel("signal_change_s", "time_to_change"),
        hazard="traffic_incident", rate_hz=2, delay_ms=100,
    ),
    "get_v2x_emergency_vehicle_proximity": Sensor(
        _flag("siren_near"),
        Channel("siren_distance_m", "distance", noise=2, bounds=_POSITIVE, calm=MISSING, alarm=250),
        Channel("siren_direction", "direction", calm="unknown", alarm="rear"),
        hazard="emergency_vehicle", rate_hz=2, delay_ms=100,
    ),
    "get_rear_occupant_status": Sensor(_flag("rear_occupied"), hazard="rear_occupant", rate_hz=1, delay_ms=500),
    "get_passenger_seat_occupancy": Sensor(Channel("seats", "seats"), rate_hz=1, delay_ms=500),
    "get_cabin_air_quality": Sensor(
        Channel("aqi", "value", "level", (50, 100), noise=1, hysteresis=8, bounds=_POSITIVE, calm=20, alarm=120),
        hazard="dirty_air", rate_hz=0.5, delay_ms=2000,
    ),
    "get_cabin_co2_concentration": Sensor(
        Channel(
            "co2_ppm", "value", "level", (1500, 2500),
            noise=10, hysteresis=200, bounds=(420, inf), calm=600, alarm=1800,
        ),
        hazard="stale_air", rate_hz=0.5, delay_ms=2000,
    ),
    "get_ev_battery_thermal_status": Sensor(
        Channel("battery_c", "temperature", "level", (45, 52, 60), noise=0.1, hysteresis=1, calm=30, alarm=54),
        Channel("battery_cooling", "cooling_active"),
        hazard="battery_heat", rate_hz=1, delay_ms=500,
    ),
    "get_trailer_sway_status": Sensor(
        Channel("sway_deg", None, "value", (2,), noise=0.05, hysteresis=0.5, bounds=_POSITIVE, calm=0, alarm=5),
        Channel("sway_deg", None, "level", (4, 8), noise=0.05, hysteresis=0.5, bounds=_POSITIVE, calm=0, alarm=5),
        hazard="trailer_sway", delay_ms=200,
    ),
    "get_vehicle_system_intrusion_status": Sensor(
        _flag("intruded"),
        Channel("intrusion", "level", calm="low", alarm="mid"),
        hazard="intrusion", rate_hz=1, delay_ms=500,
    ),
}
# fmt: on
