"""The sky wets or ices the road and dims the view. Grip and the camera's clarity follow."""

from math import exp, log
from typing import Annotated, Literal, get_args

from pydantic import Field

from sim.files.validation import Share
from sim.runtime.compiler import compiled
from sim.world.hooks import World, effect, setup
from sim.world.state import NONE, approach, clamp, state, truth

Sky = Literal["clear", "rain", "snow", "fog"]
Surface = Literal["dry", "wet", "snow", "ice"]
Celsius = Annotated[float, Field(ge=-50, le=60)]
Wind = Annotated[float, Field(ge=0, le=150)]
SKIES, SURFACES = get_args(Sky), get_args(Surface)
CLEAR, RAIN, SNOW, FOG = range(4)
DRY, WET, ICY = range(3)
GOOD, MODERATE, POOR = range(3)

# Burckhardt's peak friction, in the order of SURFACES.
FRICTION = (1.17, 0.80, 0.19, 0.05)
GRAVITY_MPS2 = 9.81
BRAKES_MPS2 = 9.0  # assumed: what the brakes give when the road would allow more

# All below is assumed.
WETTING_S, DRYING_S, SNOWING_S, FREEZING_S, THAWING_S, CLOUDING_S = 60.0, 1200.0, 180.0, 300.0, 600.0, 15.0
COVERED = 0.25
"""The share of the road under water, snow or ice from which it counts as wet or icy."""
CLEAR_VIEW_M = 10_000.0
WORST_VIEW_M = (CLEAR_VIEW_M, 300.0, 100.0, 30.0)
"""At full intensity, in the order of SKIES."""
GOOD_VIEW_M, POOR_VIEW_M = 1000.0, 200.0
WINTRY_C = -3.0


@state
class Weather:
    sky: float = CLEAR
    intensity: float = 0.7
    wind_kph: float = 10.0
    patch: float = NONE
    """A stretch of road whose surface is not the weather's doing."""
    water: float = 0.0
    snow: float = 0.0
    ice: float = 0.0
    log_view_m: float = log(CLEAR_VIEW_M)
    braking_limit_mps2: float = BRAKES_MPS2
    camera_clarity: float = 1.0
    ambient_c: float = truth("outside temperature", 18.0, decimals=1)
    weather: float = truth("the sky, once it shows on the road or in the view", of=SKIES)
    road: float = truth("the road's surface", of=("dry", "wet", "icy"))
    friction: float = truth("peak friction between tyre and road", FRICTION[DRY], decimals=2)
    grip: float = truth("friction as a share of a dry road's", 1.0, decimals=2)
    visibility_m: float = truth("how far one can see", CLEAR_VIEW_M)
    visibility: float = truth("the view, graded", of=("good", "moderate", "poor"), ordered=True)


@compiled
def weather_the_road(weather: Weather, elapsed_s: float) -> None:
    """Slow: water, snow and ice build up and clear."""
    strength = 0.5 + weather.intensity
    freezing, snowing = weather.ambient_c <= 0, weather.sky == SNOW
    if weather.sky == RAIN or (snowing and not freezing):
        weather.water = approach(weather.water, 1.0, WETTING_S / strength, elapsed_s)
    elif not freezing:
        weather.water = max(approach(weather.water, 0.0, DRYING_S, elapsed_s), weather.snow, weather.ice)
    if freezing:
        weather.snow = approach(weather.snow, 1.0 if snowing else weather.snow, SNOWING_S / strength, elapsed_s)
        weather.ice = approach(weather.ice, max(weather.water, weather.ice), FREEZING_S, elapsed_s)
    else:
        weather.snow = approach(weather.snow, 0.0, THAWING_S, elapsed_s)
        weather.ice = approach(weather.ice, 0.0, THAWING_S, elapsed_s)


