"""Published models against LiteRT, in the interpreter."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from edgekit import compiler, passes, reference
from edgekit.compiler.options import CompileOptions
from edgekit.conversion import convert
from edgekit.frontends import tflite
from edgekit.ir import operators as op
from edgekit.oracles import tflite_file
from edgekit.oracles.tflite import LiteRtOracle
from tests.frontends.tflite.models import IntegerKernels, assert_same, floats, import_for, pack, quantized

FLOAT = ["face_detection_short_range", "face_landmark", "hand_landmark_lite", "pose_detection", "selfie_segmentation"]
QUANTIZED = ["mobilenet_v2_1.0_224_quant", "kws_ref_model", "vww_96_int8", "pretrainedResnet_quant"]


def import_with_feed(path):
    (declared,) = tflite.describe(path)[0].inputs
    shape = [size or 1 for size in declared.shape]
    x = floats(*shape, low=0, high=1) if declared.dtype.kind == "f" else quantized(*shape, dtype=declared.dtype.name)
    return import_for(path, {declared.name: x.data}), {declared.name: x.data}


@pytest.mark.parametrize("name", [*FLOAT, "pretrainedResnet"])
def test_float_models_agree_with_litert(fetch_model, name):
    path = fetch_model(f"{name}.tflite")
    graph, feed = import_with_feed(path)
    actual = reference.run(graph, feed)
    for output, expected in LiteRtOracle(path).run(feed).items():
        np.testing.assert_allclose(actual[output], expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", QUANTIZED)
@pytest.mark.parametrize(("oracle_class", "share"), [(IntegerKernels, 0.5), (LiteRtOracle, 1e-3)])
def test_every_quantized_layer_is_within_one_step_of_litert(fetch_model, name, oracle_class, share):
    path = fetch_model(f"{name}.tflite")
    graph, feed = import_with_feed(path)
    traced = oracle_class(path).trace(feed, list(graph.tensors))
    known = {graph.tensors[name]: array for name, array in traced.items()}
    known |= {port.value: feed[port.name] for port in graph.inputs}
    for layer, value in graph.tensors.items():
        nodes = [node for node in graph.nodes if node.sources == (layer,)]
        others = {each: array for each, array in known.items() if each is not value}
        ours = reference.run_nodes(nodes, others)[value]
        assert_same({layer: ours}, {layer: traced[layer]}, steps=1)
        assert np.count_nonzero(ours != traced[layer]) <= share * ours.size + 1


@pytest.mark.parametrize("name", ["hand_landmark_lite", "selfie_segmentation", *QUANTIZED])
def test_only_the_input_of_an_ordinary_cnn_is_transposed(fetch_model, name):
    graph = passes.optimize(import_with_feed(fetch_model(f"{name}.tflite"))[0])
    kinds = [type(node.operator) for node in graph.nodes]
    assert op.Transpose not in kinds[kinds.index(op.Conv) :]


def test_the_uint8_mobilenet_sees_a_military_uniform(fetch_model):
    graph = convert(fetch_model("mobilenet_v2_1.0_224_quant.tflite")).entry().graph
    photo = np.asarray(Image.open(fetch_model("grace_hopper.bmp")).resize((224, 224)))
    (scores,) = reference.run(graph, {"input": photo[None]}).values()
    assert fetch_model("imagenet_labels.txt").read_text().splitlines()[scores.argmax()] == "military uniform"


def float_twin(path):
    """A uint8 model with float tensors, and with ReLU6 where its ranges did that work."""
    model = tflite_file.read_model(path)
    (subgraph,) = model.subgraphs
    for layer in subgraph.operators:
        output = subgraph.tensors[layer.outputs[0]].quantization
        if "CONV" in tflite_file.operator_name(model, layer) and output.zeroPoint[0] == 0:
            layer.builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.RELU6
    for tensor in filter(tflite_file.is_quantized, subgraph.tensors):
        buffer, parameters = model.buffers[tensor.buffer], tensor.quantization
        if buffer.data is not None:
            steps = buffer.data.view(tflite_file.TYPE_NAMES[tensor.type]) - parameters.zeroPoint
            buffer.data = (steps * parameters.scale).astype(np.float32).view(np.uint8)
        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    return pack(model)


@pytest.mark.parametrize("target", ["cpu", "adreno"])
def test_mobilenet_takes_as_many_dispatches_from_tflite_as_from_onnx(fetch_model, tmp_path, target):
    twin = tmp_path / "float.tflite"
    twin.write_bytes(float_twin(fetch_model("mobilenet_v2_1.0_224_quant.tflite")))
    description, options = compiler.generic_description(target), CompileOptions(target=target)
    from_tflite, from_onnx = (
        len(compiler.compile_graph(convert(path).entry().graph, description, options).dispatches)
        for path in (twin, fetch_model("mobilenetv2.onnx"))
    )
    assert abs(from_tflite - from_onnx) <= 3
