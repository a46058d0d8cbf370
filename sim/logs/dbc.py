"""Raw CAN frames, from whichever file, decoded into signals by DBC files."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.errors import InputError, require_extra, unknown
from sim.logs import j1939
from sim.logs.column import Floats, Signal
from sim.logs.source import Pick, Request, read_text

MOST_IDS, MOST_DBC_MEGABYTES = 20_000, 20
_WRONG_DBC = "Is it the DBC of this log?"

Bus = int | str
Payloads = NDArray[np.uint8]


class Frames(NamedTuple):
    """Frames of one bus, id and length."""

    bus: Bus
    id: int
    t_s: Floats
    payloads: Payloads


FrameReader = Callable[[Callable[[int], object]], Iterator[Frames]]
"""Asks of each id that it meets whether it is wanted, and gives those frames in pieces."""


def decode(request: Request, read_frames: FrameReader) -> Iterator[Signal]:
    """Each piece of frames is decoded as it comes, so only the wanted signals' samples are kept."""
    messages, files = _messages(request)
    known = {f"{message.name}.{signal.name}": (message, signal) for message in messages for signal in message.signals}
    named = [_named(str(pick.column), known, request, files) for pick in request.picks or ()]
    wanted = list(dict.fromkeys(known if request.picks is None else (it for names in named for it in names)))
    names_of: dict[Any, list[str]] = defaultdict(list)
    for name in wanted:
        names_of[known[name][0]].append(name)
    met: set[int] = set()

    @cache
    def names_in(id_: int) -> list[str]:
        met.add(id_)
        if len(met) > MOST_IDS:
            raise InputError(f"its frames have more than the limit of {MOST_IDS:,} different ids", request.path)
        return [name for message, names in names_of.items() if _carries(id_, message) for name in names]

    pieces: dict[str, dict[Bus, list[tuple[Floats, Floats]]]] = defaultdict(lambda: defaultdict(list))
    for frames in read_frames(names_in):
        for name in names_in(frames.id):
            values = _values(*known[name], frames.payloads)
            if (there := ~np.isnan(values)).any():
                pieces[name][_origin(frames, known[name][0])].append((frames.t_s[there], values[there]))
    if not pieces and not any(_carries(id_, message) for message in messages for id_ in met):
        ids = f"Its ids are {_some(met)}, and the DBC's are {_some({it.frame_id for it in messages})}"
        problem = f"{files} decodes none of its frames. {_WRONG_DBC} {ids}" if met else "it has no frames"
        raise InputError(problem + _j1939_advice(met, messages), request.path)
    namesakes = Counter(known[name][1].name for name in pieces)

    def signal_of(name: str, bus: Bus) -> Signal:
        t_s, values = map(np.concatenate, zip(*pieces[name][bus], strict=True))
        order, signal = np.argsort(t_s, kind="stable"), known[name][1]
        names = {
            float(signal.conversion.raw_to_scaled(raw, False)): str(it) for raw, it in (signal.choices or {}).items()
        }
        shown = signal.name if namesakes[signal.name] == 1 else name
        decoded = Signal.sampled(request.path, shown, t_s[order], values[order], signal.unit or "", names)
        return replace(decoded, bus=bus if len(pieces[name]) > 1 else None)

    def on_bus(names: list[str], given: Bus | None) -> list[tuple[str, Bus]]:
        found = [(name, bus) for name in names for bus in pieces.get(name, ())]
        return [it for it in found if given is None or str(given) in (str(it[1]), str(it[1]).partition("/")[0])]

    def choose(pick: Pick, names: list[str]) -> tuple[str, Bus]:
        given = request.source.bus if pick.bus is None else pick.bus
        if len(found := on_bus(names, given)) == 1:
            return found[0]
        buses, message = ", ".join(sorted({str(bus) for _, bus in on_bus(names, None)})), known[names[0]][0]
        if len(twins := dict(found)) > 1:
            problem = f"several messages have a signal {pick.column}. Name one of: {', '.join(twins)}"
        elif found:
            where = "comes from several senders" if message.protocol == "j1939" else "is on several buses"
            problem = f"the id of {pick.column} {where}. Pick one with `bus`: {buses}"
        elif buses:
            problem = f"bus {given} has no {pick.column}. The buses that have it are: {buses}"
        else:
            is_sent = any(_carries(it, message) for it in met)
            lack = "none of those frames has a value for it" if is_sent else "no frame has that id"
            problem = f"{files} puts {pick.column} in the id {message.frame_id:#x}, but {lack}. {_WRONG_DBC}"
            problem += _j1939_advice(met, [message])
        raise InputError(problem, request.path)

    if request.picks is None:
        return (signal_of(*it) for it in on_bus(wanted, request.source.bus))
    return (signal_of(*choose(pick, names)) for pick, names in zip(request.picks, named, strict=True))


