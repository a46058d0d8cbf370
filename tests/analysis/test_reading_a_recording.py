import pytest

import sim

HANDS_OFF = {"duration": "9s", "sensors": "perfect", "timeline": [{"at": "5s", "do": "driver.hands_off"}]}


def test_observations_come_in_the_order_of_their_times(simulate):
    observations = simulate(HANDS_OFF).observations([7000, 1000, 7000, 6000])
    assert [it.held_ms["get_steering_grip_status.value"] for it in observations] == [2000, 1000, 2000, 1000]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda it: it.table("truth", episode=1), "there is no episode 1; the recording has 1"),
        (lambda it: it.spans(1), "there is no episode 1"),
        (lambda it: it.frame("truth", "kss"), r"expected a list of columns, such as \['kss'\]"),
        (lambda it: it.frame("spans", ["start"]), "Did you mean 'start_ms'"),
    ],
)
def test_what_is_not_there_is_refused(simulate, ask, message):
    with pytest.raises(sim.InputError, match=message):
        ask(simulate(HANDS_OFF))
