"""Small graphs for the compiler's tests."""

import numpy as np

from edgekit.compiler import CompileOptions, compile_graph, generic_description
from edgekit.ir import Builder
from edgekit.ir import operators as op
from edgekit.reference import evaluate


class Network(Builder):
    def __init__(self):
        super().__init__(evaluate)
        self.random = np.random.default_rng(0)

    def weights(self, *shape):
        return self.constant(self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:])))

    def conv(self, x, channels, window=1, stride=1, groups=1):
        pads = (window // 2,) * 2
        weights = self.weights(channels, x.shape[1] // groups, window, window)
        y = self.apply(op.Conv((stride,) * 2, (1, 1), pads, pads, groups), x, weights)
        return self.add(y, self.weights(channels, 1, 1))

    def block(self, x):
        """MobileNetV2's."""
        wide = 4 * x.shape[1]
        y = self.clip(self.conv(self.clip(self.conv(x, wide), 0, 6), wide, 3, groups=wide), 0, 6)
        return self.add(self.conv(y, x.shape[1]), x)


def classifier(shape=(1, 3, 32, 32), blocks=2):
    g = Network()
    x = g.maximum(g.conv(g.input("x", "float32", shape), 16, 3, stride=2), 0)
    for _ in range(blocks):
        x = g.block(x)
    pooled = g.reduce("mean", x, (2, 3), keep_axes=False)
    return g.finish({"y": g.apply(op.Softmax(1), g.matmul(pooled, g.weights(16, 10)))})


def plan_of(graph, target="cpu", precision="fp32", **options):
    return compile_graph(graph, generic_description(target), CompileOptions(target, precision, **options))


def inputs_for(graph):
    random = np.random.default_rng(1)
    return {port.name: random.standard_normal(port.value.shape).astype(port.dtype) for port in graph.inputs}
