"""ASAM MDF files, finalised or not: their decoded channels or, with a DBC, their raw CAN frames."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from asammdf import MDF

from sim.errors import InputError, unknown
from sim.logs.column import Signal
from sim.logs.dbc import Frames, decode
from sim.logs.source import Request

FRAME = "CAN_DataFrame"
FRAMES_A_PIECE = 500_000
ID_BITS = 0x1FFF_FFFF
_BUS_EVENT = 2
"""The flag of a channel group that holds a bus's frames."""


def read(request: Request) -> Iterator[Signal]:
    with request.path.open("rb") as file, _open(request.path, file) as mdf:
        channels, has_frames = _channels(mdf), FRAME in mdf.channels_db
        if has_frames and (request.source.dbc or not channels):
            yield from decode(request, partial(_frames, request, mdf))
            return
        for name in channels if request.picks is None else (str(pick.column) for pick in request.picks):
            if name not in channels:
                problem = unknown("signal", name, channels) + (" For its raw CAN frames, give `dbc`" * has_frames)
                if twins := [it for it in channels if it.rpartition("@")[0] == name]:
                    problem = f"several channel groups have a signal {name}. Name one of: {', '.join(twins)}"
                raise InputError(problem, request.path)
            channel = _get(request.path, mdf, *channels[name])
            if (values := channel.samples).ndim == 1 and not values.dtype.names:
                if values.dtype.kind not in "biuf":
                    values = [
                        it.decode(errors="replace").strip("\0 ") if isinstance(it, bytes) else str(it) for it in values
                    ]
                yield Signal.sampled(request.path, name, channel.timestamps, values, channel.unit)
            elif request.picks:
                raise InputError(f"{name} is an array or a structure; expected one value at each time", request.path)


def _open(path: Path, file: BinaryIO) -> Any:
    """Given a path, the library maps all of the file into memory. It needs one only to finalise a copy."""
    is_finalised = file.read(8) != b"UnFinMF "
    file.seek(0)
    logging.getLogger("asammdf").disabled = True
    try:
        with redirect_stdout(StringIO()):  # It prints what it is about to raise.
            return MDF(file if is_finalised else path, process_bus_logging=False)  # type: ignore[call-arg, arg-type]
    except Exception as error:  # A damaged file makes the library raise anything.
        cause, hook = str(error)[:200], sys.unraisablehook
        sys.unraisablehook = lambda _: None  # The half-made object fails again when it is freed.
    gc.collect()
    sys.unraisablehook = hook
    raise InputError(f"the file is cut off or damaged, or is no MDF file ({cause})", path)


def _get(path: Path, mdf: Any, group: int, index: int, **records: int) -> Any:
    try:
        return mdf.get(group=group, index=index, **records)
    except Exception as error:
        raise InputError(f"the file is cut off or damaged ({str(error)[:200]})", path) from None


def _channels(mdf: Any) -> dict[str, tuple[int, int]]:
    """The group and index of each decoded channel that has samples. A name in several groups becomes NAME@GROUP."""
    found: dict[str, list[tuple[int, int]]] = {}
    for number, group in enumerate(mdf.groups):
        if group.channel_group.cycles_nr and not getattr(group.channel_group, "flags", 0) & _BUS_EVENT:
            for index, channel in enumerate(group.channels):
                if index != mdf.masters_db.get(number) and not channel.name.startswith(FRAME):
                    found.setdefault(channel.name, []).append((number, index))
    return {f"{name}@{at[0]}" if len(ats) > 1 else name: at for name, ats in found.items() for at in ats}


def _frames(request: Request, mdf: Any, is_wanted: Callable[[int], object]) -> Iterator[Frames]:
    for group, index in mdf.channels_db[FRAME]:
        count = mdf.groups[group].channel_group.cycles_nr
        for first in range(0, count, FRAMES_A_PIECE):
            piece = _get(request.path, mdf, group, index, record_offset=first, record_count=FRAMES_A_PIECE)
            fields = {name.rpartition(".")[2]: piece.samples[name] for name in piece.samples.dtype.names}
            if not len(piece.samples):
                raise InputError("the file is cut off or damaged (it has fewer frames than it says)", request.path)
            if lacking := {"ID", "BusChannel", "DataLength", "DataBytes"} - fields.keys():
                raise InputError(f"its CAN frames lack the standard's {', '.join(sorted(lacking))}", request.path)
            every_id = fields["ID"].astype(np.int64) & ID_BITS
            rows = np.flatnonzero(np.isin(every_id, list(filter(is_wanted, np.unique(every_id).tolist()))))
            buses, lengths = (fields[name][rows].astype(np.int64) for name in ("BusChannel", "DataLength"))
            kinds = every_id[rows] << 16 | buses << 8 | lengths
            for kind in np.unique(kinds).tolist():
                alike = rows[kinds == kind]
                payloads = fields["DataBytes"][alike].view(np.uint8).reshape(len(alike), -1)[:, : kind & 0xFF]
                yield Frames(kind >> 8 & 0xFF, kind >> 16, piece.timestamps[alike], payloads)
            if request.progress:
                request.progress(min(first + FRAMES_A_PIECE, count), count)
