"""The cabin and the battery against measurements. Each check draws its panel and gives its rows."""

from matplotlib.axes import Axes

from sim.analysis.figures import BLUE, INK
from sim.world.vehicle.battery import CELL_V, CELLS
from validation.comparison import Basis, Comparison
from validation.runs import curves

PARKED = {"car": {"speed_kph": 0}, "weather": {"ambient_c": 22}}


def cabin_co2(axes: Axes) -> list[Comparison]:
    cabins = [{"air": "recirculate"}, {"air": "recirculate", "passengers": {"front_passenger": 72}}]
    one, two = curves([{"duration": "30min", "setup": {"cabin": cabin}} for cabin in cabins], "co2_ppm")
    for ppm, people in ((one, "one person"), (two, "two people")):
        axes.plot(ppm.index / 60, ppm, color=BLUE)
        axes.annotate(people, (12, ppm[720]), (4, -10), textcoords="offset points")
    axes.plot([20], [1500], "s", color=INK, mfc="white")
    axes.plot([26], [2500], "v", color=INK, mfc="white")
    axes.annotate("most trips\nstay below", (26, 2500), (0, -26), textcoords="offset points", ha="center")
    axes.set(title="CO2 on recirculation at 80 km/h", xlabel="min", ylabel="ppm")
    source = "cabin measurements"
    return [
        Comparison("CO2 at 20 min, one person, ppm", one[1200], 1500, source, Basis.FITTED, decimals=0),
        Comparison("CO2 at 26 min, two people, ppm", two[1560], 2500, source, Basis.INDEPENDENT, (420, 2500), 0),
    ]


def parked_in_the_sun() -> list[Comparison]:
    scenario = {"duration": "1h", "setup": PARKED | {"cabin": {"in_sun": True}}}
    (cabin_c,) = curves([scenario | {"timeline": [{"at": "0s", "do": "driver.leave"}]}], "cabin_c")
    what = "Cabin warming in an hour of sun, K"
    return [Comparison(what, cabin_c[3600] - cabin_c[0], 22, "McLaren et al. 2005", Basis.FITTED, decimals=1)]


def battery_heating(axes: Axes) -> list[Comparison]:
    """An uncooled cell at a steady current."""
    rows = []
    for current_a, seconds, rise_k, basis in ((61, 1762, 10, Basis.FITTED), (92, 1122, 18, Basis.INDEPENDENT)):
        load = {"at": "0s", "do": "battery.load", "with": {"power_kw": current_a * CELLS * CELL_V / 1000}}
        setup = PARKED | {"battery": {"temperature_c": 22, "cooling": False}}
        (cell_c,) = curves([{"duration": f"{seconds}s", "setup": setup, "timeline": [load]}], "battery_c")
        ours_k = cell_c - cell_c[0]
        axes.plot(ours_k.index / 60, ours_k, color=BLUE)
        axes.plot([seconds / 60], [rise_k], "s", color=INK, mfc="white")
        axes.annotate(f"{current_a} A", (10, ours_k[600]), (4, -10), textcoords="offset points")
        what = f"Cell warming in {seconds:,} s at {current_a} A, K"
        rows.append(Comparison(what, ours_k[seconds], rise_k, "Oak Ridge", basis, decimals=1))
    axes.set(title="An uncooled battery cell", xlabel="min", ylabel="K above the start")
    return rows
