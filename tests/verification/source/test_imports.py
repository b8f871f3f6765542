from dataclasses import replace

import numpy as np
import pytest

from edgekit import passes
from edgekit.ir import Value
from edgekit.ir import operators as op
from edgekit.verification import generate_inputs, verify
from edgekit.verification.analysis import arguments
from edgekit.verification.source.imports import import_fault, traceable_names
from edgekit.verification.source.passes import pass_fault
from tests.verification.networks import RESIDUAL, RESIDUAL_WEIGHTS, network, normal


def altered(graph, source, operator, edit, position=1):
    """The graph with a constant changed in the first such operator that comes from this source node."""
    chosen = next(node for node in graph.nodes if source in node.sources and isinstance(node.operator, operator))
    inputs = list(chosen.inputs)
    inputs[position] = Value.constant(np.asarray(edit(inputs[position].data), inputs[position].dtype))
    return replace(graph, nodes=tuple(replace(x, inputs=tuple(inputs)) if x is chosen else x for x in graph.nodes))


def check_import(model, change=lambda graph: graph):
    entry = model.entry()
    oracle, inputs = model.source.oracle(entry), next(generate_inputs(entry.graph))
    raw = change(model.source.import_raw(entry))
    outputs, traced = oracle.run(inputs), oracle.trace(inputs, list(traceable_names(raw)))
    return import_fault(raw, oracle.name, arguments(raw, inputs, {}), traced, outputs)


def test_a_misread_node_is_named(residual):
    assert check_import(residual) is None
    fault = check_import(residual, lambda graph: altered(graph, "depthwise", op.Conv, lambda w: w * 1.002))
    assert (fault.kind, fault.nodes, fault.tensor) == ("import", ("depthwise",), "depthwise")


@pytest.fixture
def quantised(tmp_path):
    text = """(float[32,32] x) => (float[32,32] y) {
        q = QuantizeLinear(x, step, zero) product = QLinearMatMul(q, step, zero, w, small, zero, step, zero)
        y = DequantizeLinear(product, step, zero)
    }"""
    return network(tmp_path, text, step=0.02, small=0.004, zero=np.int8(0), w=normal(32, 32, scale=40).astype(np.int8))


@pytest.mark.parametrize(("position", "edit"), [(1, lambda scale: scale * 1.05), (2, lambda zero: zero + 1)])
def test_a_quantised_layer_must_be_within_one_step_and_unbiased(quantised, position, edit):
    assert check_import(quantised) is None
    assert check_import(quantised, lambda graph: altered(graph, "product", op.Quantize, edit, position)).nodes == (
        "product",
    )


@pytest.mark.parametrize(("factor", "is_fault"), [(1.002, False), (1.05, True)])
def test_a_node_that_quantises_at_every_step_may_differ_by_a_rounding_flip_only(tmp_path, factor, is_fault):
    text = """(float[6,1,8] x) => (float[6,1,1,8] y) {
        y = com.microsoft.DynamicQuantizeLSTM<hidden_size=8>(x, w, w, "", "", "", "", "", step, zero, step, zero)
    }"""
    weights = normal(1, 8, 32, scale=40).astype(np.int8)
    model = network(tmp_path, text, w=weights, step=np.float32([0.01]), zero=np.int8([0]))
    entry = model.entry()
    oracle, inputs = model.source.oracle(entry), next(generate_inputs(entry.graph))
    outputs = {"y": oracle.run(inputs)["y"] * np.float32(factor)}
    raw = model.source.import_raw(entry)
    assert (import_fault(raw, oracle.name, arguments(raw, inputs, {}), outputs, outputs) is not None) == is_fault


def test_random_numbers_are_judged_by_their_distribution(tmp_path):
    text = "(float[64,64] x) => (float[64,64] y) { noise = RandomUniformLike<high=3.0>(x) y = Mul(x, noise) }"
    model = network(tmp_path, text)
    assert check_import(model) is None

    def gaussian(graph):
        nodes = (
            replace(x, operator=replace(x.operator, distribution="normal")) if isinstance(x.operator, op.Random) else x
            for x in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    assert "another distribution" in check_import(model, gaussian).explanation


def test_the_passes_of_a_quantised_model_raise_no_alarm(quantised):
    raw = quantised.source.import_raw(quantised.entry())
    assert pass_fault(raw, quantised.entry().graph, next(generate_inputs(raw))) is None


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_faulty_pass_is_named_even_below_the_noise_of_half(tmp_path, local_device, monkeypatch, precision):
    def careless_folding(graph):
        return altered(graph, "project", op.Conv, lambda weights: weights * 1.005)

    monkeypatch.setattr(passes, "PASSES", (*passes.PASSES, careless_folding))
    (result,) = verify(network(tmp_path, RESIDUAL, **RESIDUAL_WEIGHTS), [local_device], precision=precision).results
    assert (result.fault.kind, result.fault.nodes) == ("pass", ("project",))
    assert "careless_folding" in result.fault.explanation
    assert "project" in result.layers[result.fault.layer].nodes
