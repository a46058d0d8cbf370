"""An hour of a busy CAN bus, in each format, against what its library takes to decode the same signal."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import can
import cantools
import numpy as np

from benchmarks.harness import peak_mb, report
from sim.scenario.log import read_trace

IDS, RATE_HZ = 20, 100
DBC = 'VERSION ""\nBS_:\nBU_: A\nBO_ 256 MOTION: 8 A\n SG_ Speed : 0|16@1+ (0.01,0) [0|0] "km/h" A\n'
FIELDS = {"speed": "Speed", "dbc": "car.dbc"}


def frames(seconds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, ids and payloads. Each payload begins with a speed, and is otherwise random."""
    count = seconds * IDS * RATE_HZ
    t_s, payloads = np.arange(count) / (IDS * RATE_HZ), np.random.default_rng(0).integers(0, 256, (count, 8), np.uint8)
    payloads[:, :2] = (7000 + 6000 * np.sin(t_s / 30)).astype("<u2")[:, None].view(np.uint8)
    return t_s, 256 + np.arange(count) % IDS, payloads


def write(path: Path, seconds: int) -> None:
    t_s, ids, payloads = frames(seconds)
    if path.suffix != ".mf4":
        with can.Logger(path) as log:
            for at, id_, data in zip(t_s, ids, payloads, strict=True):
                log(can.Message(1.7e9 + float(at), int(id_), False, data=data.tobytes(), channel=0))
        return
    from asammdf import MDF, Signal, Source

    types = {"BusChannel": "u1", "ID": "<u4", "IDE": "u1", "DLC": "u1", "DataLength": "u1", "DataBytes": "(8,)u1"}
    records = np.zeros(len(ids), [(f"CAN_DataFrame.{name}", it) for name, it in types.items()])
    for name, values in zip(types, (1, ids, 0, 8, 8, payloads), strict=True):
        records[f"CAN_DataFrame.{name}"] = values
    source = Source("CAN", "CAN", "", Source.SOURCE_BUS, Source.BUS_TYPE_CAN)
    with MDF() as mdf:
        mdf.append(Signal(records, t_s, name="CAN_DataFrame", source=source), acq_source=source)
        mdf.groups[0].channel_group.flags = 6
        mdf.save(path, overwrite=True)


def theirs(path: Path) -> int:
    dbc = path.with_name("car.dbc")
    if path.suffix == ".mf4":
        from asammdf import MDF

        with MDF(path, process_bus_logging=False) as mdf:
            return len(mdf.extract_bus_logging({"CAN": [(dbc, 0)]}).get("Speed"))
    message = cantools.database.load_file(dbc).messages[0]
    with can.LogReader(path) as log:
        return len([(it.timestamp, message.decode(it.data)["Speed"]) for it in log if it.arbitration_id == 256])


def ours(path: Path) -> int:
    return read_trace({"file": path.name, **FIELDS}, path.parent).shape[1]


def our_peak_mb(path: Path) -> float:
    code = f"from pathlib import Path; from sim.scenario.log import read_trace as r; r({FIELDS | {'file': path.name}}, "
    return peak_mb([sys.executable, "-c", f"{code}Path({str(path.parent)!r}))"])


def main() -> None:
    for suffix in sys.argv[1:] or (".mf4", ".blf"):
        with TemporaryDirectory() as folder:
            Path(folder, "car.dbc").write_text(DBC)
            write(short := Path(folder, f"short{suffix}"), 600)
            write(hour := Path(folder, f"hour{suffix}"), 3600)
            taken_s = []
            for read in (ours, theirs):
                read(short)
                began = process_time()
                assert read(hour) == 3600 * RATE_HZ
                taken_s.append(process_time() - began)
            report(f"{suffix}: an hour of {IDS * RATE_HZ:,} frames a second", taken_s[0], "s")
            report("  against the library's own decoding", taken_s[0] / taken_s[1], "times")
            report("  memory for 10 minutes", our_peak_mb(short), "MB")
            report("  memory for the hour", our_peak_mb(hour), "MB")


if __name__ == "__main__":
    main()
