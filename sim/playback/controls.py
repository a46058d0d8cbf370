"""The messages with which a client steers a player."""

import json

from sim.errors import InputError, unknown
from sim.playback.player import Player

MOST_BYTES = 4096

_CONTROLS = {"pause": (), "resume": (), "step": (), "seek": ("t_ms",), "rate": ("rate",), "status": ()}
"""Each type, with its fields."""


def obey(player: Player, text: str | bytes) -> bool:
    """Carry out a control message, and say whether it was one that steers. A bad one changes nothing."""
    try:
        control = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(control, dict):
        raise InputError('expected an object, such as {"type":"pause"}')
    if not isinstance(type_ := control.pop("type", None), str) or type_ not in _CONTROLS:
        raise InputError(unknown("control", type_, _CONTROLS), field="type")
    for field in control:
        if field not in _CONTROLS[type_]:
            raise InputError(unknown("field", field, ("type", *_CONTROLS[type_])))
    match type_:
        case "pause":
            player.pause()
        case "resume":
            player.resume()
        case "step":
            player.step()
        case "seek":
            player.seek(control.get("t_ms"))  # type: ignore[arg-type]  # checked there
        case "rate":
            player.set_rate(control.get("rate"))  # type: ignore[arg-type]
    return type_ != "status"
