"""What is typed after `--set` and `--vary`."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from sim import InputError
from sim.analysis.commands import set_words
from sim.cli.options import ranges_of, settings_of
from sim.scenario.distributions import read_range

PIECES = [*"019.,-:{}[]'\"#*&!~ =\n", "..", "1e308", "2s", "nan", ".inf", "mid", "눈", "each: ", "{normal: [", "null"]
TYPED = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
SCALARS = TYPED | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e20, 1e20)


@settings(max_examples=100)
@given(TYPED)
def test_any_range_gives_values_or_is_refused(text):
    with suppress(InputError):
        values = read_range("x", ranges_of([f"x={text}"])["x"])
        assert values.kind == "each" or values.number_at(0.1) <= values.number_at(0.9)


@settings(max_examples=100)
@given(SCALARS | st.fixed_dictionaries({"each": st.lists(SCALARS, max_size=3)}))
def test_a_setting_in_a_printed_command_is_read_back_as_it_was(value):
    _, pair = set_words({"x": value})
    assert settings_of([pair]) == {"x": value}
