from dataclasses import replace

import pytest

import sim
from sim.engine import Episode, make_plan
from sim.engine.recorder import recording_to


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """Runs episodes, each given as (scenario, seed, replicate), into one recording. Options are those of `sim.run`."""

    def run(episodes, **options):
        names = sorted({name for name, _, _ in episodes})
        plan, path = make_plan(names, **options), tmp_path_factory.mktemp("library") / "recording"
        with recording_to(path, plan, overwrite=False) as (recorder, _):
            for number, (name, seed, replicate) in enumerate(episodes):
                scenario = plan.scenarios[names.index(name)]
                Episode(replace(plan, seed=seed), scenario, recorder, number, replicate).run()
        return sim.load(path)

    return run
