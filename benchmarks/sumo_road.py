"""The peer's task: two cars on one road, in steps of 0.1 s."""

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


def write_road(folder: Path, length_m: float) -> list[str]:
    """Write the road and its cars, `lead` and `ego`, and give SUMO's arguments for them."""
    nodes, edges, routes, net = (folder / f"road.{kind}.xml" for kind in ("nod", "edg", "rou", "net"))
    nodes.write_text(f'<nodes><node id="a" x="0" y="0"/><node id="b" x="{length_m}" y="0"/></nodes>')
    edges.write_text(f'<edges><edge id="road" from="a" to="b" speed="{SPEED_MPS}" numLanes="1"/></edges>')
    routes.write_text(ROUTES)
    quietly([PROGRAMS / "netconvert", "--node-files", nodes, "--edge-files", edges, "--output-file", net])
    quiet = ["--no-step-log", "--no-warnings", "--xml-validation", "never"]
    return ["--net-file", str(net), "--route-files", str(routes), "--step-length", "0.1", *quiet]
