"""`convert`, `export`, `inspect` and `compare`."""

from pathlib import Path

import numpy as np
import pytest

from edgekit import load

SCALED = "g (float[1, width] x, float k) => (float[1, width] y) { twice = Add(x, x) y = Mul(twice, k) }"


def test_each_shape_adds_an_entry_and_a_constant_freezes_an_input(edgekit, write_model):
    model = write_model("m.onnx", SCALED)
    edgekit("convert", model, "--shape 1x4 --shape 1,6 --constant k=2.5 --output-tensor twice -o m.ekm")
    document = edgekit("inspect m.ekm --json").json
    assert document["constants"] == ["k"]
    ports = [(each["inputs"][0]["shape"], each["outputs"][0]["name"]) for each in document["entries"]]
    assert ports == [([1, 4], "twice"), ([1, 6], "twice")]


def test_inspect_shows_open_dimensions_and_the_flag_that_fixes_them(edgekit, write_model):
    done = edgekit("inspect", write_model("m.onnx", SCALED))
    assert "1 x width" in done.out and "--shape x=1x224" in done.err


def test_inspect_lists_the_layers_of_a_target_without_a_device(edgekit):
    out = edgekit("inspect example --target adreno --precision fp16 --layers").out
    assert "fp16 plan for adreno" in out and "/classifier/Gemm" in out


def test_calibration_is_stored_and_needs_real_inputs(edgekit):
    assert "--calibrate" in edgekit("convert example --precision auto -o generated.ekm", status=2).err
    assert edgekit("convert example --calibrate example -o real.ekm").err == ""
    assert load("real.ekm").entry().float_values is not None


def test_an_exported_file_holds_plans_and_verifies_against_its_source(edgekit):
    plans = edgekit("export example -d local -o app.ekm --libraries app/lib --json").json["entries"][0]["plans"]
    assert [(plan["binary_bytes"] > 0, plan["target"] == "portable") for plan in plans] == [
        (True, False),
        (False, True),
    ]
    assert Path("app/lib/include/edgekit.h").exists()
    edgekit("verify app.ekm --reference example")


def test_export_for_targets_needs_no_device(edgekit, monkeypatch):
    monkeypatch.setenv("EDGEKIT_DEVICE", "local:99")
    plans = edgekit("export example --target adreno --target mali -o app.ekm --json").json["entries"][0]["plans"]
    assert [plan["target"] for plan in plans] == ["adreno", "mali", "portable"]


@pytest.mark.parametrize(
    ("actual", "flags", "status", "words"),
    [
        ({"y": [1.0, 2.0]}, "", 0, "PASS y"),
        ({"other": np.float32([1, 2])}, "", 0, "PASS y"),
        ({"y": [1.0, 2.1]}, "", 1, "worst at [1]"),
        ({"y": [1.0, 2.1]}, "--atol 0.2", 0, "PASS"),
        ({"y": [1.0, np.nan]}, "--atol 9", 1, "NaN: 1 actual"),
        ({"y": [[1.0, 2.0]]}, "", 1, "the shapes differ"),
        ({"y": [1, 2]}, "", 1, "the types differ"),
        ({"y": [1.0, 2.0], "z": [0.0]}, "", 1, "FAIL z: only actual.npz has it"),
    ],
)
def test_compare(edgekit, actual, flags, status, words):
    np.savez("actual.npz", **actual)
    np.savez("expected.npz", y=[1.0, 2.0])
    assert words in edgekit("compare actual.npz expected.npz", flags, status=status).out
    assert edgekit("compare actual.npz expected.npz --json", flags, status=status).json["passed"] == (not status)


def test_empty_arrays_do_not_pass(edgekit):
    np.save("empty.npy", np.zeros(0))
    assert "nothing was compared" in edgekit("compare empty.npy empty.npy", status=1).out
