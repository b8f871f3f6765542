import random
from dataclasses import replace

import numpy as np
import pytest

from edgekit.compiler.options import CompileOptions
from edgekit.conversion import convert
from edgekit.deployment import Loaded, plan_for
from edgekit.deployment.shared_model import SharedModel
from edgekit.verification import verify
from scripts import mutate
from tests.verification.networks import normal, with_plan, write


@pytest.mark.parametrize("target", [None, "adreno"])
@pytest.mark.parametrize(("precision", "noise"), [("fp32", 1e-5), ("fp16", 2e-3)])
def test_a_sound_plan_passes_in_every_layer(residual, local_device, target, precision, noise):
    (result,) = verify(residual, [local_device], precision=precision, target=target, layers=True).results
    assert result.passed
    assert {"stem", "depthwise", "logits"} <= {name for layer in result.layers for name in layer.nodes}
    assert 0 < max(layer.local_error for layer in result.layers) < noise


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("mutation", mutate.MUTATIONS, ids=lambda each: each.__name__)
def test_a_planted_fault_is_found_in_its_layer_unasked(residual, local_device, precision, mutation):
    subject = mutate.Subject(residual, local_device, CompileOptions(precision=precision))
    index, mutant = next(mutate.mutants(subject, subject.compile(), mutation, random.Random(0)))
    (result,) = verify(subject.shipping(mutant), [local_device]).results
    assert not result.passed
    assert result.fault.kind == ("memory" if mutation is mutate.overlapping_memory else "kernel")
    assert (result.fault.layer, result.first_bad_layer["nodes"]) == (index, list(mutant.layers[index].sources))
    assert ("unwritten" in result.fault.explanation) == (mutation is mutate.unwritten_edge)


@pytest.fixture
def tamper(monkeypatch):
    """Makes the device change a layer's output after the layer ran by itself."""

    def install(layer, change):
        load = SharedModel.load_plan

        def loading(model, entry, plan):
            session = (loaded := load(model, entry, plan)).session
            run, (placement,) = session.run, layer.outputs

            def running(start=0, stop=None):
                run(start, stop)
                if (start, stop) == (layer.start, layer.stop):
                    held = session.read(placement.memory)
                    change(placement.view(held, padded=True))
                    session.write(placement.memory, held)

            session.run = running
            return loaded

        monkeypatch.setattr(SharedModel, "load_plan", loading)

    return install


def layer_of(plan, name):
    return next((index, layer) for index, layer in enumerate(plan.layers) if name in layer.sources and layer.nodes)


def test_padding_channels_must_be_zero(residual, local_device, tamper):
    index, layer = layer_of(plan_for(residual.entry(), local_device.description), "expand")
    tamper(layer, lambda padded: padded[:, -1].fill(1))
    fault = verify(residual, [local_device], layers=True).results[0].fault
    assert (fault.layer, fault.explanation) == (index, "the padding channels of its output are not zero")


def test_a_layer_that_differs_from_run_to_run_is_varying(residual, local_device, tamper):
    index, layer = layer_of(plan_for(residual.entry(), local_device.description), "depthwise")
    chance = np.random.default_rng(0)
    tamper(layer, lambda padded: padded[0, 0, 0].fill(50 + chance.random()))
    fault = verify(residual, [local_device], layers=True).results[0].fault
    assert (fault.kind, fault.layer) == ("varying", index)


def test_sound_steps_do_not_excuse_a_wrong_prediction(residual, local_device, monkeypatch):
    predict = Loaded.predict
    monkeypatch.setattr(Loaded, "predict", lambda *given: {"logits": predict(*given)["logits"] * np.float32(1.01)})
    (result,) = verify(residual, [local_device]).results
    assert (result.passed, result.fault.kind) == (False, "varying")


@pytest.fixture
def recurrent(tmp_path):
    text = """(float[1,16] x, float[1,16] h) => (float[1,16] y, float[1,16] next) {
        mixed = MatMul(h, w) sum = Add(mixed, x) next = Tanh(sum) y = Neg(next)
    }"""
    return convert(write(tmp_path / "recurrent.onnx", text, w=normal(16, 16, scale=0.2)), state={"next": "h"})


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_state_is_carried_through_a_sequence(recurrent, local_device, precision):
    sequence = [{"x": normal(1, 16, seed=step)} for step in range(20)]
    sequence[10]["h"] = normal(1, 16, seed=99)
    (result,) = verify(recurrent, [local_device], inputs=sequence, precision=precision).results
    assert (result.passed, result.input_sets) == (True, 20)


def test_state_that_is_not_carried_fails_although_each_layer_computes_rightly(recurrent, local_device):
    plan = plan_for(recurrent.entry(), local_device.description)
    forgetful = replace(plan, dispatches=plan.dispatches[: plan.layers[-1].start], layers=plan.layers[:-1])
    (result,) = verify(with_plan(recurrent, forgetful, local_device), [local_device]).results
    assert result.fault.kind == "memory"
    assert "carried state" in result.fault.explanation
