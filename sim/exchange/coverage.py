"""The coverage drive, in which every tool starts, updates and stops.

It is made from the schemas and trigger rules, and not simulated. So no model or policy can take an event away, and a
user's own tools are in it too.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any

from sim.animation import Called, Ended, Reported
from sim.animation.animator import TRANSITION_MS, Fields
from sim.animation.log import Entry
from sim.drive import Drive
from sim.errors import InputError
from sim.exchange.log import recording_of_a_log
from sim.recording import Recording
from sim.tools import Payload, Registry, Tool, load_registry

NAME = "coverage"
BEGIN_MS = 1000
STEP_MS = 400
"""Shorter than a transition, so that a change can update one."""
STAGGER_MS = 8
DURATION_MS = 1500
"""For an Action that takes a length."""
TEXTS = ("Check the road", "전방을 확인하세요", "<b>Slow</b> & steady")
TIME = "2026-02-04T23:27:{:02}+09:00"


def coverage(out: Path | str, *, tools: Path | str | Registry | None = None, overwrite: bool = False) -> Recording:
    """Write the coverage drive to `out`. Replay it to a frontend, and hold that frontend's log against it."""
    registry = tools if isinstance(tools, Registry) else load_registry(tools)
    with Drive({"duration": "1s"}, policy=None, record=False) as drive:
        usual = drive.observe().context  # only so that its numbers look like a car's
    stories = (_story(tool, usual.get(tool.name, {})) for tool in registry.tools.values())
    entries = sorted((entry for story in stories for entry in story), key=attrgetter("t_ms"))
    with recording_of_a_log(Path(out), registry, NAME, NAME, overwrite) as writer:
        writer.write(entries)
        writer.finish(entries[-1].t_ms + BEGIN_MS)
    return Recording(out)


def _story(tool: Tool, usual: Payload) -> Iterator[Entry]:
    """From rest through all the tool's levels, up and down; then one that is left to run out; then back to rest."""
    rule, payloads = tool.trigger, list(_walk(tool, usual))
    if not payloads:
        raise InputError(f"no payload could be made up that fits the schema of {tool.name}", field="tools")
    stops = [it for it in payloads if rule.stop and rule.stop.holds(Fields(tool.coded({**rule.rest, **it})))]
    starts = [it for it in payloads if it not in stops]
    rest = stops[-1] if stops else payloads[-1]
    times_ms = count(BEGIN_MS + tool.position * STAGGER_MS, STEP_MS)

    def entry(t_ms: int, payload: Payload) -> Entry:
        if tool.layer == "status":
            return Reported(t_ms, tool.name, payload)
        return Called(t_ms, tool.name, payload, NAME)

    if tool.layer == "status":
        yield entry(0, rest)
    else:  # A frontend must pass over a call that has an error.
        yield Called(next(times_ms), tool.name, {"unknown": True}, NAME)
    for payload in [*payloads, *stops[-1:], *starts[:1], *starts[:1]]:
        yield entry(t_ms := next(times_ms), payload)
    t_ms += STEP_MS + max(TRANSITION_MS, *((DURATION_MS, rule.timer.assumed or 0) if rule.timer else (0,)))
    if stops:
        yield entry(t_ms, rest)
    elif tool.layer == "action":
        yield Ended(t_ms, tool.name, "dismissed")


def _walk(tool: Tool, usual: Payload) -> Iterator[Payload]:
    """Each level up and down again, with the booleans false and then true. The last of each leaves out what it may.

    First, where a tool has several enums, each of them moves alone.
    """
    fields, required = tool.json_schema["properties"], tool.json_schema.get("required", ())

    def at(level: int, flag: bool) -> Payload:
        steps, timer = tool.trigger.steps, tool.trigger.timer
        payload = {name: _value(it, level, flag, usual.get(name), steps.get(name, 0)) for name, it in fields.items()}
        return payload | ({timer.field: DURATION_MS} if timer and timer.field else {})

    enums = {name: field["enum"] for name, field in fields.items() if "enum" in field}
    payloads = [at(0, False) | {name: enums[name][-1]} for name in enums for _ in range(2) if len(enums) > 1]
    top = max([2, *(len(choices) - 1 for choices in enums.values())])
    for flag in (False, True):
        payloads += [at(level, flag) for level in [*range(top), *range(top, 0, -1)]]
        payloads.append({name: it for name, it in at(0, flag).items() if name in required or isinstance(it, bool)})
    for payload in payloads:
        with suppress(InputError):
            yield tool.check(payload)


def _value(schema: Payload, level: int, flag: bool, usual: Any = None, step: float = 0) -> Any:
    if choices := schema.get("enum"):
        return choices[min(level, len(choices) - 1)]
    match schema["type"]:
        case "boolean":
            return flag
        case "string":
            return TIME.format(level) if "pattern" in schema else TEXTS[level % len(TEXTS)]
        case "array":
            return [_value(schema["items"], at, flag) for at in reversed(range(level + flag))]
        case "object":
            return {name: _value(field, level, flag) for name, field in schema["properties"].items()}
    number = (usual if isinstance(usual, int | float) else 1) + level * step
    number = min(max(number, schema.get("minimum", number)), schema.get("maximum", number))
    return round(number) if schema["type"] == "integer" else round(float(number), 6)
