"""Small logs to import, and what a recording holds in a form that can be compared."""

import json

import polars as pl

SPEED, LANE, RISK, HUD = (
    "get_vehicle_speed",
    "get_lane_departure_status",
    "get_forward_collision_risk",
    "trigger_hud_warning",
)
BRAKE = {"message": "Brake", "level": "danger"}


def context(t_ms, tool, **state):
    return {"type": "context", "t_ms": t_ms, "tool": tool, "state": state}


def action(t_ms, tool, arguments, **more):
    return {"type": "action", "t_ms": t_ms, "tool": tool, "arguments": arguments, **more}


def animation(t_ms, tool, event, **more):
    return {"type": "animation", "t_ms": t_ms, "tool": tool, "event": event, **more}


def end(t_ms):
    return {"type": "end", "t_ms": t_ms}


def write_log(path, lines):
    texts = (line if isinstance(line, str) else json.dumps(line, ensure_ascii=False) for line in lines)
    path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
    return path


def rows(recording, table, *columns):
    return pl.DataFrame(recording.table(table, columns)).rows()


def contents(recording):
    """Samples that repeat the one before are dropped, and so is the order of two tools' events within an instant."""
    samples = pl.DataFrame(recording.table("context"))
    changes = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in recording.registry.columns)
    animations = pl.DataFrame(recording.table("animations")).sort("t_ms", "tool", "seq").drop("seq")
    return {
        "context": samples.filter(changes).rows(),
        "calls": rows(recording, "actions", "t_ms", "tool", "arguments", "cause", "observed_ms", "error"),
        "animations": animations.rows(),
        "episode": rows(recording, "episodes", "start", "duration_ms"),
    }
