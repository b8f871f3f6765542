"""On a GPU target no work-item loops for long, whatever the sizes. The kernels count their own trips as they run."""

import re
from dataclasses import replace

import numpy as np
import pytest

from edgekit import reference
from edgekit.compiler import TARGETS, CompileOptions, compile_graph
from edgekit.conformance import cases  # noqa: F401
from edgekit.conformance.case import CASES
from edgekit.conformance.guards import with_packings_as_dispatches
from edgekit.ir import operators as op
from edgekit.plan import Memory
from tests.compiler.networks import Network, plan_of

MOST_TRIPS = 100_000
GPUS = [name for name, target in TARGETS.items() if not target.serial]
COUNTER = r"""\1, volatile __global int *most_trips) {
\2int trips = 0;
#define TICK (++trips > *most_trips ? atomic_max(most_trips, trips) : 0)
#define for(...) for (__VA_ARGS__, TICK)
#define while(...) while (TICK, __VA_ARGS__)
"""


def counting(plan):
    """The plan with one more memory, which gets the most trips that a work-item made through all of its loops."""

    def instrument(text):
        text, found = re.subn(r"(__kernel .*?)\) \{\n( *#pragma [^\n]*\n|)", COUNTER, text, flags=re.DOTALL)
        assert found == 1
        return f"{text}#undef for\n#undef while\n"

    watched = with_packings_as_dispatches(plan)
    packings = watched.dispatches[len(plan.dispatches) :]
    unused = [Memory("scratch", 16) if each.packing else each for each in watched.memories]
    plan = replace(plan, memories=tuple(unused), dispatches=packings + plan.dispatches)
    programs = [replace(each, kernels=tuple((n, instrument(t)) for n, t in each.kernels)) for each in plan.programs]
    dispatches = [replace(each, arguments=(*each.arguments, len(plan.memories))) for each in plan.dispatches]
    memories = (*plan.memories, Memory("scratch", 16))
    return replace(plan, programs=tuple(programs), dispatches=tuple(dispatches), memories=memories)


