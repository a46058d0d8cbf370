import operator
from contextlib import suppress
from math import nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.conditions import parse_condition
from sim.conditions.series import Series
from sim.errors import InputError
from sim.tools import load_registry
from sim.world.models import BUILT_IN

COLUMNS = load_registry().columns | BUILT_IN.named_truth
RISK, VIEW = "get_forward_collision_risk.level", "get_driving_environment.visibility_level"


def judge(text, step_ms=1000, **columns):
    values = {name.replace("__", "."): np.array(codes, float) for name, codes in columns.items()}
    t_ms = np.arange(len(next(iter(values.values())))) * step_ms
    return Series().judge(parse_condition(text, COLUMNS), t_ms, values.__getitem__).tolist()


@pytest.mark.parametrize("comparison", ["==", "!=", "<", "<=", ">", ">="])
def test_a_comparison_with_a_missing_value_is_false(comparison):
    assert judge(f"truth.gap_m {comparison} 5", truth__gap_m=[nan]) == [False]
    assert judge(f"not truth.gap_m {comparison} 5", truth__gap_m=[nan]) == [True]


def test_levels_compare_by_their_order_and_unknown_is_no_level():
    assert judge(f"{RISK} >= mid", **{RISK: [0, 1, 2]}) == [False, True, True]
    assert judge(f"{VIEW} > good", **{VIEW: [0, 1, 2, 3]}) == [False, True, True, False]


def test_and_binds_tighter_than_or():
    text = "truth.kss > 8 or truth.kss > 1 and truth.kss < 3"
    assert judge(text, truth__kss=[9, 2, 5]) == [True, True, False]
    assert judge("(truth.kss>8 OR truth.kss>1) AND truth.kss<3", truth__kss=[9, 2, 5]) == [False, True, False]


def test_for_holds_once_its_condition_has_held_that_long():
    assert judge("truth.kss > 7 for 2 s", truth__kss=[8, 8, 8, 8, 1, 8, 8, 8]) == [0, 0, 1, 1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("get_vehicle_sped.value > 1", "Did you mean 'get_vehicle_speed.value'"),
        (f"{RISK} == hihg", "expected one of: low, mid, high. Did you mean 'high'"),
        ("get_vehicle_speed.value = 1", "expected one of == != < <= > >="),
        ("get_vehicle_speed.value > true", "expected a number"),
        ("get_vehicle_speed.value > nan", "expected a number"),
        ("get_lka_status.value == 1", "expected one of: false, true"),
        ("get_driver_gaze_direction.direction > left", "has no order"),
        ("get_external_environmental_hazards.hazards > 0", "compare get_external_environmental_hazards.hazards.length"),
        ("truth.kss.length > 0", "cannot be compared"),
        ("(truth.kss > 1", r"expected '\)'"),
        ("truth.kss > 1 && truth.kss < 2", "expected 'and', 'or', 'for' or the end, got '&&'"),
        ("truth.kss > 1 for 3", "with its unit"),
        ("truth.kss > $limit", "unknown parameter 'limit'"),
        ("__import__('os')", "expected a name"),
        ("", "got the end of the condition"),
        ("not " * 31 + "truth.kss > 1", "limit of 30 levels"),
    ],
)
def test_a_bad_condition_says_what_was_expected(text, message):
    with pytest.raises(InputError, match=message):
        parse_condition(text, COLUMNS)


def test_a_parameter_is_one_word_whatever_it_holds():
    with pytest.raises(InputError, match="expected a number"):
        parse_condition("truth.kss > $limit", COLUMNS, {"limit": "1 or truth.kss < 1"})


PYTHON = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
comparisons = st.builds(
    lambda name, number: (f"truth.kss {name} {number}", lambda kss: PYTHON[name](kss, number)),
    st.sampled_from(list(PYTHON)),
    st.integers(1, 4),
)
conditions = st.recursive(
    comparisons,
    lambda inner: (
        inner.map(lambda one: (f"not ({one[0]})", lambda kss: not one[1](kss)))
        | st.builds(lambda a, b: (f"({a[0]}) and ({b[0]})", lambda kss: a[1](kss) and b[1](kss)), inner, inner)
        | st.builds(lambda a, b: (f"({a[0]}) or ({b[0]})", lambda kss: a[1](kss) or b[1](kss)), inner, inner)
    ),
    max_leaves=8,
)


@given(conditions)
def test_conditions_agree_with_python(condition):
    text, expected = condition
    assert judge(text, truth__kss=range(6)) == [expected(kss) for kss in range(6)]


WORDS = [*"()<='\n1", "and", "or", "not", "for", "3s", "-1e9", "==", "high", "true", "$x", ".length", RISK, "truth.kss"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12))
def test_any_text_parses_or_is_refused(words):
    with suppress(InputError):
        assert parse_condition(" ".join(words), COLUMNS).comparisons()
