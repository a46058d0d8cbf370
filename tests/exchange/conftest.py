from itertools import count

import pytest

import sim
from tests.exchange.logs import write_log


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    """A minute with many kinds of state, call and animation."""
    return sim.run("multiple_risks", out=tmp_path_factory.mktemp("busy") / "recording", plot=False)


@pytest.fixture
def imported(tmp_path):
    """Imports a file, or a list of lines."""
    numbers = count()

    def run(log, **options):
        if isinstance(log, list):
            log = write_log(tmp_path / "log.jsonl", log)
        return sim.import_log(log, tmp_path / f"imported-{next(numbers)}", **options)

    return run
