"""CAN logs: Vector's BLF and ASC, and candump's."""

import io
import re
import struct
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import can
import numpy as np
from can.io.blf import BLFParseError

from sim.errors import InputError
from sim.logs.column import Signal
from sim.logs.dbc import Bus, Frames, decode
from sim.logs.source import CUT_OFF, Request

FRAMES_A_PIECE = 500_000


def read(request: Request) -> Iterator[Signal]:
    return decode(request, partial(_frames, request))


def _frames(request: Request, is_wanted: Callable[[int], object]) -> Iterator[Frames]:
    size = request.path.stat().st_size
    with request.path.open("rb") as file:
        try:
            reader = _reader(request, file, size)
            messages = iter(reader)
            while True:
                kept: dict[tuple[Bus, int, int], tuple[array[float], bytearray]]
                kept, message = defaultdict(lambda: (array("d"), bytearray())), None
                for message in islice(messages, FRAMES_A_PIECE):
                    id_ = message.arbitration_id
                    if is_wanted(id_) and message.data and not (message.is_error_frame or message.is_remote_frame):
                        t_s, payloads = kept[message.channel, id_, len(message.data)]
                        t_s.append(message.timestamp)
                        payloads += message.data
                if message is None:
                    return
                for (bus, id_, length), (t_s, payloads) in kept.items():
                    yield Frames(bus, id_, np.array(t_s), np.frombuffer(payloads, np.uint8).reshape(-1, length))
                if request.progress:
                    request.progress(size if file.closed else file.tell(), size)
        except InputError:
            raise
        except (BLFParseError, ValueError, IndexError, struct.error, zlib.error) as error:
            problem = "the log is cut off or damaged, or is neither BLF, ASC nor what `candump -l` writes"
            raise InputError(f"{problem} ({error or 'no valid block'})", request.path) from None


def _reader(request: Request, file: BinaryIO, size: int) -> Any:
    """The library reads a file that is cut off as if it were whole, so that is checked here."""
    head = file.read(2048)
    file.seek(max(size - 100, 0))
    tail = file.read()
    file.seek(0)
    if head.startswith(b"LOGG") or request.path.suffix.lower() == ".blf":
        if (blf := can.BLFReader(file)).file_size > size:
            raise InputError(f"the log is cut off: it has {size:,} of its {blf.file_size:,} bytes", request.path)
        return blf
    if not re.search(rb"(?i)([\r\n]|End TriggerBlock) *$", tail):
        raise InputError(CUT_OFF, request.path)
    if re.search(rb"timestamps\s+relative", head):
        raise InputError("its times count from each line to the next. Export it with absolute timestamps", request.path)
    text = io.TextIOWrapper(file, "utf-8-sig", "replace")
    return can.ASCReader(text) if re.search(rb"base\s+(hex|dec)", head) else can.CanutilsLogReader(text)
