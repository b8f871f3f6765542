"""`devices`, `doctor`, `clean`, `selftest`, `bench` and `tune`."""

import json
from pathlib import Path

import pytest

from tests.fake_driver import fake_driver


def test_doctor_names_versions_extras_libraries_and_limits(edgekit):
    out = edgekit("doctor -d native").out
    for words in ("onnxruntime", "extra paddle", "native: ready", "libraries tried", "work-groups", "extensions"):
        assert words in out


@pytest.mark.parametrize(("extensions", "int64"), [("cles_khr_int64_not", False), ("a cles_khr_int64", True)])
def test_an_embedded_profile_and_what_it_lacks_are_shown(edgekit, monkeypatch, tmp_path, extensions, int64):
    driver = fake_driver(tmp_path, profile="EMBEDDED_PROFILE", extensions=extensions, float_config=0b1000)
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(driver))
    found = edgekit("doctor -d native --json").json["devices"][0]["description"]
    expected = {"profile": "embedded", "int64": int64, "float_config": ["round_to_zero"], "half_config": []}
    assert {key: found[key] for key in expected} == expected
    assert "round_to_zero" in edgekit("doctor -d native").out
    listed = " ".join(edgekit("devices -d native").out.split())
    assert "embedded" in listed and "toward" in listed and ("int64" in listed) != int64


def test_a_missing_driver_is_device_trouble_with_a_remedy(edgekit, monkeypatch):
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", "no-such-library.so")
    assert "no-such-library.so" in edgekit("deploy example -d native", status=3).err
    (device,) = edgekit("doctor -d native --json", status=3).json["devices"]
    assert device["state"] == "no OpenCL" and device["remedy"]
    assert edgekit("selftest -d native --json", status=3).json["passed"] is False


@pytest.mark.adb
def test_adb_devices_are_listed_described_and_cleaned(edgekit, phones, monkeypatch):
    monkeypatch.delenv("EDGEKIT_DEVICE")
    states = {each["name"]: each["state"] for each in edgekit("devices --json").json["devices"]}
    assert states.items() >= dict.fromkeys([phones[0].name, phones[1].name, "local", "native"], "ready").items()
    assert "free space" in edgekit("doctor -d", phones[0].name).out
    assert "several devices" in edgekit("deploy example", status=2).err
    assert edgekit("clean -d all --json").json["freed_bytes"][phones[0].name] > 0
    assert not phones[0].files() and not phones[1].files()


def test_selftest_runs_the_trials_that_are_asked_for(edgekit):
    assert "the families are" in edgekit("selftest --only nothing", status=2).err
    (result,) = edgekit("selftest --only detection*@cpu/fp32 --seed 5 --json").json["results"]
    assert result["passed"] and result["trials"] > 0 and result["seed"] == 5


def test_bench_lists_layers_and_writes_a_trace(edgekit):
    out = edgekit("bench example --runs 3 --layers --trace trace.json").out
    assert all(words in out for words in ("over 3 runs", "GFLOP/s", "measured peak", "transfer", "of activations"))
    assert any("Gemm" in str(event) for event in json.loads(Path("trace.json").read_text())["traceEvents"])
    (result,) = edgekit("bench example --runs 3 --json").json["results"]
    assert 0 < result["compute_s"] <= result["median_s"] <= result["p90_s"]


def test_tuning_results_are_exported_imported_and_cleaned(edgekit, monkeypatch, tmp_path):
    (result,) = edgekit("tune example --budget 0.01 --json").json["results"]
    assert result["entries"][0]["after_s"] <= result["entries"][0]["before_s"]

    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))
    schedule = {"variant": "tiled", "tile": [4, 2], "local_size": None, "storage": None}
    tables = {"key": {"device_name": "Some GPU", "schedules": {"task": schedule}}}
    Path("shared.json").write_text(json.dumps({"format": "edgekit-tuning", "version": 1, "devices": tables}))
    assert "1 result for Some GPU" in edgekit("tune --import shared.json").out
    for flags, kept in (("", tables), ("--tuning", {})):
        edgekit("clean -d local", flags)
        edgekit("tune --export out.json")
        assert json.loads(Path("out.json").read_text())["devices"] == kept
