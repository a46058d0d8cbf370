"""The kernel's tables of branches, held against the trees that they are made from."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sim.conditions import TimerSet
from sim.engine import Episode, Recorder, make_plan

AWAY = "get_driver_gaze_direction.direction != forward"
BUSY = {
    "duration": "40s",
    "setup": {"lead": {"gap_m": 30}, "signals": {"every_m": 400}, "driver": {"glance_every": "2s"}},
    "timeline": [{"every": "7s", "do": "road.hazard", "with": {"kind": "debris"}}, {"at": "30s", "do": "lead.leave"}],
}
COMPARISONS = [
    AWAY,
    "get_driver_gaze_direction.direction == down",
    "get_driver_gaze_direction.confidence >= 0.95",
    "get_driver_gaze_direction.confidence < 0.96",
    "get_vehicle_speed.value > truth.speed_kph",
    "get_external_environmental_hazards.hazards.length >= 2",
    "truth.gap_m < 0.4 * truth.speed_kph + 1",
    "truth.gap_m != 33",
    "truth.accel_mps2 <= 0",
]
FORMS = [
    "({}) and ({})",
    "({}) or ({})",
    "({}) until ({})",
    "not ({})",
    "({}) for 250ms",
    "({}) for 1s",
    "({}) for 1s in 3s",
    "({}) for 730ms in 5s reset after 450ms",
]
conditions = st.recursive(
    st.sampled_from(COMPARISONS),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=8,
)


class Sample:
    def __init__(self, episode):
        self._cells, self._cell_of = list(episode.kernel.cells), episode.kernel.layout.cell_of
        self._pool = episode.world.pool

    def value(self, name):
        return self._cells[self._cell_of[name]]

    def length(self, name):
        return len(self._pool.value(self.value(name)))


@settings(max_examples=10)
@given(st.lists(conditions, min_size=4, max_size=4))
def test_the_kernel_finds_that_a_condition_holds_whenever_its_tree_does(texts):
    steps = [{"when": text, "do": "driver.stress"} for text in texts]
    plan = make_plan([BUSY | {"timeline": BUSY["timeline"] + steps}], policy=None)
    episode = Episode(plan, plan.scenarios[0], Recorder(plan, None))
    trees = [step.when for step in episode.script.steps if step.when]
    facts = TimerSet(trees)
    for t_ms in range(0, 40_000, 50):
        episode.run_until(t_ms)
        if t_ms % 100 == 0:
            facts.update(t_ms, Sample(episode))
        facts.advance(t_ms)
        assert episode.timeline.watcher.holding == {at for at, tree in enumerate(trees) if tree.holds(facts)}, t_ms


def test_a_window_counts_hundreds_of_stretches(simulate):
    def policy(observation):
        counts_ms.append(observation.timers["away"])

    counts_ms, policy.timers = [], {"away": f"{AWAY} for 1h in 2h"}
    recording = simulate(BUSY | {"duration": "20min"}, policy=policy)
    away = recording.frame("context")["get_driver_gaze_direction.direction"][:-1] != "forward"
    assert (away & ~away.shift(fill_value=False)).sum() > 200
    assert counts_ms[-1] == 100 * away.sum()
