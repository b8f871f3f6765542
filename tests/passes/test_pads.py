import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.passes import fold_pads
from tests.passes.harness import kinds

PADS = (0, 0, 1, 0), (0, 0, 2, 1)


@pytest.mark.parametrize(
    ("pads", "fill", "left"), [(PADS, 0, "Conv"), (PADS, 1, "Pad Conv"), (((0, 1, 1, 1),) * 2, 0, "Pad Conv")]
)
def test_only_spatial_zeros_fold_into_a_convolution(net, pads, fill, left):
    assert kinds(net.check(fold_pads, net.conv(net.pad(net.x(1, 2, 5, 5), *pads, fill), 3))) == left


@pytest.mark.parametrize(("fill", "left"), [(7, "Dequantize Conv"), (0, "Pad Dequantize Conv")])
def test_a_quantised_pad_folds_when_it_holds_the_zero_point(net, fill, left):
    padded = net.pad(net.given(net.random.fill((1, 2, 5, 5), np.int8)), *PADS, fill)
    x = net.apply(op.Dequantize(), padded, net.constant(0.1), net.constant(7, np.int8))
    assert kinds(net.check(fold_pads, net.conv(x, 3))) == left


@pytest.mark.parametrize(
    ("kind", "size", "own_pad", "fill", "rectified", "folds"),
    [
        ("average", 3, 0, 0, False, True),
        ("average", 3, 1, 0, False, False),
        ("max", 3, 0, -np.inf, False, True),
        ("max", 3, 0, 0, False, False),
        ("max", 3, 0, 0, True, True),
        ("max", 2, 0, 0, True, False),
    ],
)
def test_a_pad_folds_into_pooling_only_where_that_is_exact(net, kind, size, own_pad, fill, rectified, folds):
    x = net.maximum(net.x(1, 2, 5, 5), 0 if rectified else -2)
    pool = op.Pool((1, 1), (1, 1), (own_pad, 0), (0, 0), kind, (size, size), (0, 0))
    assert ("Pad" not in kinds(net.check(fold_pads, net.apply(pool, net.pad(x, *PADS, fill))))) == folds
