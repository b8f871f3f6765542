"""Whether the source's runtime fails on a file, which leaves no reference, or on an input, which is an error."""

import numpy as np
import onnx
import pytest

import edgekit
from edgekit.conversion import convert
from edgekit.errors import InputError
from edgekit.oracles.interface import NoReferenceError
from tests.frontends.tflite.models import Subgraph, constant, floats, given, operator, save


def oracle_of(path):
    model = convert(path)
    return model.source.oracle(model.entry())


def onnx_file(folder, text, ir_version=9):
    header = f'<ir_version: {ir_version}, opset_import: ["": 19]> graph '
    onnx.save(onnx.parser.parse_model(header + text), folder / "model.onnx")
    return folder / "model.onnx"


def with_misplaced_scales(folder):
    """Old converters gave a bias the channel axis of its weights, which LiteRT now refuses."""
    stray = constant(np.int32([1, 2]), scale=[0.1, 0.2], axis=3)
    x = floats(4, name="x")
    return save(folder, Subgraph([operator("NEG", stray), operator("NEG", x)]))


def test_a_file_that_litert_cannot_load_is_checked_against_the_interpreter(tmp_path):
    report = edgekit.verify(with_misplaced_scales(tmp_path), device="local")
    assert report.passed
    assert "interpreter" in str(report)
    assert "the import itself went unchecked: LiteRT cannot run the model: quantized_dimension" in str(report)


def test_a_file_that_onnx_runtime_cannot_load_has_no_reference(tmp_path):
    path = onnx_file(tmp_path, "(float[2] x) => (float[2] y) { y = Neg(x) }", ir_version=99)
    with pytest.raises(NoReferenceError, match="IR version"):
        oracle_of(path).run({"x": np.ones(2, np.float32)})


@pytest.mark.parametrize("offset", [0, 100], ids=["sound_on_zeros", "bad_on_zeros_too"])
@pytest.mark.parametrize("format", ["onnx", "tflite"])
def test_a_bad_index_is_the_inputs_fault(tmp_path, format, offset):
    if format == "onnx":
        header = f"(int32[1] i) => (float[1] y) <float[3] table = {{1, 2, 3}}, int32 offset = {{{offset}}}>"
        path = onnx_file(tmp_path, header + "{ at = Add(i, offset) y = Gather(table, at) }")
    else:
        shift = operator("ADD", given([0], name="i"), [offset])
        path = save(tmp_path, Subgraph([shift, operator("GATHER", [1.0, 2.0, 3.0], *shift.outputs, axis=0)]))
    with pytest.raises(InputError, match="does not take these inputs"):
        oracle_of(path).run({"i": np.int32([7])})


def test_an_input_that_is_refused_for_another_reason_is_found_by_trying_others(tmp_path):
    path = save(tmp_path, Subgraph([operator("FLOOR_DIV", [6], given([0], name="divisor"))]))
    oracle = oracle_of(path)
    with pytest.raises(InputError, match="Division by 0"):
        oracle.run({"divisor": np.int32([0])})
    assert oracle.run({"divisor": np.int32([2])})["t2"] == 3
