from dataclasses import replace

import numpy as np
import pytest

from edgekit import compiler
from edgekit.conversion import convert, load
from edgekit.deployment import deploy, export, export_libraries, plan_for
from edgekit.errors import DeviceError, UsageError
from tests.deployment.networks import DOUBLE, save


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


def test_a_device_gets_the_stored_plan_nearest_to_it(model, tmp_path, local_device):
    here = local_device.description
    entry = export(model, tmp_path / "app.ekm", [local_device]).entry()
    generic = export(model, tmp_path / "app.ekm", targets=["adreno", "mali"]).entry()
    (own, portable), (adreno, mali, _) = ([each.plan for each in held.plans] for held in (entry, generic))
    assert plan_for(entry, here) is own
    assert plan_for(entry, replace(here, driver_version="updated")) is own
    assert plan_for(entry, replace(here, name="another")) is portable
    assert plan_for(generic, replace(here, name="Mali-G78", vendor="ARM", kind="gpu")) is mali
    assert plan_for(generic, here).target == "portable"
    assert plan_for(generic, here, target="adreno") is adreno
    with pytest.raises(UsageError, match="no plan for powervr"):
        plan_for(generic, here, target="powervr")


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
