import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgekit import reference
from edgekit.errors import ModelError
from edgekit.oracles import onnx_edits
from edgekit.oracles.onnx import OnnxOracle
from tests.frontends.onnx.harness import floats, make_case, normal, one_node, text_case
from tests.frontends.onnx.test_microsoft import CASES

X = {"x": normal(3)}
UNKNOWN_TAIL = "g (float[3] x) => (float[3] y) { a = Abs(x) b = Neg(a) y = own.Unknown(b) }"


def saved(case, tmp_path, **options):
    onnx.save(case.model, tmp_path / "net.onnx", **options)
    return tmp_path / "net.onnx"


def test_cut_leaves_out_nodes_that_the_runtime_cannot_load(tmp_path):
    outputs = OnnxOracle(saved(text_case(UNKNOWN_TAIL), tmp_path), ("b", "a")).run(X)
    assert list(outputs) == ["b", "a"]
    np.testing.assert_array_equal(outputs["b"], -np.abs(X["x"]))


def test_trace_gives_those_of_the_tensors_that_exist(tmp_path):
    oracle = OnnxOracle(saved(text_case(UNKNOWN_TAIL), tmp_path), ("b",))
    np.testing.assert_array_equal(oracle.trace(X, ["a", "absent"]).pop("a"), np.abs(X["x"]))
    assert oracle.trace(X, ["absent"]) == {}


def test_cut_of_a_float64_model_keeps_every_digit_and_has_the_graphs_type(tmp_path):
    case = text_case(
        "g (double[3] x) => (float[3] y) { a = Abs(x) b = Cast<to = 1>(a) y = Neg(b) }", x=[2.0**24 + 1] * 3
    )
    outputs = OnnxOracle(saved(case, tmp_path), ("a", "b")).run(case.inputs)
    assert [each[0].item() for each in outputs.values()] == [2**24 + 1, 2**24]
    assert [each.dtype for each in outputs.values()] == [port.dtype for port in case.imported(("a", "b")).outputs]


def test_float64_operator_that_the_runtime_lacks_still_has_a_float64_reference(tmp_path):
    case = one_node("Conv", np.float64([[[2**24, 1]]]), np.ones((1, 1, 2)))
    oracle = OnnxOracle(saved(case, tmp_path))
    assert oracle.run(case.inputs)["y0"].item() == 2**24 + 1
    assert "ONNX's own evaluator" in oracle.notices[0]


def test_model_that_the_runtime_refuses_is_a_model_error(tmp_path):
    with pytest.raises(ModelError, match=r"ONNX Runtime, the reference, cannot load net\.onnx"):
        OnnxOracle(saved(text_case(UNKNOWN_TAIL), tmp_path)).run(X)


@pytest.mark.parametrize("linked", [False, True])
def test_external_data_is_found_beside_the_model(tmp_path, linked):
    path = saved(one_node("Add", normal(500), normal(500)), tmp_path, save_as_external_data=True, location="weights")
    if linked:
        (tmp_path / "snapshot").mkdir()
        for name in ("net.onnx", "weights"):
            (tmp_path / "snapshot" / name).symlink_to(tmp_path / name)
        path = tmp_path / "snapshot" / "net.onnx"
    np.testing.assert_array_equal(OnnxOracle(path).run({"x0": normal(500)})["y0"], 2 * normal(500))


@pytest.mark.parametrize(
    ("actual", "expected", "attributes", "close"),
    [
        (1.05, 1.0, {"rtol": 0.1}, True),
        (1.05, 1.0, {}, False),
        (0.05, 0.0, {"atol": 0.1}, True),
        (1.0, np.inf, {}, False),
        (np.inf, np.inf, {}, True),
        (-np.inf, np.inf, {}, False),
        (np.nan, np.nan, {}, False),
        (np.nan, np.nan, {"equal_nan": 1}, True),
    ],
)
def test_all_close_has_one_rule_in_the_runtime_and_in_the_graph(tmp_path, actual, expected, attributes, close):
    case = one_node("ai.edgekit.AllClose", floats(2, actual), floats(2, expected), fed=2, **attributes)
    assert OnnxOracle(saved(case, tmp_path)).run(case.inputs)["y0"] == close
    assert reference.run(case.imported(), case.inputs)["y0"] == close


HIGH, WEIGHTS, ONE = np.full((2, 64), 255, np.uint8), np.full((64, 3), 127, np.int8), np.float32(1)
SUM, NO_OFFSET = 64 * 255 * 127, np.uint8(0)


