from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.errors import InputError
from sim.files.durations import LONGEST_MS, format_duration, parse_duration


@pytest.mark.parametrize(
    ("written", "length_ms"),
    [
        ("300ms", 300),
        ("0.3s", 300),
        ("1,5 s", 1500),
        ("90S", 90_000),
        ("2 Minutes", 120_000),
        ("1h30min", 5_400_000),
        ("1 h 30 m", 5_400_000),
        ("01:30:00", 5_400_000),
        ("1시간 30분", 5_400_000),
        ("1.005s", 1005),
        (0, 0),
        (timedelta(hours=2), 7_200_000),
    ],
)
def test_spellings_of_a_duration(written, length_ms):
    assert parse_duration(written) == length_ms


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (60, "with its unit"),
        ("1:30", "with its unit"),
        ("-5s", "with its unit"),
        (True, "with its unit"),
        ("1,500ms", "thousands or decimals"),
        ("5 mim", "Did you mean 'min'"),
        ("10001h", "limit of 10000h"),
    ],
)
def test_what_could_be_misread_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        parse_duration(written)


@given(st.integers(0, LONGEST_MS) | st.integers(0, 200_000))
def test_a_formatted_duration_reads_back(length_ms):
    assert parse_duration(format_duration(length_ms)) == length_ms
