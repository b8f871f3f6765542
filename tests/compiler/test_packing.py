"""A plan holds each weight once and plain, and a model's plans share it, on the host and on the device."""

from dataclasses import replace

import numpy as np
import pytest

from edgekit.compiler import TARGETS, CompileOptions, compile_graph
from edgekit.ir import operators as op
from tests.compiler.networks import Network, classifier, plan_of


def product(rows, weights):
    g = Network()
    x = g.input("x", "float32", (rows, len(weights)))
    return g.finish({"y": g.matmul(x, g.constant(weights))})


def matrix(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def packed(plan):
    return [index for index, memory in enumerate(plan.memories) if memory.packing]


def source_of(plan):
    (index,) = packed(plan)
    return np.frombuffer(plan.memories[index].packing.source, np.uint8)


def variants(graph, target, precision="fp32"):
    """A plan for every schedule of every layer."""
    for layer in plan_of(graph, target, precision).layers:
        for schedule in layer.alternatives:
            if not schedule.local_size and not schedule.storage:
                yield plan_of(graph, target, precision, tuning={layer.task: schedule})


@pytest.mark.parametrize(("precision", "dtype"), [("fp32", np.float32), ("fp16", np.float16)])
def test_every_target_and_schedule_holds_the_weight_as_it_is(precision, dtype):
    g = Network()
    weights = g.weights(11, 9, 3, 3)
    x = g.input("x", "float32", (1, 9, 20, 20))
    y = g.apply(op.Conv((1, 1), (1, 1), (1, 1), (1, 1)), x, weights)
    graph = g.finish({"y": g.apply(op.ConvTranspose((2, 2), (1, 1), (0, 0), (0, 0)), y, weights)})
    plans = [plan for target in ("cpu", "adreno", "mali") for plan in variants(graph, target, precision)]
    assert {"winograd2", "winograd4", "tiled"} <= {
        each.schedule.variant for plan in plans for each in plan.layers if each.schedule
    }
    sources = {bytes(plan.memories[index].packing.source) for plan in plans for index in packed(plan)}
    assert sources == {weights.data.astype(dtype).tobytes()}


@pytest.mark.parametrize("target", TARGETS)
def test_every_length_and_tile_shares_one_packed_weight(target):
    weights = matrix(48, 100)
    plans = [plan_of(product(rows, weights), target) for rows in (1, 2, 7, 16, 64, 500)]
    plans += variants(product(16, weights), target)
    assert len({plan.layers[0].schedule.tile[1] for plan in plans}) > 1
    assert len({plan.memory_keys[index] for plan in plans for index in packed(plan)}) == 1


def test_one_kernel_packs_a_network():
    plan = plan_of(classifier(), "mali")
    assert len(packed(plan)) == 8
    assert len({plan.memories[index].packing.kernel for index in packed(plan)}) == 1


@pytest.mark.parametrize("transposed", [False, True])
def test_a_float_weight_is_not_copied(transposed):
    weights = matrix(40, 30)
    assert np.shares_memory(source_of(plan_of(product(3, weights.T if transposed else weights))), weights)


def test_a_weight_that_must_be_converted_or_gathered_is_copied_once_for_all_plans():
    for precision, part in (("fp16", np.s_[:]), ("fp32", np.s_[:, ::2])):
        first, second = (source_of(plan_of(product(rows, matrix(40, 30)[part]), "cpu", precision)) for rows in (3, 9))
        assert np.shares_memory(first, second)


def test_a_weight_that_changed_in_place_is_converted_again():
    weights = matrix(40, 30)
    before = plan_of(product(3, weights), "cpu", "fp16")
    weights[0, 0] = 7
    after = plan_of(product(3, weights), "cpu", "fp16")
    assert [source_of(each).view(np.float16)[0] == 7 for each in (before, after)] == [False, True]


@pytest.mark.parametrize(("target", "precision"), [("cpu", "fp32"), ("cpu", "fp16"), ("adreno", "fp16")])
def test_the_device_packs_panels_bit_for_bit(local_device, target, precision):
    weights = matrix(21, 5).T.copy()
    weights[0, :4] = -0.0, np.inf, 1e-7, 1 + 2**-11
    description = replace(local_device.description, native_float_width=8)
    plan = compile_graph(product(3, weights), description, CompileOptions(target, precision))
    with local_device.load(plan) as session:
        actual = bytes(session.read(*packed(plan)))
    columns, dtype = 16 if target == "cpu" else 4, np.float16 if precision == "fp16" else np.float32
    padded = np.pad(weights.astype(dtype), [(0, 0), (0, -21 % columns)])
    assert actual == padded.reshape(5, -1, columns).transpose(1, 0, 2).tobytes()
