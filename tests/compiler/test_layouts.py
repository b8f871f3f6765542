"""Random graphs of what decides layouts: views, joins, windows and odd channel counts, feeding one another.

EDGEKIT_TEST_SEEDS=FIRST:STOP runs more of them.
"""

import os
from contextlib import suppress

import numpy as np
import pytest

from edgekit import reference
from edgekit.compiler import CompileOptions, compile_graph
from edgekit.deployment import Loaded
from edgekit.errors import ModelError
from edgekit.ir import operators as op
from edgekit.modelfile import Entry
from edgekit.passes.dead_code import remove_dead_code
from tests.compiler.networks import Network, inputs_for

SEEDS = range(*map(int, os.environ.get("EDGEKIT_TEST_SEEDS", "0:3").split(":")))
TARGETS = ("adreno", "cpu", "desktop", "adreno", "mali")


class Grower(Network):
    """Each step takes a tensor of four axes and gives one."""

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def pair(self, *choices):
        return self.pick(*choices), self.pick(*choices)

    def convolve(self, x, _):
        groups = self.pick(1, 1, *(size for size in (2, x.shape[1]) if x.shape[1] % size == 0))
        outputs, window = self.pick(1, 1, 3, 4, 8, 9), self.pick((1, 1), (3, 3), (2, 2), self.pair(1, 2, 3))
        spacing = self.pick((1, 1), (2, 2), self.pair(1, 2, 3)), self.pick((1, 1), (1, 1), self.pair(1, 2))
        pads = self.pick(((0, 0), (0, 0)), (self.pair(0, 1, 2), self.pair(0, 1)))
        if self.random.random() < 0.25:
            return self.apply(op.ConvTranspose(*spacing, *pads, groups), x, self.weights(x.shape[1], outputs, *window))
        return self.apply(
            op.Conv(*spacing, *pads, groups), x, self.weights(outputs * groups, x.shape[1] // groups, *window)
        )

    def join(self, x, earlier):
        axis = self.pick(1, 1, 1, 0, 2, 3)
        fitting = [y for y in earlier if np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))]
        return self.concat(
            [self.pick(*fitting), x, self.conv(x, self.pick(x.shape[1], 8) if axis == 1 else x.shape[1])], axis
        )

    def combine(self, x, earlier):
        fitting = [y for y in earlier if all(size in (1, own) for size, own in zip(y.shape, x.shape, strict=True))]
        return self.unary("tanh", self.add(x, self.pick(*fitting)))

    def cut(self, x, _):
        return self.slice(
            x, {self.pick(1, 1, 2, 3): self.pick(slice(4), slice(-4, None), slice(1, None, 2), slice(None, None, -1))}
        )

    def permute(self, x, _):
        return self.transpose(x, self.pick((0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2), (1, 0, 2, 3)))

    def regroup(self, x, _):
        n, c, h, w = x.shape
        return self.reshape(
            x, self.pick((n, c, h * w, 1), (n, c * h, 1, w), (1, n * c, h, w), (n, c, w, h), (n, 1, 1, c * h * w))
        )

    def surround(self, x, _):
        return self.pad(x, (0, self.pick(0, 1, 4, 8), 1, 0), (0, self.pick(0, 3), 0, 2), 0.5)

    def pool(self, x, _):
        return self.apply(
            op.Pool(self.pair(1, 2), (1, 1), (1, 0), (0, 1), self.pick("max", "average"), (2, 2), (0, 0)), x
        )

    def look_along(self, x, _):
        axes = self.pick((1,), (3,), (2, 3), (1, 2, 3), (0, 2))
        return self.apply(self.pick(op.Reduce("mean", axes), op.Softmax(axes[0]), op.Normalize(axes, 1.0)), x)

    def take(self, x, _):
        axis = self.pick(0, 1, 2, 3)
        return self.gather(x, self.random.integers(-x.shape[axis], x.shape[axis], 4), axis)

    def multiply_matrices(self, x, _):
        return self.matmul(
            x, self.pick(self.weights(x.shape[3], 5), self.transpose(self.unary("tanh", x), (0, 1, 3, 2)))
        )

    def requantize(self, x, _):
        """Of zeros and ones, so that no rounding is in doubt."""
        parameters = self.constant(0.25), self.constant(3, "int8")
        steps = self.apply(op.Quantize(), self.cast(self.less(x, 0.1237), "float32"), *parameters)
        return self.apply(op.Dequantize(), steps, *parameters)


def random_graph(seed):
    g = Grower()
    g.random = np.random.default_rng(seed)
    values = [g.input("x", "float32", (g.pick(1, 2), g.pick(1, 3, 8), *g.pair(1, 4, 5)))]
    steps = [g.convolve] * 4 + [g.join, g.join, g.combine, g.cut, g.cut, g.permute, g.permute, g.regroup]
    steps += [g.surround, g.pool, g.look_along, g.take, g.multiply_matrices, g.requantize]
    while len(values) < 9:
        with suppress(ModelError):
            y = g.pick(*steps)(g.pick(values[-1], values[-1], *values[-2:]), values)
            values += [y] * (0 < y.size < 1500)
    return remove_dead_code(g.finish({"last": values[-1], "other": g.pick(*values)}))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_chain_of_layouts_gives_the_interpreters_result(local_device, seed):
    graph = random_graph(seed)
    plan = compile_graph(graph, local_device.description, CompileOptions(TARGETS[seed % len(TARGETS)]))
    with Loaded(Entry("", graph), plan, local_device) as loaded:
        for index, memory in enumerate(plan.memories):
            if memory.role == "scratch":
                loaded.session.write(index, b"\xff" * memory.size_bytes)
        actual = loaded.predict(inputs_for(graph))
    for name, expected in reference.run(graph, inputs_for(graph)).items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-4 * max(np.abs(expected).max(), 1))


@pytest.mark.parametrize("reader", ["product", "attention"])
def test_vectors_are_read_whole_across_the_rows_of_an_image(local_device, reader):
    g = Network()
    picture = g.conv(g.input("x", "float32", (8, 3, 2, 2)), 4)
    rows = g.reshape(g.transpose(picture, (0, 2, 3, 1)), (8, 16))
    y = g.matmul(rows, g.weights(16, 5)) if reader == "product" else g.apply(op.Attention(0.25), rows, rows, rows)
    graph = g.finish({"y": y})
    plan = compile_graph(graph, local_device.description, CompileOptions("adreno"))
    assert any(memory.image and memory.role == "scratch" for memory in plan.memories)
    with Loaded(Entry("", graph), plan, local_device) as loaded:
        actual = loaded.predict(inputs_for(graph))["y"]
    np.testing.assert_allclose(actual, reference.run(graph, inputs_for(graph))["y"], atol=1e-4)


def test_scattered_sums_are_not_rounded_to_half_at_every_update(local_device):
    g = Network()
    ones, places = g.input("ones", "float32", (3000,)), g.constant(np.zeros(3000), "int32")
    total = g.apply(op.Scatter(0, "add"), g.constant([0.0]), places, ones)
    graph = g.finish({"y": g.unary("negate", total)})
    plan = compile_graph(graph, local_device.description, CompileOptions(precision="fp16"))
    with Loaded(Entry("", graph), plan, local_device) as loaded:
        assert loaded.predict(np.ones(3000, np.float32))["y"] == -3000