def _carries(id_: int, message: Any) -> bool:
    return j1939.carries(id_, message.frame_id) if message.protocol == "j1939" else bool(id_ == message.frame_id)


def _origin(frames: Frames, message: Any) -> Bus:
    """Two J1939 senders of one message are kept apart, as two buses are."""
    return f"{frames.bus}/{frames.id & j1939.SENDER:#04x}" if message.protocol == "j1939" else frames.bus


def _j1939_advice(met: Collection[int], messages: list[Any]) -> str:
    unmarked = (it for it in messages if it.is_extended_frame and it.protocol != "j1939")
    if any(j1939.carries(id_, it.frame_id) for it in unmarked for id_ in met if id_ != it.frame_id):
        return " The ids would fit as J1939: if it is that, set the DBC's attribute ProtocolType to J1939"
    return ""


def _messages(request: Request) -> tuple[list[Any], str]:
    """The messages of the request's DBC files, and those files' names."""
    if not (given := request.source.dbc):
        raise InputError("the log holds raw CAN frames. Give the DBC file that decodes them as `dbc`", request.path)
    require_extra("can", "cantools", "decoding CAN frames")
    files = [given] if isinstance(given, str) else given
    return [message for file in files for message in _read_dbc(request.folder / file)], " and ".join(files)


def _read_dbc(path: Path) -> list[Any]:
    from cantools.database import load_string
    from cantools.database.errors import UnsupportedDatabaseFormatError

    logging.getLogger("cantools").setLevel(logging.ERROR)  # It warns of every name that a DBC uses twice.
    text, _ = read_text(path, most_mb=MOST_DBC_MEGABYTES)
    try:
        # Makers' own files have signals that overlap, or outgrow their message, which strict parsing refuses.
        database: Any = load_string("\n".join(text.splitlines()), "dbc", strict=False)
    except UnsupportedDatabaseFormatError as error:
        raise InputError(f"this is no DBC file, or it is cut off ({str(error)[:200]})", path) from None
    for message in database.messages:
        if j1939.is_used_by(message, database):
            message.protocol = "j1939"
    return list(database.messages)


def _named(wanted: str, known: dict[str, tuple[Any, Any]], request: Request, files: str) -> list[str]:
    """The full names of the signals that are called `wanted`, or `MESSAGE.wanted`."""
    if found := [name for name, (_, signal) in known.items() if wanted in (name, signal.name)]:
        return found
    names = known if "." in wanted else {signal.name for _, signal in known.values()}
    problem = f"{files} has no signal {wanted}. {_WRONG_DBC} If so: {unknown('signal', wanted, sorted(names))}"
    raise InputError(problem, request.path)


def _values(message: Any, signal: Any, payloads: Payloads) -> Floats:
    """A signal in each frame, or NaN. Frames that agree in its bits, and in its multiplexers', are decoded once."""
    from cantools.database import DecodeError, Message

    length, needed = payloads.shape[1], [signal]
    while needed[-1].multiplexer_signal and len(needed) <= len(message.signals):
        needed.append(message.get_signal_by_name(needed[-1].multiplexer_signal))
    could_fit = all(0 <= it.start < 8 * length and 0 < it.length <= 8 * length for it in needed)
    if not could_fit or (mask := reduce(or_, map(_bits, needed))) >= 256**length:
        return np.full(len(payloads), np.nan)
    # The library decodes no signal at all of a message in which any two overlap.
    alone = Message(0, message.name, length, needed, strict=False)
    padded = np.zeros((len(payloads), -(-max(length, 1) // 8) * 8), np.uint8)
    padded[:, :length] = payloads & np.frombuffer(mask.to_bytes(length, "little"), np.uint8)
    keys = padded.view(np.uint64 if length <= 8 else f"V{padded.shape[1]}").ravel()
    _, firsts, positions = np.unique(keys, return_index=True, return_inverse=True)

    def value_in(payload: Payloads) -> float:
        try:
            decoded = alone.decode_simple(payload.tobytes(), decode_choices=False, scaling=False)
        except DecodeError:  # A multiplexer's value that the DBC does not list.
            return np.nan
        raw: Any = decoded.get(signal.name)
        if raw is None or (message.protocol == "j1939" and not j1939.is_reading(signal, raw)):
            return np.nan
        return float(signal.conversion.raw_to_scaled(raw, False))

    return np.array([value_in(payload) for payload in payloads[firsts]])[positions]


def _bits(signal: Any) -> int:
    """The bits of a frame that a signal takes, with the first byte lowest."""
    if signal.byte_order == "little_endian":
        return int((1 << signal.length) - 1 << signal.start)
    first = signal.start ^ 7  # A big-endian signal runs down through each byte, and on at the top of the next.
    return sum(1 << (bit ^ 7) for bit in range(first, first + signal.length))


def _some(ids: Collection[int]) -> str:
    return ", ".join(f"{it:#x}" for it in sorted(ids)[:6]) + (" and more" if len(ids) > 6 else "") or "none"
