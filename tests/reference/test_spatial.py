"""Against loops that spell the definitions out, element by element."""

import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.reference import evaluate, spatial
from edgekit.testing import RandomSource, assert_close

pytestmark = pytest.mark.filterwarnings("error")


def draw(seed, lowest_pad=0):
    """The source, extents, window, and the attributes of a Windowed."""
    random = RandomSource(seed)
    ranges = [(5, 6), (1, 3), (1, 3), (1, 2), (lowest_pad, 2), (lowest_pad, 2)]
    extents, window, *attributes = (tuple(random.fill(1 + seed % 3, int, *each).tolist()) for each in ranges)
    return random, extents, window, attributes


def reach(operator, position, tap):
    return tuple(np.multiply(position, operator.strides) + np.multiply(tap, operator.dilations) - operator.pads_before)


def inside(place, low, high):
    return (np.less_equal(low, place) & np.less(place, high)).all()


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("transposed", [False, True])
def test_integer_convolutions_are_exact(seed, transposed, monkeypatch):
    monkeypatch.setattr(spatial, "PATCH_ELEMENTS", 200)
    random, extents, window, attributes = draw(seed, -transposed)
    largest = [100, 2**14, 2**31 - 1][seed // 3]  # for products in float32, float64 and int64
    x = random.fill((2, 4, *extents), np.int32, -largest, largest)
    weights = random.fill((4, 3, *window) if transposed else (6, 2, *window), np.int32, -largest, largest)
    operator = (op.ConvTranspose if transposed else op.Conv)(*attributes, groups=2)
    (actual,) = evaluate(operator, [x, weights])
    expected = np.zeros_like(actual)
    walked, reached = (x, actual) if transposed else (actual, x)
    for position in np.ndindex(walked.shape[2:]):
        for tap in np.ndindex(window):
            if inside(place := reach(operator, position, tap), 0, reached.shape[2:]):
                source, target = (position, place) if transposed else (place, position)
                matrix = weights[(..., *tap)].reshape((2, 2, 3) if transposed else (2, 3, 2))
                equation = "ngi,gio->ngo" if transposed else "ngi,goi->ngo"
                expected[(..., *target)] += np.einsum(equation, x[(..., *source)].reshape(2, 2, 2), matrix).reshape(
                    2, 6
                )
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_pooling_counts_pads_but_never_the_overhang(seed):
    random, extents, window, attributes = draw(seed)
    x = random.fill(extents, np.int8, -3, 3).astype(np.float32)
    forms = [("max", False), ("argmax", False), ("average", False), ("average", True)]
    pools = [op.Pool(*attributes, kind, window, (1,) * len(window), count_pads) for kind, count_pads in forms]
    actual = np.stack([evaluate(pool, [x[None, None]])[0][0, 0] for pool in pools], axis=-1)
    low, high = np.negative(pools[0].pads_before), np.add(extents, pools[0].pads_after)
    for position in np.ndindex(actual.shape[:-1]):
        places = [reach(pools[0], position, tap) for tap in np.ndindex(window)]
        seen = [place for place in places if inside(place, 0, extents)]
        total, padded = sum(x[place] for place in seen), sum(inside(place, low, high) for place in places)
        best = max(seen, key=x.__getitem__, default=None)
        largest = (x[best], np.ravel_multi_index(best, extents)) if seen else (np.finfo("f4").min, -1)
        assert_close(actual[position], [*largest, total / max(len(seen), 1), total / max(padded, 1)])


def test_a_tap_of_no_weight_passes_no_nan_on():
    tables = [np.int32([[0, 1], [1, 2]]), np.float32([[0.25, 0.75], [1, 0]])]
    assert evaluate(op.Resample((1,)), [np.float32([[4, 8, np.nan]]), *tables])[0].tolist() == [[7, 8]]
