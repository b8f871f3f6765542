"""Builds small graphs, and checks a pass against the interpreter."""

from collections import Counter

import numpy as np

from edgekit import passes, reference
from edgekit.ir import Builder
from edgekit.ir import operators as op
from edgekit.testing import RandomSource, assert_close


class Net(Builder):
    """Folds nothing by itself, and gives each node a source of its own."""

    def __init__(self, seed=0):
        super().__init__()
        self.random = RandomSource(seed)
        self.feed = {}

    def apply_all(self, operator, *inputs):
        with self.source(f"{operator.name}{len(self.nodes)}"):
            return super().apply_all(operator, *inputs)

    def given(self, data):
        name = f"x{len(self.feed)}"
        self.feed[name] = np.asarray(data)
        return self.input(name, self.feed[name].dtype, self.feed[name].shape)

    def x(self, *shape):
        return self.given(self.random.fill(shape, np.float32, -3, 3))

    def weights(self, *shape):
        return self.constant(self.random.fill(shape, np.float32, -1, 1))

    def quantized_weights(self, shape, parameter_shape=(), zero_point=3):
        scale = self.constant(self.random.fill(parameter_shape, np.float32, 0.01, 0.02))
        zero_point = self.constant(np.full(parameter_shape, zero_point, np.int8))
        return self.apply(op.Dequantize(), self.constant(self.random.fill(shape, np.int8)), scale, zero_point)

    def conv(self, x, channels, size=3):
        axes = x.rank - 2
        operator = op.Conv((1,) * axes, (1,) * axes, (size // 2,) * axes, (size // 2,) * axes)
        return self.apply(operator, x, self.weights(channels, x.shape[1], *[size] * axes))

    def conv_channels_last(self, x, channels, size=3):
        y = self.transpose(self.conv(self.transpose(x, (0, 3, 1, 2)), channels, size), (0, 2, 3, 1))
        return self.add(y, self.weights(channels))

    def check(self, apply, *outputs):
        """The graph after the pass, once it has proved to be well formed and to give the same results."""
        before = self.finish({f"y{index}": value for index, value in enumerate(outputs)})
        after = apply(before)
        assert_well_formed(after)
        expected, actual = reference.run(before, self.feed), reference.run(after, self.feed)
        for name, wanted in expected.items():
            assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape)
            if wanted.size:
                peak = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0)
                assert_close(actual[name], wanted, 0, 2e-5 * peak * (wanted.dtype.kind == "f"), equal_nan=True)
        return after

    def optimized(self, *outputs):
        return kinds(self.check(passes.optimize, *outputs))


def assert_well_formed(graph):
    defined = set(graph.arguments)
    for node in graph.nodes:
        assert all(value.data is not None or value in defined for value in node.inputs)
        types = node.operator.infer(node.inputs)
        assert types == [(value.dtype, value.shape) for value in node.outputs]
        assert node.sources
        defined.update(node.outputs)


def kinds(graph):
    """The nodes in order, as words."""
    return " ".join(getattr(node.operator, "kind", node.operator.name) for node in graph.nodes)


def counts(graph):
    return Counter(kinds(graph).split())
