"""Published models against LiteRT, in the interpreter."""

import numpy as np
import pytest

from edgekit import passes, reference
from edgekit.frontends import tflite
from edgekit.ir import operators as op
from edgekit.oracles.tflite import LiteRtOracle
from tests.frontends.tflite.models import assert_same, floats, import_for, quantized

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
def test_every_quantized_layer_is_within_one_step_of_the_reference_kernels(fetch_model, name):
    path = fetch_model(f"{name}.tflite")
    graph, feed = import_with_feed(path)
    traced = LiteRtOracle(path).trace(feed, list(graph.tensors))
    known = {graph.tensors[name]: array for name, array in traced.items()}
    known |= {port.value: feed[port.name] for port in graph.inputs}
    for layer, value in graph.tensors.items():
        nodes = [node for node in graph.nodes if node.sources == (layer,)]
        others = {each: array for each, array in known.items() if each is not value}
        assert_same({layer: reference.run_nodes(nodes, others)[value]}, {layer: traced[layer]}, steps=1)


@pytest.mark.parametrize("name", ["hand_landmark_lite", "selfie_segmentation", *QUANTIZED])
def test_only_the_input_of_an_ordinary_cnn_is_transposed(fetch_model, name):
    graph = passes.optimize(import_with_feed(fetch_model(f"{name}.tflite"))[0])
    kinds = [type(node.operator) for node in graph.nodes]
    assert op.Transpose not in kinds[kinds.index(op.Conv) :]
