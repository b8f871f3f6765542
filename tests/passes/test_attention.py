import numpy as np
import pytest

from edgekit.ir import operators as op

HIDDEN = np.array([[0, 0, 1, 1, 0], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [1, 0, 1, 1, 1]], bool)
"""Its second row hides every key."""

SCORES = {
    "scaled after": lambda net, q, k: net.divide(net.matmul(q, k), 3),
    "scaled before": lambda net, q, k: net.matmul(net.multiply(q, 0.5), net.multiply(0.7, k)),
    "two masks": lambda net, q, k: net.add(net.x(2, 1, 1, 5), net.add(net.matmul(q, k), net.weights(3, 4, 5))),
    "scaled mask": lambda net, q, k: net.multiply(net.subtract(net.matmul(q, k), net.x(4, 5)), 0.25),
    "filled with -inf": lambda net, q, k: net.select(net.given(HIDDEN), -np.inf, net.matmul(q, k)),
    "filled with -1e9": lambda net, q, k: net.select(net.given(~HIDDEN), net.multiply(net.matmul(q, k), 9), -1e9),
    "masked in other batches": lambda net, q, k: net.reshape(
        net.add(net.reshape(net.matmul(q, k), (3, 2, 4, 5)), net.x(3, 1, 4, 5)), (2, 3, 4, 5)
    ),
}


def softmax_of(net, scores, axis=3):
    return net.apply(op.Softmax(axis), scores(net, net.x(2, 3, 4, 6), net.transpose(net.x(2, 1, 5, 6), (0, 1, 3, 2))))


@pytest.mark.parametrize("spelling", SCORES)
def test_each_spelling_becomes_one_attention(net, spelling):
    left = net.optimized(net.matmul(softmax_of(net, SCORES[spelling]), net.x(2, 3, 5, 7))).split()
    assert left[-1] == "Attention"
    assert not {"MatMul", "Softmax", "Transpose"} & set(left)


def test_rows_that_pytorch_guards_against_nan_stay_zero(net):
    weights = softmax_of(net, SCORES["filled with -inf"])
    left = net.optimized(net.matmul(net.select(net.unary("is_nan", weights), 0, weights), net.x(2, 3, 5, 7)))
    assert "Attention" in left
    assert "Softmax" not in left


def test_products_with_one_batch_axis_around_a_softmax_with_two(net):
    scores = net.add(net.reshape(net.matmul(net.x(6, 4, 3), net.x(6, 3, 5)), (2, 3, 4, 5)), net.x(2, 1, 1, 5))
    left = net.optimized(net.matmul(net.reshape(net.apply(op.Softmax(3), scores), (6, 4, 5)), net.x(6, 5, 7)))
    assert left == "Reshape Gather Transpose Attention"


def test_what_is_not_exactly_attention_stays(net):
    values = net.x(2, 3, 5, 7)
    mild_fill = softmax_of(net, lambda net, q, k: net.select(net.given(HIDDEN), -5, net.matmul(q, k)))
    other_axis = softmax_of(net, SCORES["scaled after"], axis=2)
    also_an_output = softmax_of(net, SCORES["scaled after"])
    outputs = [net.matmul(weights, values) for weights in (mild_fill, other_axis, also_an_output)]
    assert "Attention" not in net.optimized(*outputs, also_an_output)
