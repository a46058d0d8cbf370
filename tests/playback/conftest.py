import pytest

import sim


@pytest.fixture(scope="session")
def braking(tmp_path_factory):
    """A minute, with calls and animations from 30 s on."""
    return sim.run("sudden_braking", out=tmp_path_factory.mktemp("playback") / "braking", plot=False)


@pytest.fixture(scope="session")
def commute(tmp_path_factory):
    """Far more messages than any buffer between a server and its client holds."""
    return sim.run("daily_commute", duration="15min", out=tmp_path_factory.mktemp("playback") / "commute", plot=False)