class Work(Network):
    def __init__(self):
        super().__init__()
        self.data = {}

    def given(self, array, dtype="float32"):
        name = f"x{len(self.data)}"
        self.data[name] = np.asarray(array, dtype)
        return self.input(name, dtype, self.data[name].shape)

    def normal(self, *shape):
        return self.given(self.random.standard_normal(shape))

    def whole(self, *shape, dtype="float32"):
        """With many ties, and with sums that are exact in any order."""
        return self.given(self.random.integers(-3, 4, shape), dtype)

    def suppression(self, classes, per_class, side, score):
        corners = self.random.uniform(0, 640, (1, 8400, 2))
        boxes = np.concatenate([corners, corners + self.random.uniform(0, side, corners.shape)], axis=-1)
        scores = self.given(self.random.integers(1, 1000, (1, classes, 8400)) / 1000)
        return self.apply_all(op.NonMaxSuppression(per_class, 0.45, score), self.given(boxes), scores)

    def pool(self, kind):
        operator = op.Pool((9, 9), (1, 1), (2, 0), (0, 3), kind, (330, 320), (0, 0))
        return self.apply(operator, self.whole(1, 2, 340, 330))

    def resample(self):
        tables = [
            self.constant(each)
            for each in (np.arange(800, dtype=np.int32).reshape(2, 400) // 2, np.ones((2, 400), np.float32))
        ]
        return self.apply(op.Resample((2, 3)), self.whole(1, 2, 400, 400), *tables, *tables)

    def roi_align(self, kind):
        regions, pictures = self.given([[0, 0, 400, 400], [-900, -900, 5e3, 5e3]]), self.given([0, 0], "int32")
        return self.apply(op.RoiAlign(kind, 1, 1, 0, 1.0, True), self.normal(1, 3, 400, 400), regions, pictures)

    def wide_conv(self, channels, window, pad):
        weights = self.constant(self.random.integers(-2, 3, (3, channels, window)), np.float32)
        return self.add(
            self.apply(op.Conv((1,), (1,), (pad,), (pad,), 1), self.whole(1, channels, window + 2), weights), 1
        )

    def product_with_a_zero(self):
        return self.apply(op.Cumulative("product", 0), self.given(np.concatenate([[-1, 0], np.full(200_000, 2)])))


WORK = {
    "suppression where nearly all survive": lambda g: g.suppression(1, 8400, 8, 0.0),
    "suppression in 80 classes": lambda g: g.suppression(80, 20, 200, 0.7),
    "argmax": lambda g: g.apply(op.ArgReduce(1), g.normal(1, 151_936)),
    "last argmin": lambda g: g.apply(op.ArgReduce(0, False, True), g.whole(151_936, 3, dtype="int8")),
    "top k": lambda g: g.apply_all(op.TopK(1, 50, True), g.normal(1, 151_936)),
    "sum": lambda g: g.reduce("sum", g.whole(16_000_001, dtype="int8"), [0]),
    "mean of columns": lambda g: g.reduce("mean", g.normal(1_000_000, 5), [0]),
    "softmax": lambda g: g.apply(op.Softmax(0), g.normal(4_000_001)),
    "log-softmax of columns": lambda g: g.apply(op.Softmax(0, True), g.normal(2_200_000, 2)),
    "normalisation": lambda g: g.apply(op.Normalize((2, 3), 1e-5), g.add(g.normal(1, 2, 1500, 1501), 3)),
    "cumulative sum": lambda g: g.apply(op.Cumulative("sum", 1, True, True), g.whole(2, 1_000_003)),
    "cumulative product": lambda g: g.product_with_a_zero(),
    "average pool": lambda g: g.pool("average"),
    "argmax pool": lambda g: g.pool("argmax"),
    "resize": lambda g: g.resample(),
    "average roi align": lambda g: g.roi_align("average"),
    "max roi align": lambda g: g.roi_align("max"),
    "dot product": lambda g: g.matmul(g.whole(1, 2_000_003), g.whole(2_000_003, 1)),
    "long filter": lambda g: g.wide_conv(2, 120_001, 3),
    "many channels": lambda g: g.wide_conv(140_001, 2, 1),
    "attention": lambda g: g.apply(op.Attention(0.125), g.normal(9, 64), g.normal(8200, 64), g.normal(8200, 64)),
}


def most_trips(device, name, target):
    """Also checks the results against the interpreter's."""
    g = Work()
    built = WORK[name](g)
    graph = g.finish({f"y{n}": y for n, y in enumerate(built if isinstance(built, tuple) else [built])})
    plan = counting(compile_graph(graph, device.description, CompileOptions(target)))
    counter = len(plan.memories) - 1
    writes = {each.memory: g.data[each.name].tobytes() for each in plan.inputs} | {counter: bytes(4)}
    reads = [(each.memory, port.value.size_bytes) for each, port in zip(plan.outputs, graph.outputs, strict=True)]
    with device.load(plan) as session:
        *results, trips = session.predict(writes, [*reads, (counter, 4)])
    for held, expected in zip(results, reference.run(graph, g.data).values(), strict=True):
        actual = np.frombuffer(held, expected.dtype).reshape(expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-12 if name == "softmax" else 2e-6)
        else:
            np.testing.assert_array_equal(actual, expected)
    return int.from_bytes(trips, "little")


@pytest.mark.parametrize(("name", "target"), [(name, GPUS[n % len(GPUS)]) for n, name in enumerate(WORK)])
def test_large_work_is_right_and_no_work_item_takes_long(local_device, name, target):
    trips = most_trips(local_device, name, target)
    print(f"{name} on {target}: {trips} trips")
    assert 0 < trips <= MOST_TRIPS


def test_the_count_sees_a_long_loop(local_device):
    assert most_trips(local_device, "argmax", "cpu") >= 151_935


def test_a_tuner_cannot_give_a_long_line_to_one_work_item():
    g = Network()
    (layer,) = plan_of(g.finish({"y": g.apply(op.Softmax(0), g.input("x", "float32", (151_936,)))}), "mali").layers
    assert {each.variant for each in layer.alternatives} == {"team"}


def test_no_loop_steps_by_the_size_of_its_group():
    """In the kernels whose items cooperate, every step of a loop is a number."""
    graphs = [case.draw(0)[0] for case in CASES if re.match("linear.dense_layer|reduction.*(softmax|norm)", case.name)]
    texts = [text for graph in graphs for each in plan_of(graph, "mali").programs for _, text in each.kernels]
    steps = [step for text in texts if "get_local_size" in text for step in re.findall(r"for \(.*\+= ([^)]*)\)", text)]
    assert steps
    assert all(map(str.isdigit, steps))
