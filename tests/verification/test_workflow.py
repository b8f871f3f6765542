import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest

from edgekit.conversion import EXAMPLE, Source, convert, load
from edgekit.deployment import plan_for
from edgekit.devices import Device
from edgekit.errors import DeviceError, InputError, UsageError
from edgekit.verification import verify
from tests.verification.networks import RESIDUAL, RESIDUAL_WEIGHTS, network, normal, with_plan, write


def test_a_verdict_names_its_device_reference_tolerance_and_seed(residual, local_device):
    report = verify(residual, [local_device], seed=7)
    document = json.loads(json.dumps(report.to_json(), allow_nan=False))
    (result,) = document["results"]
    assert (document["passed"], report.exit_status, document["warnings"]) == (True, 0, [])
    assert (result["device"], result["reference"], result["seed"]) == (local_device.name, "onnxruntime", 7)
    assert (result["tolerance"]["share"], result["first_bad_layer"], result["generated_inputs"]) == (1e-4, None, True)
    assert result["layers"]
    assert result["outputs"][0]["name"] == "logits"
    assert 0 <= result["outputs"][0]["max_abs_error"] < 1e-4
    for word in (
        "PASS",
        local_device.name,
        "onnxruntime",
        "0.0001 of each value's local scale",
        "3 generated input sets, seed 7",
    ):
        assert word in str(report)


def test_a_given_tolerance_is_the_plain_rule_and_nothing_excuses_it(residual, local_device):
    report = verify(residual, [local_device], rtol=0, atol=0)
    (result,) = report.results
    assert (report.exit_status, result.fault.kind, result.first_bad_layer) == (1, "drift", None)
    assert verify(residual, [local_device], rtol=0, atol=result.outputs[0].max_abs_error * 10).passed


@pytest.mark.parametrize("options", [{"rtol": -1}, {"atol": float("nan")}, {"seed": -1}, {"precision": "fp8"}])
def test_senseless_options_are_refused(residual, local_device, options):
    with pytest.raises(UsageError):
        verify(residual, [local_device], **options)


def test_no_inputs_and_wrong_inputs_never_pass(residual, local_device):
    with pytest.raises(InputError, match="no inputs"):
        verify(residual, [local_device], inputs=[])
    with pytest.raises(InputError, match="1x3x24x24"):
        verify(residual, [local_device], inputs=[{"x": normal(1, 3, 8, 8)}])


def test_an_output_without_elements_proves_nothing(tmp_path, local_device):
    report = verify(network(tmp_path, "(float[0,3] x) => (float[0,3] y) { y = Neg(x) }"), [local_device])
    assert not report.passed
    assert "nothing was compared" in str(report)


@pytest.mark.parametrize("change", [1.0, 1e-3])
def test_one_changed_weight_fails_against_the_original(residual, local_device, tmp_path, change):
    weights = RESIDUAL_WEIGHTS["w1"].copy()
    weights[3, 2] += change
    network(tmp_path, RESIDUAL, **{**RESIDUAL_WEIGHTS, "w1": weights}).save(tmp_path / "changed.ekm")
    changed = load(tmp_path / "changed.ekm")
    assert verify(changed, [local_device]).results[0].reference == "interpreter"
    (result,) = verify(changed.with_reference(residual.source.path), [local_device]).results
    assert (result.passed, result.fault.kind, result.first_bad_layer["nodes"]) == (False, "import", ["expand"])


def test_an_exported_plan_is_stepped_through_with_its_sources_weights(residual, local_device, tmp_path):
    shipped = with_plan(residual, plan_for(residual.entry(), local_device.description, "fp16"), local_device)
    replace(shipped, contents=replace(shipped.contents, has_weights=False)).save(tmp_path / "app.ekm")
    exported = load(tmp_path / "app.ekm")
    with pytest.raises(UsageError, match="--reference"):
        verify(exported, [local_device])
    (result,) = verify(exported.with_reference(residual.source.path), [local_device]).results
    assert (result.passed, result.precision, bool(result.layers)) == (True, "fp16", True)
    other = write(tmp_path / "other.onnx", RESIDUAL, **{**RESIDUAL_WEIGHTS, "w3": RESIDUAL_WEIGHTS["w3"] * 1.01})
    (result,) = verify(exported.with_reference(other), [local_device]).results
    assert "project" in result.fault.nodes


def test_without_the_sources_runtime_the_import_is_said_to_be_unchecked(residual, local_device, monkeypatch):
    monkeypatch.setattr(Source, "has_runtime", False)
    report = verify(residual, [local_device])
    assert (report.passed, report.results[0].reference) == (True, "interpreter")
    assert "import itself went unchecked" in report.warnings[0]


def test_inputs_are_not_held_on_to(residual, local_device):
    arrays, alive = [], []

    def inputs():
        for seed in range(12):
            gc.collect(0)
            alive.append(sum(each() is not None for each in arrays))
            array = normal(1, 3, 24, 24, seed=seed)
            arrays.append(weakref.ref(array))
            yield {"x": array}

    assert verify(residual, [local_device], inputs=inputs(), layers=True).results[0].input_sets == 12
    assert max(alive) <= 2


def test_agreement_is_counted_over_real_inputs(local_device):
    samples = (np.load(path) for path in sorted((EXAMPLE / "samples").glob("*.npy")))
    report = verify(convert("example"), [local_device], inputs=samples)
    assert "top-1 10/10, top-5 10/10" in str(report)


class Unplugged(Device):
    name = "unplugged"

    def __init__(self, description):
        self.description = description

    def open_model(self, keep=False):
        raise DeviceError("the cable is out")

    def close(self):
        pass


def test_a_failing_device_leaves_the_others_results_whole(residual, local_device, monkeypatch):
    monkeypatch.setattr(Unplugged, "__abstractmethods__", frozenset())
    devices = [Unplugged(local_device.description), local_device]
    report = verify(residual, devices, measure=lambda predictor: {"dispatches": len(predictor.loaded.plan.dispatches)})
    lost, whole = report.to_json()["results"]
    assert (report.passed, report.exit_status) == (False, 3)
    assert (lost["passed"], lost["error"]) == (False, "the cable is out")
    assert (whole["passed"], whole["input_sets"], whole["dispatches"] > 0) == (True, 3, True)


def test_each_entry_is_checked_on_the_inputs_that_fit_it(tmp_path, local_device):
    path = write(tmp_path / "open.onnx", "(float[1,N] x) => (float[1,N] y) { y = Tanh(x) }")
    model = convert(path, shapes={"x": [(1, 8), (1, 12)]})
    assert [result.entry for result in verify(model, [local_device]).results] == ["1x8", "1x12"]
    report = verify(model, [local_device], inputs=[normal(1, 12)])
    assert [result.entry for result in report.results] == ["1x12"]
    assert report.warnings == ("entry '1x8' went unchecked: no input fits it",)


def test_a_flat_output_gets_a_warning_and_a_look_at_the_layers(tmp_path, local_device):
    text = "(float[1,64] x) => (float[1,64] y) { low = Sub(x, shift) y = Sigmoid(low) }"
    report = verify(network(tmp_path, text, shift=25.0), [local_device])
    assert report.passed
    assert report.results[0].layers
    assert "'y' is nearly constant" in report.warnings[0]
