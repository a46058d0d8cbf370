"""The peer's task: two cars on one lane, or thirteen on three, in steps of 0.1 s."""

from pathlib import Path

import sumo

from benchmarks.harness import quietly

PROGRAMS = Path(sumo.SUMO_HOME, "bin")
SPEED_MPS = 25

ROUTES = """<routes>
  <route id="along" edges="road"/>
  <vehicle id="lead" route="along" depart="0" departPos="60" departSpeed="max"/>
  <vehicle id="ego" route="along" depart="0" departPos="10" departSpeed="max"/>
</routes>"""

# Like ours, they follow each other by the Intelligent Driver Model, and change lanes.
TRAFFIC = (
    '<routes><vType id="car" carFollowModel="IDM" speedDev="0.001"/><route id="along" edges="road"/>{}</routes>'.format(
        "".join(
            f'<vehicle id="{number}" type="car" route="along" depart="0" departLane="{number % 3}"'
            f' departPos="{500 - 38 * number}" departSpeed="{SPEED_MPS - 3}"/>'
            for number in range(13)
        )
    )
)


def write_road(folder: Path, length_m: float, in_traffic: bool = False) -> list[str]:
    """Write the road and its cars, and give SUMO's arguments for them. Two are called `lead` and `ego`."""
    nodes, edges, routes, net = (folder / f"road.{kind}.xml" for kind in ("nod", "edg", "rou", "net"))
    lanes = 3 if in_traffic else 1
    nodes.write_text(f'<nodes><node id="a" x="0" y="0"/><node id="b" x="{length_m}" y="0"/></nodes>')
    edges.write_text(f'<edges><edge id="road" from="a" to="b" speed="{SPEED_MPS}" numLanes="{lanes}"/></edges>')
    routes.write_text(TRAFFIC if in_traffic else ROUTES)
    quietly([PROGRAMS / "netconvert", "--node-files", nodes, "--edge-files", edges, "--output-file", net])
    quiet = ["--no-step-log", "--no-warnings", "--xml-validation", "never"]
    return ["--net-file", str(net), "--route-files", str(routes), "--step-length", "0.1", *quiet]
