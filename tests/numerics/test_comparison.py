import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.errors import EdgekitError
from edgekit.testing import allclose, assert_close, compare

INF, NAN = math.inf, math.nan
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("actual", "expected", "options", "close"),
    [
        (1.0, 1.0 + 9e-6, {}, True),
        (1.0, 1.0 + 2e-5, {}, False),
        (1.0, INF, {"rtol": 1}, False),
        (INF, 1.0, {"atol": INF}, False),
        (-INF, INF, {}, False),
        (INF, INF, {}, True),
        (NAN, NAN, {}, False),
        (NAN, NAN, {"equal_nan": True}, True),
        (NAN, 0.0, {"equal_nan": True, "atol": 1e9}, False),
        (1.0, 2.0, {"rtol": 0.5}, True),
        (2.0, 1.0, {"rtol": 0.5}, False),
        (np.int64(2**62 + 1), np.int64(2**62), {"rtol": 0}, False),
        (np.int64(2**62 + 1), np.int64(2**62), {"rtol": 0, "atol": 1}, True),
        (np.int64(2**62 + 1), 2.0**62, {"rtol": 0}, False),
        (np.uint64(2**64 - 1), np.int64(-1), {}, False),
        (np.int64(-(2**63)), np.int64(2**63 - 1), {"atol": 2}, False),
        (np.uint8(0), np.uint8(255), {"atol": 2}, False),
        (np.int8(-127), np.int8(-128), {"rtol": 0.01}, True),
        (np.float16(60000), np.float16(-60000), {"rtol": 2}, True),
        (True, False, {}, False),
        ([], [], {}, False),
    ],
)
def test_all_three_calls_follow_one_rule(actual, expected, options, close):
    assert allclose(actual, expected, **options) is close
    assert compare(actual, expected, **options).passed is close
    if close:
        assert_close(actual, expected, **options)
    else:
        with pytest.raises(AssertionError):
            assert_close(actual, expected, **options)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([1, 1], [1]), "shapes differ"),
        ((["a"], ["a"]), "real numbers"),
        ((1, 1, -1), "0 or more"),
        ((1, 1, NAN), "0 or"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, complaint):
    with pytest.raises(ValueError, match=complaint) as refusal:
        allclose(*arguments)
    assert isinstance(refusal.value, EdgekitError)


def test_evidence_of_a_failure():
    found = compare([[3.0, 0.0], [5.0, 1001.5]], [[3.0, 0.0], [4.0, 1000.0]], rtol=0.01, atol=0)
    assert (found.count, found.mismatches, found.worst_index) == (4, 1, (1, 0))
    assert (found.worst_actual, found.worst_expected, found.max_abs_error, found.max_rel_error) == (5, 4, 1.5, 0.25)
    assert (found.passing_atol, found.passing_rtol) == pytest.approx((0.96, 0.25))
    assert found.snr_db == pytest.approx(10 * math.log10(1000025 / 3.25))
    assert "1 of 4 elements differ" in str(found)
    assert not found


def test_cosine_of_known_angles():
    assert [compare(a, [1, 0]).cosine for a in ([2, 0], [0, 1], [-1, 0], [0, 0])] == [1, 0, -1, 0]
    assert compare([1e200, 1e200], [1e200, 0]).cosine == pytest.approx(math.sqrt(0.5))


def test_a_stray_nan_is_the_worst_element_and_no_tolerance_helps():
    found = compare([100.0, NAN, INF], [1.0, 2.0, INF])
    assert (found.worst_index, found.max_abs_error) == ((1,), 99)
    assert (found.actual_nans, found.expected_nans, found.actual_infinities, found.expected_infinities) == (1, 0, 1, 1)
    assert found.passing_atol == found.passing_rtol == INF
    assert "no tolerance would pass" in str(found)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6)), min_size=1, max_size=5))
def test_the_suggested_tolerances_are_the_least_that_pass(pairs):
    actual, expected = zip(*pairs, strict=True)
    found = compare(actual, expected)
    assert allclose(actual, expected, atol=found.passing_atol)
    assert allclose(actual, expected, rtol=found.passing_rtol)
    assert found.passed or not allclose(actual, expected, atol=found.passing_atol * 0.99)
