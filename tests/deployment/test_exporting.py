import os
from uuid import uuid4

import numpy as np
import pytest

from edgekit import compiler
from edgekit.conversion import convert, load
from edgekit.deployment import deploy, export, export_libraries
from edgekit.devices.runner_model import RunnerSession
from edgekit.errors import DeviceError, UsageError
from tests.deployment.networks import DOUBLE, save
from tests.fake_driver import fake_driver
from tests.runner import library


@pytest.fixture
def model(tmp_path):
    return convert(save(tmp_path, DOUBLE), shapes={"x": [(1, 8), (1, 16)]})


def test_an_exported_file_compiles_nothing_where_no_cache_helps(model, tmp_path, monkeypatch):
    export(model, tmp_path / "app.ekm", ["native", "local"])
    for entry in load(tmp_path / "app.ekm").contents.entries:
        assert [(bool(each.device_key), bool(each.binaries)) for each in entry.plans] == [(True, True), (False, False)]
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(compiler, "compile_graph", None)
    with deploy(load(tmp_path / "app.ekm"), "native") as deployed:
        assert deployed.predict(np.ones((1, 16)))["y"].sum() == 32
        assert deployed.loaded.session.programs_compiled == 0


@pytest.mark.parametrize("device", ["local", "native"])
def test_a_device_gets_the_stored_plan_nearest_to_it(model, tmp_path, device):
    def target_of(exported, **options):
        with deploy(exported, device, **options) as deployed:
            assert deployed.predict(np.ones((1, 8)))["y"].sum() == 16
            return deployed.loaded.plan.target

    assert target_of(export(model, tmp_path / "own.ekm", [device])) == "cpu"
    generic = export(model, tmp_path / "app.ekm", targets=["adreno", "mali"])
    assert [target_of(generic), target_of(generic, target="adreno")] == ["portable", "adreno"]
    with pytest.raises(UsageError, match="no plan for powervr"):
        target_of(generic, target="powervr")


def test_the_host_runs_the_plan_that_an_app_falls_back_to(model, tmp_path, monkeypatch):
    driver = fake_driver(tmp_path, device_name="Adreno 650", fault="fail", at="clCreateBuffer", once=True)
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(driver))
    exported = export(model, tmp_path / "app.ekm", targets=["adreno"])
    for expected in ("portable", "adreno"):
        with deploy(exported, "native") as deployed:
            assert deployed.loaded.plan.target == expected


def test_an_export_holds_no_second_copy_of_its_weights_and_is_reproducible(tmp_path):
    example = convert("example")
    for name in ("a.ekm", "b.ekm"):
        exported = export(example, tmp_path / name, precision="fp16")
    assert (tmp_path / "a.ekm").read_bytes() == (tmp_path / "b.ekm").read_bytes()
    assert all(value.data is None or value.size_bytes <= 256 for value in exported.entry().graph.values)
    assert exported.contents.source_hash == example.source.hash
    with pytest.raises(UsageError, match="already exported"):
        export(exported, tmp_path / "c.ekm")


def test_a_failed_device_leaves_no_file(model, tmp_path):
    with pytest.raises(DeviceError):
        export(model, tmp_path / "app.ekm", ["native:99"])
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]


def test_the_libraries_come_with_their_header_and_cmake_file(tmp_path):
    written = {str(path.relative_to(tmp_path / "sdk")) for path in export_libraries(tmp_path / "sdk")}
    assert {"edgekit.cmake", "include/edgekit.h", "android-arm64-v8a/libedgekit.so"} <= written
    assert (tmp_path / "sdk/android-arm64-v8a/libedgekit.so").read_bytes()[:4] == b"\x7fELF"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Sets up the driver of `native` and of the C library. Without `real` it is a GPU that computes nothing."""
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))
    return lambda **settings: monkeypatch.setenv(
        "EDGEKIT_OPENCL_LIBRARY", str(fake_driver(tmp_path / str(uuid4()), **settings))
    )


@pytest.mark.parametrize(
    ("phone", "sibling", "family"),
    [
        ("Adreno (TM) 740", "QUALCOMM Adreno(TM)", "adreno"),
        ("Mali-G78", "Immortalis-G720 MC12", "mali"),
        ("PowerVR Rogue GE8320", "PowerVR B-Series BXM-8-256", "powervr"),
    ],
)
def test_another_phone_of_the_family_gets_the_family_plan(model, tmp_path, driver, phone, sibling, family):
    driver(device_name=phone)
    for entry in export(model, path := tmp_path / "app.ekm", ["native"]).contents.entries:
        held = [(each.device_name, each.plan.target) for each in entry.plans]
        assert held == [(phone, family), ("", family), ("", "portable")]
    for name, target, compiled in ((phone, family, 0), (sibling, family, 1), ("Xclipse 920", "portable", 1)):
        driver(device_name=name)
        with library.Model(path, opencl_library=os.environ["EDGEKIT_OPENCL_LIBRARY"]) as app:
            assert (app.info.target.decode(), app.info.programs_compiled) == (target, compiled)


@pytest.mark.parametrize("fault", ["crash", "fail", "drop"])
def test_a_plan_that_loads_and_does_not_run_is_not_stored(model, tmp_path, driver, fault):
    (path := tmp_path / "app.ekm").write_text("the last release")
    driver(device_name="Mali-G78", fault=fault, at="clEnqueueNDRangeKernel")
    with pytest.raises(DeviceError, match=r"mali plan .* nothing was exported"):
        export(model, path, ["native"])
    assert path.read_text() == "the last release"


@pytest.mark.parametrize(
    ("image_size", "tried"), [(8192, ["adreno", "adreno", "portable"]), (2, ["adreno", "portable"])]
)
def test_every_plan_within_the_devices_limits_is_run(tmp_path, driver, monkeypatch, image_size, tried):
    ran, predict = [], RunnerSession.predict
    monkeypatch.setattr(
        RunnerSession, "predict", lambda self, *rest: ran.append(self.plan.target) or predict(self, *rest)
    )
    driver(device_name="Adreno 740", max_image_size=image_size)
    assert len(export(convert("example"), tmp_path / "app.ekm", ["native"]).entry().plans) == 3
    assert ran == tried


@pytest.mark.parametrize("device", ["local", "native"])
def test_a_model_that_zeros_do_not_suit_is_exported(tmp_path, device):
    text = """net (int64[2] ids, float[2] x) => (float[2] y) {
      table = Constant<value=float[3] {1, 2, 3}>()
      first = Constant<value=int64 {100}>()
      index = Sub(ids, first)
      found = Gather(table, index)
      unit = Div(x, x)
      y = Mul(found, unit)
    }"""
    exported = export(convert(save(tmp_path, text)), tmp_path / "app.ekm", [device], precision="fp16")
    with deploy(exported, device) as deployed:
        assert deployed.predict({"ids": [102, 100], "x": [5.0, 5.0]})["y"].tolist() == [3, 1]
