"""Models as ONNX Runtime's own quantiser writes them."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from edgekit import passes, reference
from tests.frontends.onnx.harness import Case, assert_matches_runtime, make_case, normal, one_node, whole


@pytest.fixture
def float_model(tmp_path):
    node = helper.make_node
    nodes = [
        node("Conv", ["x", "filters", "bias"], ["a"], pads=[1] * 4),
        node("LeakyRelu", ["a"], ["b"], alpha=0.2),
        node("Sigmoid", ["a"], ["c"]),
        node("Mul", ["b", "c"], ["d"]),
        node("Add", ["d", "a"], ["e"]),
        node("Concat", ["e", "b"], ["f"], axis=1),
        node("AveragePool", ["f"], ["g"], kernel_shape=[2, 2]),
        node("GlobalAveragePool", ["g"], ["h"]),
        node("Flatten", ["h"], ["i"]),
        node("Gemm", ["i", "first", "bias"], ["j"], transB=1),
        node("MatMul", ["j", "second"], ["k"]),
        node("Softmax", ["k"], ["y"]),
    ]
    weights = {
        "filters": normal(16, 4, 3, 3) / 6,
        "bias": normal(16),
        "first": normal(16, 32) / 6,
        "second": normal(16, 20) / 4,
    }
    case = make_case(nodes, {"x": normal(2, 4, 6, 6)}, ["y"], weights, opset=17)
    case.model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (2, 20)))
    onnx.save(case.model, tmp_path / "float.onnx")
    return tmp_path / "float.onnx"


def quantized(path, form):
    """Seven-bit weights keep ONNX Runtime's products from saturating on processors without VNNI."""
    result, inputs = path.with_name("quantized.onnx"), {"x": normal(2, 4, 6, 6)}
    if form == "dynamic":
        quantization.quantize_dynamic(path, result, weight_type=QuantType.QUInt8, reduce_range=True)
    else:
        samples = iter([inputs, None])
        reader = SimpleNamespace(get_next=lambda: next(samples))
        quantization.quantize_static(
            path,
            result,
            reader,
            QuantFormat[form],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
        )
    return Case(onnx.load(result), inputs)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_each_form_is_within_a_step_and_keeps_its_weights_in_bytes(float_model, form):
    case = quantized(float_model, form)
    graph = passes.optimize(case.imported())
    np.testing.assert_allclose(reference.run(graph, case.inputs)["y"], case.expected()["y"], atol=1.01 / 255)
    weights = [value for value in graph.values if value.data is not None and value.size >= 256]
    assert [value.dtype.itemsize for value in weights] == [1, 1, 1]


def test_integer_products_are_exact_beyond_float32():
    a, b = np.full((2, 1001), 255, np.uint8), np.full((1001, 3), 127, np.uint8)
    assert_matches_runtime(one_node("MatMulInteger", a, b, np.uint8(2), np.array([0, 2, 4], np.uint8)))


def test_dynamic_quantisation_of_zeros_has_a_usable_scale():
    assert_matches_runtime(one_node("DynamicQuantizeLinear", np.zeros(5, np.float32), outputs=3))


@pytest.mark.parametrize("with_zero_points", [False, True])
def test_four_bit_blocks_match(with_zero_points):
    random = np.random.default_rng(0)
    packed, zero_points = (random.integers(0, 256, shape, np.uint8) for shape in ((10, 3, 8), (10, 2)))
    inputs = normal(2, 40), packed, normal(10, 3), *[zero_points][:with_zero_points]
    assert_matches_runtime(one_node("com.microsoft.MatMulNBits", *inputs, K=40, N=10, bits=4, block_size=16))


@pytest.mark.parametrize("with_zero_points", [False, True])
@pytest.mark.parametrize("kind", ["INT4", "UINT4", "UINT8"])
def test_rows_of_a_four_bit_table_match(kind, with_zero_points):
    random, dtype = np.random.default_rng(0), helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    shapes = ((10, 24), (10, 2)) if kind == "UINT8" else ((10, 48), (10, 3))
    table, zero_points = (random.integers(0, 256, shape).astype(dtype) for shape in shapes)
    inputs = table, whole(7, -1, 0, 7).reshape(2, 2), normal(10, 3), *[zero_points][:with_zero_points]
    assert_matches_runtime(one_node("com.microsoft.GatherBlockQuantized", *inputs, fed=0, opset=21, block_size=16))
