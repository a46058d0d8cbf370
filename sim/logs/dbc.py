"""Raw CAN frames, from whichever file, decoded into signals by DBC files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.errors import InputError, require_extra, unknown
from sim.logs.column import Floats, Signal
from sim.logs.source import Pick, Request, read_text

_WRONG_DBC = "Is it the DBC of this log?"

Bus = int | str
Payloads = NDArray[np.uint8]


class Frames(NamedTuple):
    """Frames of one bus, id and length."""

    bus: Bus
    id: int
    t_s: Floats
    payloads: Payloads


FrameReader = Callable[[Collection[int], set[int]], Iterator[Frames]]
"""Gives the frames that have some ids, in pieces, and adds every id that it meets to the set."""


def decode(request: Request, read_frames: FrameReader) -> Iterator[Signal]:
    """Each piece of frames is decoded as it comes, so only the wanted signals' samples are kept."""
    messages, files = _messages(request)
    known = {f"{message.name}.{signal.name}": (message, signal) for message in messages for signal in message.signals}
    named = [_named(str(pick.column), known, request, files) for pick in request.picks or ()]
    names_of: dict[int, list[str]] = defaultdict(list)
    for name in dict.fromkeys(known if request.picks is None else (it for names in named for it in names)):
        names_of[known[name][0].frame_id].append(name)

    pieces: dict[str, dict[Bus, list[tuple[Floats, Floats]]]] = defaultdict(lambda: defaultdict(list))
    met: set[int] = set()
    for frames in read_frames(names_of, met):
        for name in names_of[frames.id]:
            values = _values(*known[name], frames.payloads)
            if (there := ~np.isnan(values)).any():
                pieces[name][frames.bus].append((frames.t_s[there], values[there]))
    if met.isdisjoint(message.frame_id for message in messages):
        ids = f"Its ids are {_some(met)}, and the DBC's are {_some({it.frame_id for it in messages})}"
        problem = f"{files} decodes none of its frames. {_WRONG_DBC} {ids}" if met else "it has no frames"
        raise InputError(problem, request.path)

    def signal_of(name: str, bus: Bus) -> Signal:
        t_s, values = map(np.concatenate, zip(*pieces[name][bus], strict=True))
        order, signal = np.argsort(t_s, kind="stable"), known[name][1]
        names = {
            float(signal.conversion.raw_to_scaled(raw, False)): str(it) for raw, it in (signal.choices or {}).items()
        }
        shown = signal.name if sum(known[it][1].name == signal.name for it in pieces) == 1 else name
        decoded = Signal.sampled(request.path, shown, t_s[order], values[order], signal.unit or "", names)
        return replace(decoded, bus=bus if len(pieces[name]) > 1 else None)

    def choose(pick: Pick, names: list[str]) -> tuple[str, Bus]:
        wanted = request.source.bus if pick.bus is None else pick.bus
        anywhere = [(name, bus) for name in names for bus in pieces.get(name, ())]
        found = [(name, bus) for name, bus in anywhere if wanted is None or str(bus) == str(wanted)]
        if len(found) == 1:
            return found[0]
        buses, id_ = ", ".join(sorted({str(bus) for _, bus in anywhere})), known[names[0]][0].frame_id
        if len(twins := dict(found)) > 1:
            problem = f"several messages have a signal {pick.column}. Name one of: {', '.join(twins)}"
        elif found:
            problem = f"the id of {pick.column} is on several buses. Pick one with `bus`: {buses}"
        elif anywhere:
            problem = f"bus {wanted} has no {pick.column}. The buses that have it are: {buses}"
        else:
            lack = "those frames are too short for it, or never select it" if id_ in met else "no frame has that id"
            problem = f"{files} puts {pick.column} in the id {id_:#x}, but {lack}. {_WRONG_DBC}"
        raise InputError(problem, request.path)

    if request.picks is None:
        wanted = request.source.bus
        found = [(name, bus) for name in known for bus in pieces.get(name, ())]
        return (signal_of(name, bus) for name, bus in found if wanted is None or str(bus) == str(wanted))
    return (signal_of(*choose(pick, names)) for pick, names in zip(request.picks, named, strict=True))


def _messages(request: Request) -> tuple[list[Any], str]:
    """The messages of the request's DBC files, and those files' names."""
    if not (given := request.source.dbc):
        raise InputError("the log holds raw CAN frames. Give the DBC file that decodes them as `dbc`", request.path)
    require_extra("can", "cantools", "decoding CAN frames")
    from cantools.database import load_string
    from cantools.database.errors import UnsupportedDatabaseFormatError

    files, messages = [given] if isinstance(given, str) else given, list[Any]()
    logging.getLogger("cantools").setLevel(logging.ERROR)  # It warns of every name that a DBC uses twice.
    for file in files:
        text, _ = read_text(request.folder / file)
        try:
            # Makers' own files have signals that overlap, or outgrow their message, which strict parsing refuses.
            messages += load_string("\n".join(text.splitlines()), "dbc", strict=False).messages  # type: ignore[union-attr]
        except UnsupportedDatabaseFormatError as error:
            raise InputError(
                f"this is no DBC file, or it is cut off ({str(error)[:200]})", request.folder / file
            ) from None
    return messages, " and ".join(files)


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
    if (mask := reduce(or_, map(_bits, needed))) >= 256**length:
        return np.full(len(payloads), np.nan)
    # The library decodes no signal at all of a message in which any two overlap.
    alone = Message(0, message.name, length, needed, strict=False)
    padded = np.zeros((len(payloads), -(-max(length, 1) // 8) * 8), np.uint8)
    padded[:, :length] = payloads & np.frombuffer(mask.to_bytes(length, "little"), np.uint8)
    keys = padded.view(np.uint64 if length <= 8 else f"V{padded.shape[1]}").ravel()
    _, firsts, positions = np.unique(keys, return_index=True, return_inverse=True)

    def value_in(payload: Payloads) -> float:
        try:
            decoded = alone.decode_simple(payload.tobytes(), decode_choices=False)
        except DecodeError:  # A multiplexer's value that the DBC does not list.
            return np.nan
        return float(decoded.get(signal.name, np.nan))  # type: ignore[arg-type]

    return np.array([value_in(payload) for payload in payloads[firsts]])[positions]


def _bits(signal: Any) -> int:
    """The bits of a frame that a signal takes, with the first byte lowest."""
    if signal.byte_order == "little_endian":
        return int((1 << signal.length) - 1 << signal.start)
    first = signal.start ^ 7  # A big-endian signal runs down through each byte, and on at the top of the next.
    return sum(1 << (bit ^ 7) for bit in range(first, first + signal.length))


def _some(ids: Collection[int]) -> str:
    return ", ".join(f"{it:#x}" for it in sorted(ids)[:6]) + (" and more" if len(ids) > 6 else "") or "none"