@compiled
def dim_the_view(weather: Weather, elapsed_s: float) -> None:
    """Slow. Rain and snow thicken once they lie on the road. Even the lightest takes the view halfway to its worst."""
    sky = int(weather.sky) if weather.sky == FOG or weather.road != DRY else CLEAR
    dimming = (0.5 + 0.5 * weather.intensity) * log(WORST_VIEW_M[sky] / CLEAR_VIEW_M)
    weather.log_view_m = approach(weather.log_view_m, log(CLEAR_VIEW_M) + dimming, CLOUDING_S, elapsed_s)
    weather.visibility_m = view_m = exp(weather.log_view_m)
    weather.visibility = GOOD if view_m >= GOOD_VIEW_M else MODERATE if view_m >= POOR_VIEW_M else POOR
    weather.camera_clarity = clamp(1 + 0.14 * (weather.log_view_m - log(GOOD_VIEW_M)), 0.0, 1.0)


@compiled
def grip_the_road(weather: Weather) -> None:
    friction = FRICTION[0] + (FRICTION[1] - FRICTION[0]) * weather.water
    friction += (FRICTION[2] - friction) * weather.snow
    friction += (FRICTION[3] - friction) * weather.ice
    road = ICY if max(weather.snow, weather.ice) >= COVERED else WET if weather.water >= COVERED else DRY
    if weather.patch >= 0:
        friction, road = FRICTION[int(weather.patch)], min(int(weather.patch), ICY)
    weather.friction, weather.grip, weather.road = friction, friction / FRICTION[0], road
    weather.braking_limit_mps2 = min(friction * GRAVITY_MPS2, BRAKES_MPS2)

    # The weather is named by what it has done so far, so there is no rain on a dry road and no fog in a good view.
    if (weather.sky == RAIN or weather.sky == SNOW) and road != DRY:
        weather.weather = weather.sky
    elif weather.visibility == GOOD:
        weather.weather = CLEAR
    elif weather.sky == FOG or weather.weather == CLEAR or road == DRY:  # Otherwise a shower is still clearing.
        weather.weather = FOG


@setup("weather")
def set_up(
    world: World,
    *,
    sky: Sky = "clear",
    intensity: Share = 0.7,
    ambient_c: Celsius | None = None,
    wind_kph: Wind = 10,
    surface: Surface | None = None,
) -> None:
    """Weather that has lasted for hours, and has made the road's surface unless `surface` says otherwise."""
    weather = world[Weather]
    if ambient_c is None and surface in ("snow", "ice"):
        ambient_c = WINTRY_C
    change(world, None, sky=sky, intensity=intensity, ambient_c=ambient_c, wind_kph=wind_kph)
    for _ in range(2):  # The road is wetted before it can freeze.
        weather_the_road(weather, 1e9)
    if surface:
        weather.water, weather.snow, weather.ice = surface == "wet", surface == "snow", surface == "ice"
    grip_the_road(weather)
    dim_the_view(weather, 1e9)


@effect("weather.change")
def change(
    world: World,
    for_ms: int | None,
    *,
    sky: Sky | None = None,
    intensity: Share | None = None,
    ambient_c: Celsius | None = None,
    wind_kph: Wind | None = None,
) -> None:
    """Change what is given. The road and the view follow over seconds to minutes.

    Snow brings -3 °C with it, unless `ambient_c` is given or it is colder already.
    """
    if sky == "snow" and ambient_c is None:
        ambient_c = min(world[Weather].ambient_c, WINTRY_C)
    given = {"sky": sky and SKIES.index(sky), "intensity": intensity, "ambient_c": ambient_c, "wind_kph": wind_kph}
    world.override(world[Weather], for_ms, **{name: value for name, value in given.items() if value is not None})


@effect("road.patch")
def patch(world: World, for_ms: int | None, *, surface: Surface = "ice") -> None:
    """The road has this surface at once, whatever the weather."""
    world.override(world[Weather], for_ms, patch=SURFACES.index(surface))
