"""`verify` and `deploy`."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest


def test_deploy_prints_a_verdict_with_its_conditions_and_the_latency(edgekit):
    out = edgekit("deploy example").out
    assert out.startswith("PASS digits.onnx on local")
    assert all(word in out for word in ("onnxruntime", "seed 0", "logits", "ms a prediction"))
    assert "\x1b" not in out and " \n" not in out


def test_deploy_json_has_the_promised_keys_and_a_second_one_compiles_nothing(edgekit):
    edgekit("deploy example")
    document = edgekit("deploy example --json").json
    (result,) = document["results"]
    assert document["passed"] is result["passed"] is True
    assert (result["reference"], result["first_bad_layer"]) == ("onnxruntime", None)
    assert (result["pushed_bytes"], result["programs_compiled"]) == (0, 0)
    assert 0 < result["median_s"] <= result["p90_s"]
    (output,) = result["outputs"]
    assert (output["name"], output["passed"]) == ("logits", True) and output["max_abs_error"] < 1e-3


def test_no_tolerance_at_all_fails_with_status_1(edgekit):
    assert edgekit("verify example --rtol 0 --atol 0 --json", status=1).json["passed"] is False


def test_one_changed_weight_fails_against_the_original(edgekit, digits):
    model = onnx.load(digits)
    weights = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    changed = onnx.numpy_helper.to_array(weights).copy()
    changed.flat[4] += 1
    weights.CopyFrom(onnx.numpy_helper.from_array(changed, weights.name))
    onnx.save(model, "changed.onnx")
    edgekit("convert changed.onnx -o changed.ekm")
    edgekit("verify changed.ekm")
    assert "FAIL changed.ekm" in edgekit("verify changed.ekm --reference", digits, status=1).out
    edgekit("verify changed.onnx --reference", digits, status=1)


def test_a_folder_of_real_inputs_gives_class_agreement_and_a_report(edgekit):
    out = edgekit("verify example -i example --layers --report report.html").out
    assert "top-1 10/10" in out and "/classifier/Gemm" in out
    assert "digits.onnx" in Path("report.html").read_text()


def test_several_models_end_in_one_table_and_a_bad_one_does_not_stop_the_rest(edgekit, digits):
    shutil.copy(digits, "copy.onnx")
    done = edgekit("verify missing.onnx example copy.onnx -d local -d local:99", status=3)
    assert [line.split() for line in done.out.splitlines()[-4:]] == [
        ["model", "local", "local:99"],
        ["missing.onnx", "ERROR", "ERROR"],
        ["example", "PASS", "ERROR"],
        ["copy.onnx", "PASS", "ERROR"],
    ]
    document = edgekit("verify missing.onnx example --json", status=2).json
    assert list(document["errors"]) == ["missing.onnx"] and not document["passed"]
    assert [(each["model"], each["passed"]) for each in document["results"]] == [("example", True)]


@pytest.mark.adb
def test_on_adb_devices_a_second_deploy_pushes_nothing_and_a_second_device_compiles_nothing(edgekit, phones):
    first, second = (phone.name for phone in phones)
    costs = []
    for name in (first, first, second):
        (result,) = edgekit("deploy example --json -d", name).json["results"]
        costs.append((result["pushed_bytes"] > 0, result["programs_compiled"] > 0))
    assert costs == [(True, True), (False, False), (True, False)]
    assert [each["device"] for each in edgekit("verify example -d all --json").json["results"]] == [first, second]
    assert first in edgekit("deploy example -d no-such-serial", status=3).err
