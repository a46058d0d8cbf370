"""A log in which every tool fires at once, made from the schemas, with one tool of a user's own."""

import json

import sim
from sim.tools import load_registry

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><b>&amp;"
KOREAN = "전방 충돌 주의! 브레이크를 밟으세요"
OWN_TOOL = "get_tyre_pressure"
# The first 10 s are one clip of a server's, so the transitions that start here run into the next.
FIRE_MS, CALM_MS, END_MS = 9800, 12_000, 25_000

_LISTS = {
    "warnings": [{"type": "collision", "severity": "danger", "timestamp": "2026-02-04T23:27:00+09:00"}],
    "hazards": [{"kind": "construction", "severity": "high"}, {"kind": "debris", "severity": "mid"}],
    "seats": [{"seat": seat, "occupied": True, "weight": 60} for seat in ("driver", "front_passenger", "rear_center")],
}
_ALARMING_WHEN_LOW = ("get_steering_grip_status", "get_sensor_health_status", "get_road_surface_friction")
_MESSAGES = {"trigger_hud_warning": KOREAN, "trigger_voice_prompt": HOSTILE}
_CHOSEN = {"mode": "recirculate", "confidence": 0.9, "duration_ms": CALM_MS - FIRE_MS}


def payload(tool, alarming):
    high = alarming != (tool.name in _ALARMING_WHEN_LOW)

    def value(name, column):
        if name in _CHOSEN:
            return _CHOSEN[name]
        if column.kind == "enum":
            return [it for it in column.choices if it != "unknown"][-1 if high else 0]
        if column.kind == "list":
            return _LISTS[name] if alarming else []
        if column.kind == "text":
            return _MESSAGES.get(tool.name, "Take a break at the next rest area")
        if column.kind == "boolean":
            return high
        return int(high) if name == "score" else 60 if high else 36

    return {name: value(name, column) for name, column in tool.fields.items()}


def record(folder):
    tools = _with_own_tool(folder / "tools")
    registry = load_registry(tools)

    def states(t_ms, alarming):
        for tool in registry.context.values():
            yield {"type": "context", "t_ms": t_ms, "tool": tool.name, "state": payload(tool, alarming)}

    def call(t_ms, tool, arguments, cause):
        return {"type": "action", "t_ms": t_ms, "tool": tool, "arguments": arguments, "cause": cause}

    actions = registry.actions.values()
    dismissal = {"type": "animation", "tool": "trigger_rest_recommendation", "event": "stop", "reason": "dismissed"}
    lines = [
        *states(0, False),
        *states(FIRE_MS, True),
        *(call(FIRE_MS, tool.name, payload(tool, True), "alarm") for tool in actions),
        call(FIRE_MS + 100, "trigger_hud_warning", {"message": "rejected", "level": HOSTILE}, HOSTILE),
        *states(CALM_MS, False),
        *(call(CALM_MS, it.name, it.trigger.entry.stand_down, "calm") for it in actions if it.trigger.entry.stand_down),
        {**dismissal, "t_ms": CALM_MS},
        {"type": "end", "t_ms": END_MS},
    ]
    return imported(folder, lines, tools=tools)


def imported(folder, lines, **options):
    (log := folder / "everything.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    sim.import_log(log, folder / "recording", **options)
    return sim.load(folder / "recording")


def _with_own_tool(folder):
    level = {"type": "STRING", "enum": ["low", "mid", "high"]}
    parameters = {"type": "OBJECT", "properties": {"value": {"type": "NUMBER"}, "level": level}, "required": ["level"]}
    built_in = load_registry().context.values()
    functions = [{"name": it.name, "description": it.description, "parameters": it.parameters} for it in built_in]
    functions.append({"name": OWN_TOOL, "description": HOSTILE, "parameters": parameters})
    entry = {"label": "Tyres <i>", "units": {"value": "kPa"}, "severity": "level"}
    entry |= {"start": {"changes": "level"}, "stop": "level == low"}
    folder.mkdir()
    (folder / "Context_tool_schema.json").write_text(json.dumps([{"function": it} for it in functions]))
    (folder / "animation_triggers.yaml").write_text(json.dumps({"tools": {OWN_TOOL: entry}}))
    return folder
