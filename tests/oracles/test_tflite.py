"""The LiteRT oracle."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgekit.errors import ModelError
from edgekit.oracles.tflite import LiteRtOracle
from tests.frontends.tflite.models import Subgraph, Tensor, floats, given, int8_weights, operator, save, variable


def test_trace_gives_intermediate_tensors_and_leaves_out_unknown_names(tmp_path):
    x, middle = floats(4, name="x"), Tensor(name="middle")
    path = save(tmp_path, Subgraph([operator("NEG", x, out=middle), operator("EXP", middle)]))
    traced = LiteRtOracle(path).trace({"x": x.data}, ["middle", "unknown"])
    assert list(traced) == ["middle"]
    np.testing.assert_array_equal(traced["middle"], -x.data)


def test_trace_sees_the_state_without_advancing_it_and_reset_clears_it(tmp_path):
    inputs = given([[1.0]], name="x"), [[1.0]], [[1.0]], [0.0], variable(1, 1)
    path = save(tmp_path, Subgraph([operator("RNN", *inputs, out=Tensor(name="count"), fusedActivationFunction=0)]))
    oracle, feed = LiteRtOracle(path), {"x": inputs[0].data}
    results = [oracle.run(feed), oracle.trace(feed, ["count"]), oracle.run(feed), oracle.run(feed)]
    oracle.reset()
    assert [each["count"].item() for each in (*results, oracle.run(feed))] == [1, 2, 2, 3, 1]


def test_dynamic_range_layers_are_exact_where_litert_s_own_kernel_rounds_the_activations(tmp_path):
    x, filters = floats(2, 64, name="x"), int8_weights(8, 64)
    path = save(tmp_path, Subgraph([operator("FULLY_CONNECTED", x, filters, None, keepNumDims=False)]))
    (exact,) = LiteRtOracle(path).run({"x": x.data}).values()
    np.testing.assert_allclose(exact, x.data @ (filters.data * filters.scale).T, atol=1e-5)
    plain = Interpreter(str(path))
    plain.allocate_tensors()
    plain.set_tensor(0, x.data)
    plain.invoke()
    half_step = np.abs(x.data).max() / 127 / 2
    assert (
        1e-4 < np.abs(plain.get_tensor(2) - exact).max() < half_step * np.abs(filters.data * filters.scale).sum(1).max()
    )


def test_a_failure_in_litert_is_a_model_error(tmp_path):
    main = Subgraph([operator("GATHER", floats(3), given([7]), axis=0)])
    with pytest.raises(ModelError, match=r"LiteRT cannot run the model: .*out of bounds"):
        LiteRtOracle(save(tmp_path, main)).run(main.feed)


def test_a_flat_quantized_softmax_over_many_classes_does_not_abort(tmp_path):
    logits = given(np.zeros((1, 1000), np.int8), scale=0.01, name="x")
    softmax = operator("SOFTMAX", logits, out=Tensor("int8", scale=1 / 256, zero_point=-128), beta=1.0)
    (probabilities,) = LiteRtOracle(save(tmp_path, Subgraph([softmax]))).run({"x": logits.data}).values()
    assert (probabilities == -128).all()


def test_trace_leaves_out_a_tensor_whose_infinities_litert_has_clamped(tmp_path):
    x, masked = floats(2, name="x"), Tensor(name="masked")
    nodes = [
        operator("ADD", x, [0.0, -np.inf], out=masked),
        operator("SOFTMAX", masked, out=Tensor(name="y"), beta=1.0),
    ]
    oracle = LiteRtOracle(save(tmp_path, Subgraph(nodes)))
    assert list(oracle.trace({"x": x.data}, ["masked", "y"])) == ["y"]


def test_operators_that_litert_lacks_do_not_matter_beyond_a_cut_or_in_another_subgraph(tmp_path):
    x, middle = floats(4, name="x"), Tensor(name="middle")
    main = Subgraph([operator("NEG", x, out=middle), operator("STABLEHLO_SORT", middle)])
    path = save(tmp_path, main, Subgraph([operator("STABLEHLO_COMPARE", floats(1), floats(1, seed=1))]))
    np.testing.assert_array_equal(LiteRtOracle(path, ["middle"]).run({"x": x.data})["middle"], -x.data)
