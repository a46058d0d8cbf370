"""The viewer on a live drive, which the page can steer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sim.analysis.drive_result import DriveResult
from sim.analysis.summary import origin_notes
from sim.drive import Drive
from sim.engine.plan import ScenarioSource
from sim.errors import InputError
from sim.playback.server import Pages
from sim.playback.serving import serve
from sim.tools import to_json
from sim.viewer.documents import described, is_towing
from sim.viewer.server import announce, pages_of


def view_live(
    scenario: ScenarioSource,
    to: str | Sequence[str] = "ws://127.0.0.1:8765",
    *,
    open_browser: bool = True,
    say: Callable[[str], None] = print,
    **options: Any,
) -> DriveResult:
    """`sim.serve`, with the viewer on the port of its ws:// target. Every client gets the truth, events and actors."""
    if not any(it.startswith("ws://") for it in ([to] if isinstance(to, str) else to)):
        raise InputError("the viewer needs a ws:// target", field="to")

    def pages(drive: Drive, address: str) -> Pages:
        announce(address, "", open_browser, say)
        return live_pages(drive)

    options.update(truth=True, events=True, actors=True)
    return serve(scenario, to, say=say, pages=pages, **options)


def live_pages(drive: Drive) -> Pages:
    """The page for a recorded drive that has started."""
    assert drive.path
    manifest = drive.manifest
    scenario = manifest["scenarios"][0]["name"]
    lasting = {"for": {"type": "string"}}
    effects = {name: (hook.model.model_json_schema(), hook.can_last) for name, hook in drive.effects.items()}
    recording = {
        "live": True,
        "path": "",
        "episode": 0,
        "episodes": 1,
        "notes": origin_notes(manifest),
        "name": drive.path.name,
        "policy": manifest["policy"]["name"],
        "tools": [described(tool) for tool in drive.registry.tools.values()],
        "actions": {
            name: tool.json_schema | {"description": tool.description} for name, tool in drive.registry.actions.items()
        },
        "effects": {
            name: schema | {"properties": schema["properties"] | (lasting if lasts else {})}
            for name, (schema, lasts) in sorted(effects.items())
        },
    }
    about = {
        "episode": 0,
        "outcome": "live",
        "from_ms": 0,
        "crashes": [],
        "parameters": "{}",
        "scenario": scenario,
        "seed": manifest["seed"],
        "start": drive.start,
        "until_ms": drive.duration_ms,
        "towing": is_towing(manifest, scenario),
    }
    documents: Mapping[str, str] = {"recordings": to_json([recording]), "0/about": to_json(about)}
    return pages_of(lambda path, _: documents.get(path))
