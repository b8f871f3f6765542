"""Host memory follows a model's weights."""

import tracemalloc
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edgekit import reference
from edgekit.conversion import convert, open_source
from edgekit.errors import UnsupportedModelError, UsageError
from edgekit.frontends.onnx.reader import read_model
from edgekit.ir.limits import MAX_ENTRIES
from tests.frontends.tflite import models as tflite

WIDTH = 512
RANDOM = np.random.default_rng(0)
MATRICES = RANDOM.standard_normal((8, WIDTH, WIDTH), np.float32) / 16
LENGTHS = {"x": [(length, WIDTH) for length in range(2, 10)]}


def save_onnx(path, layer, form="raw_data", matrices=MATRICES):
    """`layer` is the text of the nodes that take {x} to {y} with the weights {w}."""
    names = ["x", *(f"h{index}" for index in range(1, len(matrices))), "y"]
    body = "\n".join(layer.format(x=names[i], y=names[i + 1], w=f"w{i}") for i in range(len(matrices)))
    ports = f"(float[length, {WIDTH}] x) => (float[length, {WIDTH}] y)"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> graph {ports} {{ {body} }}')
    for index, matrix in enumerate(matrices):
        tensor = numpy_helper.from_array(matrix, f"w{index}")
        if form == "float_data":
            tensor = helper.make_tensor(tensor.name, tensor.data_type, matrix.shape, matrix.ravel().tolist())
        if form == "node":
            model.graph.node.insert(0, helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            model.graph.initializer.append(tensor)
    onnx.save(model, path, save_as_external_data=form == "external")
    return path


def measured(function):
    """Its result, and in units of the weights what Python and NumPy hold after it, and at most."""
    tracemalloc.start()
    try:
        return function(), *(size_bytes / MATRICES.nbytes for size_bytes in tracemalloc.get_traced_memory())
    finally:
        tracemalloc.stop()


def assert_multiplies_by(model, matrices):
    for entry in model.contents.entries:
        x = RANDOM.standard_normal(entry.graph.inputs[0].value.shape, np.float32)
        expected = np.linalg.multi_dot([x, *matrices])
        (actual,) = reference.run(entry.graph, {"x": x}).values()
        np.testing.assert_allclose(actual, expected, atol=1e-4 * abs(expected).max())


PLAIN = "{y} = MatMul({x}, {w})"


@pytest.mark.parametrize("form", ["raw_data", "float_data", "node", "external"])
def test_entries_read_their_weights_once(tmp_path, form):
    source = open_source(path := save_onnx(tmp_path / "model.onnx", PLAIN, form))
    assert len(source.files) == 1 + (form == "external")
    assert read_model(path).ByteSize() < 4096  # protobuf's own memory is not traced
    model, _, peak = measured(lambda: convert(path, shapes=LENGTHS))
    assert peak < 1.2
    assert_multiplies_by(model, MATRICES)


@pytest.mark.parametrize(
    ("layer", "matrices"),
    [
        ("{y} = Gemm<transB = 1, alpha = 0.5>({x}, {w})", MATRICES.transpose(0, 2, 1) / 2),
        ("{w}n = Neg({w})\n{w}t = Transpose({w}n)\n{y} = MatMul({x}, {w}t)", -MATRICES.transpose(0, 2, 1)),
    ],
    ids=["scaled", "folded"],
)
def test_entries_share_what_is_computed_from_weights_and_keep_no_original(tmp_path, layer, matrices):
    open_source(path := save_onnx(tmp_path / "model.onnx", layer))
    model, held, _ = measured(lambda: convert(path, shapes=LENGTHS))
    assert held < 1.2
    assert_multiplies_by(model, matrices)


@pytest.mark.parametrize("stored", ["float32", "float16"])
def test_tflite_entries_hold_one_copy_in_the_type_that_they_compute_in(tmp_path, stored):
    x, operators = replace(tflite.floats(2, WIDTH), name="x", fields={"shapeSignature": [-1, WIDTH]}), []
    for matrix in MATRICES.astype(stored):
        weights = tflite.constant(matrix)
        if stored == "float16":
            operators.append(tflite.operator("DEQUANTIZE", weights, out="float32"))
            (weights,) = operators[-1].outputs
        operators.append(tflite.operator("FULLY_CONNECTED", x, weights, None, keepNumDims=False))
        (x,) = operators[-1].outputs
    open_source(path := tflite.save(tmp_path, tflite.Subgraph(operators)))
    model, held, _ = measured(lambda: convert(path, shapes=LENGTHS))
    assert held < 1.2
    assert_multiplies_by(model, MATRICES.astype(stored).astype(np.float32).transpose(0, 2, 1))


def test_a_model_keeps_its_weights_when_its_source_is_overwritten(tmp_path):
    model = convert(save_onnx(tmp_path / "model.onnx", PLAIN), shapes=LENGTHS)
    other = convert(save_onnx(tmp_path / "model.onnx", PLAIN, matrices=-MATRICES[::-1]), shapes=LENGTHS)
    assert_multiplies_by(model, MATRICES)
    assert_multiplies_by(other, -MATRICES[::-1])


def test_too_many_shapes_are_refused_before_any_is_converted(tmp_path):
    path = save_onnx(tmp_path / "model.onnx", "{y} = NonZero({x})", matrices=MATRICES[:1])
    with pytest.raises(UsageError, match=f"make {MAX_ENTRIES + 1} entries, and the limit is {MAX_ENTRIES}"):
        convert(path, shapes={"x": [(length + 1, WIDTH) for length in range(MAX_ENTRIES + 1)]})


def test_too_many_signatures_are_refused_unless_one_is_picked(tmp_path):
    signatures = [(f"key{index}", 0, ["x"], ["y"]) for index in range(MAX_ENTRIES + 1)]
    path = tflite.save(tmp_path, tflite.Subgraph([tflite.operator("NEG", tflite.floats(2))]), signatures=signatures)
    with pytest.raises(UnsupportedModelError, match=f"the limit is {MAX_ENTRIES} entries"):
        convert(path)
    assert convert(path, entry="key7").entries == ("key7",)
