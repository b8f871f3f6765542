import itertools

import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.passes import apply_identities
from tests.passes.harness import Net, kinds


@pytest.mark.parametrize(
    ("build", "left"),
    [
        (lambda net, x: net.divide(net.add(0, net.multiply(x, 1)), 1), ""),
        (lambda net, x: net.subtract(0, x), "subtract"),
        (lambda net, x: net.multiply(x, 0), "multiply"),
        (lambda net, x: net.add(x, np.zeros((5, 1, 1))), "Broadcast"),
        (lambda net, x: net.clip(x, -np.inf, 1), "minimum"),
        (lambda net, x: net.binary("power", x, 2), "multiply"),
        (lambda net, x: net.unary("negate", net.unary("negate", x)), ""),
        (lambda net, x: net.select(net.constant(False), 1, x), ""),
        (lambda net, x: net.concat([net.x(0, 6), x], 0), ""),
        (lambda net, x: net.divide(net.reduce("sum", x, [1]), 6), "mean"),
        (lambda net, x: net.divide(net.reduce("sum", x, [1]), 5), "sum divide"),
        (lambda net, x: net.gather(x, -1, 0), "Slice Reshape"),
        (lambda net, x: net.gather(x, [4, 2, 0], 1), "Slice"),
        (lambda net, x: net.gather(x, [0, 1, 3], 1), "Gather"),
        (lambda net, x: net.gather(x, [5, 6], 1), "Gather"),
    ],
)
def test_identity(net, build, left):
    assert kinds(net.check(apply_identities, build(net, net.x(4, 6)))) == left


def test_merged_casts_keep_wrapping_saturation_and_rounding():
    types = [bool, np.int8, np.uint8, np.int32, np.uint32, np.int64, np.float16, np.float32]
    merged = 0
    for first, second, third in itertools.product(types, repeat=3):
        net = Net()
        x = net.given(np.array([0, 1, -1, -100, 127, 200, 2049, 60000]).astype(first))
        y = net.apply(op.Cast(np.dtype(third)), net.apply(op.Cast(np.dtype(second)), x))
        merged += len(net.check(apply_identities, y).nodes) < 2
    assert merged > 200


@pytest.mark.parametrize(("scale", "zero_point", "left"), [(0.1, 3, 0), (0.2, 3, 2), (0.1, 4, 2)])
def test_requantising_goes_only_with_the_same_parameters(net, scale, zero_point, left):
    x = net.apply(op.Dequantize(), net.given(np.arange(256, dtype=np.uint8)), net.constant(0.1), net.constant(3, "u1"))
    y = net.apply(op.Quantize(), x, net.constant(scale), net.constant(zero_point, "u1"))
    assert len(net.check(apply_identities, y).nodes) == left
