"""A converter that trips is edgekit's fault, unless the source's own runtime refuses the model too."""

import onnx
import pytest

from edgekit.conversion import Source, convert
from edgekit.errors import ConverterError, ModelError, UnsupportedModelError
from edgekit.frontends.onnx.table import CONVERTERS as ONNX
from edgekit.frontends.paddle.table import CONVERTERS as PADDLE
from edgekit.frontends.registry import Converter
from edgekit.frontends.tflite.table import CONVERTERS as TFLITE
from edgekit.ir import Value
from tests.frontends.onnx.harness import normal, text_case
from tests.frontends.tflite import models as tflite

OURS = r"edgekit's converter failed with {}(?s:.*)This is a fault in edgekit, not in the model\. Report it"


def plant(monkeypatch, table, operator, kind=KeyError):
    def faulty(graph, x: Value):
        raise kind("planted")

    monkeypatch.setitem(table, operator, Converter(faulty))


def onnx_file(folder, body, functions=""):
    onnx.save(text_case(f"g (float[3] x) => (float[3] y) {{ {body} }} {functions}").model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("kind", [KeyError, AssertionError])
def test_a_bug_in_an_onnx_converter_is_edgekits(tmp_path, monkeypatch, kind):
    plant(monkeypatch, ONNX, "Relu", kind)
    with pytest.raises(ConverterError, match="Relu  'gate'  " + OURS.format(kind.__name__)) as caught:
        convert(onnx_file(tmp_path, '["gate"] y = Relu(x)'))
    assert isinstance(caught.value.__cause__, kind)
    assert caught.value.exit_status == 70


def test_a_bug_inside_a_function_is_edgekits(tmp_path, monkeypatch):
    plant(monkeypatch, ONNX, "Relu")
    function = '<domain: "own", opset_import: ["": 18]> F (a) => (b) { b = Relu(a) }'
    with pytest.raises(ConverterError, match="inside it, Relu 'b'") as caught:
        convert(onnx_file(tmp_path, "y = own.F(x)", function))
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_bug_in_a_tflite_converter_is_edgekits(tmp_path, monkeypatch):
    plant(monkeypatch, TFLITE, "NEG", IndexError)
    with pytest.raises(ConverterError, match=OURS.format("IndexError")):
        convert(tflite.save(tmp_path, tflite.Subgraph([tflite.operator("NEG", tflite.floats(3))])))


def test_a_bug_in_a_paddle_converter_is_edgekits(tmp_path, monkeypatch):
    programs = pytest.importorskip("tests.frontends.paddle.programs")
    (path, _), _ = programs.write_case(programs.case("relu", X=normal(3)), tmp_path)
    plant(monkeypatch, PADDLE, "relu", ValueError)
    with pytest.raises(ConverterError, match=OURS.format("ValueError")):
        convert(path)
    monkeypatch.setattr(Source, "has_runtime", False)
    with pytest.raises(ConverterError, match=r"unless the file is damaged, which pip install 'edgekit\[paddle\]'"):
        convert(path)


def test_an_onnx_node_that_the_runtime_refuses_too_is_the_models_fault(tmp_path):
    with pytest.raises(ModelError, match=r"model\.onnx is damaged or not valid .* Mismatched attribute type"):
        convert(onnx_file(tmp_path, 'y = Softmax<axis = "last">(x)'))


def test_a_tflite_node_that_the_runtime_refuses_too_is_the_models_fault(tmp_path, monkeypatch):
    plant(monkeypatch, TFLITE, "LOGICAL_NOT")
    with pytest.raises(ModelError, match=r"model\.tflite is damaged or not valid .* LiteRT cannot run"):
        convert(tflite.save(tmp_path, tflite.Subgraph([tflite.operator("LOGICAL_NOT", tflite.floats(3))])))


def test_a_sound_file_that_is_too_new_for_the_runtime_is_not_blamed(tmp_path, monkeypatch):
    plant(monkeypatch, ONNX, "Relu")
    model = onnx.load(path := onnx_file(tmp_path, "y = Relu(x)"))
    model.ir_version = 99
    onnx.save(model, path)
    with pytest.raises(ConverterError):
        convert(path)


def test_a_bug_does_not_hide_a_refusal(tmp_path, monkeypatch):
    plant(monkeypatch, ONNX, "Relu")
    with pytest.raises(UnsupportedModelError, match=r"(?s)edgekit's converter failed.*this operator is not supported"):
        convert(onnx_file(tmp_path, "a = Relu(x) y = Det(a)"))
