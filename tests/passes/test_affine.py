import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.passes import fold_affine
from tests.passes.harness import kinds

WINDOW = ((2, 1), (1, 1), (1, 0), (0, 1))
LAYERS = {
    "Conv": lambda net: (net.apply(op.Conv(*WINDOW, 2), net.x(1, 4, 6, 6), net.weights(6, 2, 3, 3)), (6, 1, 1)),
    "ConvTranspose": lambda net: (
        net.apply(op.ConvTranspose(*WINDOW, 2), net.x(1, 4, 3, 3), net.weights(4, 3, 3, 3)),
        (1, 6, 1, 1),
    ),
    "MatMul": lambda net: (net.matmul(net.x(2, 6, 4), net.weights(4, 6)), (6,)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_batch_norm_and_scalar_affines_leave_one_addition(net, layer):
    y, shape = LAYERS[layer](net)
    y = net.divide(net.subtract(net.add(y, net.weights(*shape)), net.weights(*shape)), net.weights(*shape))
    y = net.subtract(1, net.multiply(net.add(y, net.weights(*shape)), 0.5))
    assert kinds(net.check(fold_affine, y)) == f"{layer} add"


def test_a_factor_for_each_position_stays(net):
    y = net.multiply(net.conv(net.x(1, 2, 4, 4), 4), net.weights(4))
    assert kinds(net.check(fold_affine, y)) == "Conv multiply"


def test_a_layer_with_another_reader_is_not_computed_twice(net):
    y = net.conv(net.x(1, 2, 4, 4), 4)
    assert kinds(net.check(fold_affine, net.multiply(y, 2), y)) == "Conv multiply"


def test_shared_or_quantised_weights_are_not_copied(net):
    x, shared = net.x(2, 16), net.weights(16, 16)
    outputs = [net.multiply(net.matmul(x, each), 2) for each in (shared, shared, net.quantized_weights((16, 16)))]
    assert kinds(net.check(fold_affine, *outputs)).count("multiply") == 3


def test_a_division_by_zero_stays_out_of_the_weights(net):
    y = net.divide(net.matmul(net.x(2, 3), net.weights(3, 2)), np.array([0, 2]))
    assert kinds(net.check(fold_affine, y)) == "MatMul divide"


@pytest.mark.parametrize(("step", "left"), [("floor", "MatMul divide Reshape floor"), ("exp", "MatMul Reshape exp")])
def test_a_division_before_a_rounding_stays_a_division(net, step, left):
    y = net.divide(net.matmul(net.x(2, 4), net.weights(4, 6)), 49)
    assert kinds(net.check(fold_affine, net.unary(step, net.reshape(y, (12,))))) == left
