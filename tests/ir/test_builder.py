import numpy as np
import pytest

from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.ir import Builder, limits
from edgekit.ir import operators as op
from edgekit.reference import evaluate


def test_constants_fold_and_leave_no_node():
    g = Builder(evaluate)
    total = g.add(g.constant([1, 2], "int64"), 3)
    assert total.data.tolist() == [4, 5]
    assert g.nodes == []


def test_eight_bit_weights_are_not_widened():
    g = Builder(evaluate)
    parts = np.ones((32, 32), np.int8), np.float32(0.5), np.int8(0)
    assert g.apply(op.Dequantize(), *map(g.constant, parts)).data is None


def test_a_costly_product_of_constants_is_left_to_the_device():
    g = Builder(evaluate)
    large = g.broadcast(g.constant(1.0), (4096, 4096))
    assert g.matmul(large, large).data is None


def test_nodes_keep_their_source_names():
    g = Builder()
    with g.source("block/add"):
        g.add(g.input("x", "float32", (2,)), 1)
    assert g.nodes[0].sources == ("block/add",)


@pytest.mark.parametrize("part", [slice(None, None, -1), slice(-100, 100, 2), slice(3, 1), slice(5, -100, -2)])
def test_slices_mean_what_they_do_in_python(part):
    g, data = Builder(evaluate), np.arange(7, dtype=np.int32)
    assert g.slice(g.constant(data), {0: part}).data.tolist() == data[part].tolist()


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda g, x: g.add(x, g.input("y", "float32", (5,))), ModelError, "do not broadcast"),
        (lambda g, x: g.add(x, g.cast(x, "int32")), ModelError, "different types"),
        (lambda g, x: g.reshape(x, (7,)), ModelError, "cannot reshape"),
        (lambda g, x: g.apply(op.Pool((1,), (1,), (0,), (0,), "max", (9,), (0,)), x), ModelError, "larger than"),
        (
            lambda g, x: g.apply(op.Pool((1,), (1,), (2**31,), (0,), "max", (1,), (0,)), x),
            UnsupportedModelError,
            "limit",
        ),
        (lambda g, x: g.broadcast(x, (limits.MAX_TENSOR_ELEMENTS, 2, 4)), UnsupportedModelError, "limit"),
        (lambda g, x: g.reshape(x, (1,) * 8 + (8,)), UnsupportedModelError, "9 axes"),
        (lambda g, x: op.Recurrent("rnn", ("nonsense",)).infer([x] * 4), ModelError, "cannot have the activations"),
    ],
)
def test_what_does_not_fit_is_refused(build, error, words):
    g = Builder()
    with pytest.raises(error, match=words):
        build(g, g.input("x", "float32", (1, 2, 4)))
