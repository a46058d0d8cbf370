from collections import Counter
from contextlib import contextmanager

import pytest

import sim


@pytest.fixture
def attempt():
    """Counts what was refused and what worked. A test that saw only one of the two has tested too little."""
    counts = Counter()

    @contextmanager
    def attempt(what):
        try:
            yield
            counts["worked"] += 1
        except sim.InputError:
            counts["refused"] += 1
        except Exception as error:
            error.add_note(f"With: {what!r}")
            raise

    yield attempt
    assert counts.keys() == {"worked", "refused"}
