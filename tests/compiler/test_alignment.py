"""Vectors at addresses that are aligned only to their elements. A fault here ends the runner."""

import numpy as np
import pytest

from edgekit.compiler import CompileOptions, compile_graph
from edgekit.deployment import Loaded
from edgekit.devices import open_device
from edgekit.ir import Builder
from edgekit.ir import operators as op
from edgekit.modelfile import Entry


@pytest.mark.parametrize("anchors", [2100, 2101])
def test_the_softmax_of_a_detectors_head_runs_in_half(anchors):
    g = Builder()
    shares = g.apply(op.Softmax(1), g.unary("abs", g.input("x", "float32", (1, 16, 4, anchors))))
    graph = g.finish({"y": g.reduce("maximum", shares, [2])})
    x = np.random.default_rng(0).normal(size=(1, 16, 4, anchors)).astype(np.float32)
    with open_device("native") as device:
        plan = compile_graph(graph, device.description, CompileOptions("cpu", "fp16"))
        with Loaded(Entry("", graph), plan, device) as loaded:
            actual = loaded.predict({"x": x})["y"]
    powers = np.exp(np.abs(x))
    np.testing.assert_allclose(actual, (powers / powers.sum(1, keepdims=True)).max(2, keepdims=True), rtol=5e-3)
