"""The kernels' own transcendental functions, against Python's in double precision."""

import math

import numpy as np
import pytest

from edgekit.compiler import CompileOptions, compile_graph
from edgekit.deployment import Loaded
from edgekit.ir import Builder
from edgekit.modelfile import Entry

EXACT = {
    "exp": np.exp,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
}


@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_functions_keep_their_digits_over_the_whole_range(local_device, target):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 2000), np.linspace(0, 100, 18000)])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    g = Builder()
    value = g.input("x", "float32", x.shape)
    outputs = {kind: g.unary(kind, value) for kind in EXACT}
    graph = g.finish(outputs | {"half": g.cast(g.cast(value, "float16"), "float32")})
    plan = compile_graph(graph, local_device.description, CompileOptions(target))
    with Loaded(Entry("", graph), plan, local_device) as loaded:
        actual = loaded.predict({"x": x})
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(actual["half"], x.astype(np.float16))
        for kind, function in EXACT.items():
            # Far in GELU's tail, rounding x * x is all of the error, and the value is next to nothing.
            rtol, atol = (2e-6, 1e-9) if kind == "gelu" else (1e-6, 1e-37)
            expected = function(x.astype(np.float64)).astype(np.float32)
            np.testing.assert_allclose(actual[kind], expected, rtol=rtol, atol=atol, err_msg=kind)
