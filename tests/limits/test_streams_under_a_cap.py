"""Logs and streams past a limit cost a process little memory and little time."""

import pytest
import zstandard
from mcap.data_stream import RecordBuilder
from mcap.records import Chunk
from mcap.writer import MCAP0_MAGIC

import sim
from tests.limits.test_refusals_under_a_cap import MEMORY_BYTES, capped

pytestmark = pytest.mark.slow

SPEED = b'{"type":"context","t_ms":%d,"tool":"get_vehicle_speed","state":{"value":%d}}\n'


@pytest.fixture
def log(tmp_path):
    """Between two messages, a line that would not fit in memory. It is a hole in the file, and takes no space."""
    with (tmp_path / "log.jsonl").open("wb") as file:
        file.write(SPEED % (0, 1))
        file.seek(MEMORY_BYTES)
        file.write(b"\n" + SPEED % (100, 2))
    return tmp_path / "log.jsonl"


def test_an_import_refuses_an_endless_line(log, tmp_path):
    result = capped(tmp_path, "import", log, "--out", "rec")
    assert (result.returncode, ":2: a line must be shorter than 1,000,000" in result.stderr) == (2, True)


def test_a_recorder_skips_it_and_goes_on(log, tmp_path):
    with log.open("rb") as stream:
        result = capped(tmp_path, "record", "-", "--out", "rec", stdin=stream)
    assert (result.returncode, "3 messages, of which 1 skipped" in result.stdout) == (1, True)
    assert ":2: a message must be shorter than 1,000,000" in result.stderr
    assert sim.load(tmp_path / "rec").state(100).context["get_vehicle_speed"] == {"value": 2}


def test_an_mcap_chunk_that_would_not_fit_is_refused(tmp_path):
    packer, builder, piece = (
        zstandard.ZstdCompressor(level=1).compressobj(),
        RecordBuilder(),
        bytes(MEMORY_BYTES // 100),
    )
    packed = b"".join(packer.compress(piece) for _ in range(100)) + packer.flush()
    times = {"message_start_time": 0, "message_end_time": 0}
    Chunk(compression="zstd", data=packed, uncompressed_crc=0, uncompressed_size=MEMORY_BYTES, **times).write(builder)
    (tmp_path / "log.mcap").write_bytes(MCAP0_MAGIC + builder.end())
    result = capped(tmp_path, "import", "log.mcap", "--out", "rec")
    assert (result.returncode, "limit of 256,000,000 bytes" in result.stderr) == (2, True)
