"""Published models, imported and run by the interpreter, against ONNX Runtime."""

import numpy as np
import pytest

from edgekit import reference
from edgekit.frontends.onnx import describe, import_graph
from edgekit.frontends.request import ImportRequest
from edgekit.oracles.onnx import OnnxOracle
from tests.frontends.onnx.harness import difference, normal

TOKENS = np.arange(2000, 2016).reshape(2, 8)


@pytest.mark.parametrize(
    ("name", "arrays", "constants"),
    [
        ("mobilenetv2.onnx", [normal(1, 3, 224, 224)], {}),
        ("minilm.onnx", [TOKENS, (TOKENS < 2013).astype(np.int64), 0 * TOKENS], {}),
        ("ppocr_rec.onnx", [normal(1, 3, 48, 96)], {}),
        ("silero_vad.onnx", [normal(1, 576), normal(2, 1, 128)], {"sr": np.array(16000)}),
    ],
)
def test_published_model_matches(fetch_model, name, arrays, constants):
    path = fetch_model(name)
    inputs = dict(
        zip((each.name for each in describe(path)[0].inputs if each.name not in constants), arrays, strict=True)
    )
    graph = import_graph(path, ImportRequest({key: array.shape for key, array in inputs.items()}, constants))
    assert difference(reference.run(graph, inputs), OnnxOracle(path).run(inputs | constants)) is None