def qlinear(operator, x, weights):
    return one_node(operator, x, ONE, x.dtype.type(0), weights, ONE, np.int8(0), np.float32(SUM / 100), x.dtype.type(0))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (one_node("MatMulInteger", HIGH, WEIGHTS), SUM),
        (one_node("MatMulInteger", HIGH, WEIGHTS, NO_OFFSET, np.int8([-1, -1, -1])), 64 * 255 * 128),
        (qlinear("QLinearMatMul", HIGH, WEIGHTS), 100),
        (qlinear("QLinearMatMul", (HIGH // 2).astype(np.int8), WEIGHTS), 50),
        (qlinear("QLinearConv", HIGH.reshape(1, 64, 1, 2), WEIGHTS.reshape(3, 64, 1, 1)), 100),
        (one_node("com.microsoft.QGemm", HIGH, ONE, NO_OFFSET, WEIGHTS, ONE, np.int8(0)), SUM),
        (one_node("com.microsoft.MatMulIntegerToFloat", HIGH, WEIGHTS, ONE, ONE), SUM),
        (one_node("com.microsoft.DynamicQuantizeMatMul", HIGH.astype(np.float32), WEIGHTS, ONE), SUM),
        (one_node("com.microsoft.DynamicQuantizeMatMul", HIGH.astype(np.float32), WEIGHTS, floats(1, 1, 1)), SUM),
    ],
)
def test_products_of_bytes_do_not_saturate(case, expected, tmp_path):
    np.testing.assert_array_equal(OnnxOracle(saved(case, tmp_path)).run(case.inputs)["y0"], expected)


def in_a_function(case):
    """The same model, with its only node as the body of a function."""
    (node,), opsets = case.model.graph.node, case.model.opset_import
    case.model.functions.append(helper.make_function("own", "Body", node.input, node.output, [node], opsets))
    node.CopyFrom(helper.make_node("Body", list(node.input), list(node.output), domain="own"))
    opsets.append(helper.make_opsetid("own", 1))
    return case


def in_a_branch(case):
    (node,) = case.model.graph.node
    node.output[0] = "inner"
    branch = helper.make_graph([node], "branch", [], [onnx.ValueInfoProto(name="inner")])
    node.CopyFrom(helper.make_node("If", ["yes"], ["y0"], then_branch=branch, else_branch=branch))
    case.model.graph.initializer.append(numpy_helper.from_array(np.array(True), "yes"))
    return case


PLACES = [lambda case: case, in_a_function, in_a_branch]


@pytest.mark.parametrize("place", PLACES)
def test_signed_weights_are_made_unsigned_wherever_the_product_is(place):
    """Whether they would saturate depends on the processor, so the edit itself is looked at."""
    model = onnx_edits.avoid_inexact_kernels(place(one_node("MatMulInteger", HIGH, WEIGHTS)).model)
    nodes = list(onnx_edits.all_nodes(model.graph.node))
    product = next(node for node in nodes if node.op_type == "MatMulInteger")
    cast = next(node for node in nodes if product.input[1] in node.output)
    assert cast.attribute[0].i == onnx.TensorProto.UINT8


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("bits", [4, 8])
def test_an_accuracy_level_does_not_round_the_activations(tmp_path, bits, place, external):
    x, steps = normal(3, 256), np.random.default_rng(0).integers(0, 2**bits, (16, 256), np.uint8)
    packed = (steps[:, ::2] | steps[:, 1::2] << 4 if bits == 4 else steps).reshape(16, 8, -1)
    attributes = {"K": 256, "N": 16, "bits": bits, "block_size": 32, "accuracy_level": 4}
    case = place(one_node("com.microsoft.MatMulNBits", x, packed, np.ones((16, 8), np.float32), **attributes))
    expected = x @ (steps - 2.0 ** (bits - 1)).T
    actual = OnnxOracle(saved(case, tmp_path, save_as_external_data=external)).run(case.inputs)["y0"]
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


def test_a_product_with_dequantised_weights_is_not_fused_into_one_that_rounds(tmp_path):
    x, steps = normal(3, 256), np.random.default_rng(0).integers(-8, 8, (256, 16))
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scales"], ["real"], axis=0, block_size=32),
        helper.make_node("MatMul", ["x", "real"], ["y"]),
    ]
    case = make_case(nodes, {"x": x}, ["y"], {"scales": np.ones((8, 16), np.float32)}, opset=21)
    case.model.graph.initializer.append(helper.make_tensor("w", onnx.TensorProto.INT4, steps.shape, steps.ravel()))
    np.testing.assert_allclose(OnnxOracle(saved(case, tmp_path)).run(case.inputs)["y"], x @ steps, atol=1e-3)


@pytest.mark.parametrize("rest", [(), (np.int64(1), np.ones(1000, np.float32))], ids=["DFT", "STFT"])
def test_fourier_transform_of_an_odd_length_is_accurate(rest, tmp_path):
    case = one_node("STFT" if rest else "DFT", normal(1, 1000, 1), *rest, opset=17, onesided=0)
    spectrum = OnnxOracle(saved(case, tmp_path)).run(case.inputs)["y0"].view(np.complex64).ravel()
    np.testing.assert_allclose(spectrum, np.fft.fft(normal(1, 1000, 1).ravel().astype(np.float64)), atol=1e-4)


def test_dynamic_lstm_quantises_its_batch_as_a_whole_on_any_number_of_cores(tmp_path):
    case = CASES["dynamic_lstm"]
    outputs = OnnxOracle(saved(case, tmp_path)).run(case.inputs)
    np.testing.assert_allclose(outputs["y0"], reference.run(case.imported(), case.inputs)["y0"], atol=1e-5)
