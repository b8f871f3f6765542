import numpy as np
import pytest

from edgekit.ir import operators as op
from edgekit.passes import fold_constants
from tests.passes.harness import kinds


def test_constant_chains_fold_and_random_numbers_do_not(net):
    noise = net.apply(op.Random("uniform", (3,), 7), net.constant(0, np.int32))
    y = net.add(noise, net.unary("exp", net.multiply(net.weights(3), 2)))
    assert kinds(net.check(fold_constants, y)) == "Random add"


@pytest.mark.parametrize("parameters", [(), (32, 1, 1), (6,)])
def test_views_move_above_the_dequantize_of_weights(net, parameters):
    weights = net.slice(net.quantized_weights((32, 4, 6), parameters), {0: slice(None, None, -2)})
    weights = net.transpose(net.reshape(weights, (16, 2, 2, 6)), (1, 2, 3, 0))
    after = net.check(fold_constants, net.matmul(net.x(5, 6), weights))
    assert kinds(after) == "Dequantize MatMul"
    assert after.nodes[0].inputs[0].dtype == np.int8


def test_blocks_that_share_a_scale_keep_their_reshape(net):
    weights = net.reshape(net.quantized_weights((4, 8, 16), (4, 1, 16)), (32, 16))
    assert kinds(net.check(fold_constants, net.matmul(net.x(1, 32), weights))) == "Dequantize Reshape MatMul"


@pytest.mark.parametrize("zero_point", [0, 3])
@pytest.mark.parametrize("parameters", [(), (40, 1), (16,)])
@pytest.mark.parametrize("axis", [0, 1])
def test_embeddings_are_gathered_in_eight_bits_and_read_zero_out_of_range(net, parameters, zero_point, axis):
    table = net.quantized_weights((40, 16), parameters, zero_point)
    after = net.check(fold_constants, net.gather(table, net.given([[0, -1, 7], [99, 15, -99]]), axis))
    assert isinstance(after.nodes[-1].operator, op.Dequantize)
    assert not any(value.is_float and value.shape == table.shape for value in after.values)


def test_arithmetic_on_dequantised_weights_is_not_left_for_every_prediction(net):
    y = net.add(net.x(16, 16), net.unary("abs", net.quantized_weights((16, 16))))
    assert kinds(net.check(fold_constants, y)) == "add"


def test_an_empty_result_is_a_constant(net):
    assert not net.check(fold_constants, net.unary("exp", net.x(2, 0))).nodes
