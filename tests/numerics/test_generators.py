import numpy as np
import pytest

from edgekit.numerics.philox import philox
from edgekit.testing import RandomSource, conv_sizes, gaussian

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ([0] * 4, (0, 0), [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, (0xFFFFFFFF, 0xFFFFFFFF), [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            (0xA4093822, 0x299F31D0),
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_known_answers_of_random123(counter, key, words):
    assert philox(np.array([counter], np.uint32), key).tolist() == [words]


def test_gaussian_has_the_moments_of_a_normal_distribution():
    values = gaussian((200, 500), mean=3, std=2)
    assert (values.shape, values.dtype) == ((200, 500), np.float32)
    assert (values.mean(), values.std()) == pytest.approx((3, 2), abs=0.02)
    assert np.mean(np.abs(values - 3) < 2) == pytest.approx(0.6827, abs=0.005)


def test_gaussian_depends_on_the_seed_and_not_on_the_shape():
    assert gaussian(7).tolist() == gaussian((3, 5)).ravel()[:7].tolist()
    assert gaussian(()).shape == ()
    assert not np.isin(gaussian(8, seed=1), gaussian(8, seed=1 + 2**32)).any()


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ((224, 3, 2), (112, 0, 1)),
        ((7, 3), (7, 1, 1)),
        ((7, 4), (7, 1, 2)),
        ((8, 1, 3), (3, 0, 0)),
        ((9, 3, 1, 2), (9, 2, 2)),
        ((9, 3, 2, 2, "valid"), (3, 0, 0)),
        ((4, 3, 1, 2, "valid"), None),
        ((0, 1), None),
    ],
)
def test_conv_sizes(arguments, sizes):
    assert conv_sizes(*arguments) == sizes


def test_draws_repeat_for_a_seed_and_advance_within_it():
    first, second = RandomSource(5), RandomSource(5)
    fills = [first.fill(16, np.int32).tolist() for _ in range(2)]
    assert fills[0] != fills[1]
    assert fills == [second.fill(16, np.int32).tolist() for _ in range(2)]


def test_integer_bounds_are_inclusive():
    source = RandomSource(0)
    assert {source.uniform_int(-1, 1) for _ in range(100)} == {-1, 0, 1}
    assert {source.choice("ab") for _ in range(100)} == {"a", "b"}
    assert set(source.fill(5000, np.int8).tolist()) == set(range(-128, 128))
    assert set(source.fill(50, bool).tolist()) == {False, True}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_an_unbounded_float_fill_spans_the_finite_range_with_both_signs(dtype):
    values, largest = RandomSource(0).fill(1000, dtype), np.finfo(dtype).max
    assert values.dtype == dtype
    assert -largest <= values.min() < -0.9 * largest
    assert 0.9 * largest < values.max() <= largest


def test_exponential_sizes_meet_their_percentile_and_their_maximum():
    source = RandomSource(0)
    sizes = np.array([source.exponential_int(0.9, 10, 1000) for _ in range(4000)])
    assert (sizes.min(), np.mean(sizes <= 10)) == (1, pytest.approx(0.9, abs=0.02))
    nearly_uniform = [source.exponential_float(0.5, 1e9, 2) for _ in range(1000)]
    assert max(nearly_uniform) < 2
    assert np.mean(nearly_uniform) == pytest.approx(1, abs=0.1)


def test_skyscraper_rows_are_high_in_the_middle_and_differ():
    rows = RandomSource(0).skyscraper((40, 10), np.uint8, 0.3, 200, 50)
    assert ((rows >= 200) == [0, 0, 0, 0, 1, 1, 1, 0, 0, 0]).all()
    assert ((rows >= 200) | (rows <= 50)).all()
    assert len(np.unique(rows, axis=0)) == 40


@pytest.mark.parametrize(
    "call",
    [
        lambda: gaussian(3, std=0),
        lambda: gaussian(3, dtype=np.int32),
        lambda: gaussian((-1,)),
        lambda: conv_sizes(3, 3, 0),
        lambda: conv_sizes(3, 3, padding="full"),
        lambda: RandomSource(0).fill(3, np.uint8, -1, 5),
        lambda: RandomSource(0).uniform_float(2, 1),
        lambda: RandomSource(0).choice([]),
        lambda: RandomSource(0).exponential_int(1, 5, 10),
        lambda: RandomSource(0).skyscraper(4, np.int8, 2, 0, 0),
    ],
)
def test_senseless_arguments_are_refused(call):
    with pytest.raises(ValueError, match=r"\w"):
        call()
