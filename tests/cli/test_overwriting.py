"""No output of a command or of the API replaces a file that it reads, or another output."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

import edgekit as api
from edgekit.conversion import EXAMPLE
from edgekit.deployment import tuning_store

IMAGE = np.zeros((1, 1, 8, 8), np.float32)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def untouched(edgekit, digits, monkeypatch):
    """The device does not exist, so any other error than its own came before the work."""
    monkeypatch.setenv("EDGEKIT_DEVICE", "local:99")
    for folder in ("in", "out", "old/2-local", "lib"):
        Path(folder).mkdir(parents=True)
    onnx.save(onnx.load(digits), "m.onnx", save_as_external_data=True, location="m.data")
    api.convert("m.onnx").save("model.ekm")
    shutil.copy("model.ekm", "old/2-local")
    shutil.copy(EXAMPLE / "labels.txt", ".")
    np.savez("inputs.npz", image=IMAGE)
    for name in ("in/a", "in/b", "x"):
        np.save(name, IMAGE)
    tuning_store.export_file("tuning.json")
    for link, file in {
        "soft": "m.data",
        "labels.npz": "labels.txt",
        "out/b.npz": "../in/a.npy",
        "to-new": "new",
    }.items():
        Path(link).symlink_to(file)
    os.link("m.onnx", "hard")
    os.link("m.data", "lib/edgekit.cmake")
    before = contents()
    yield
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("verify model.ekm -i inputs.npz --precision fp16 --repro .", "model.ekm is the model itself"),
        ("deploy m.onnx -i inputs.npz --repro .", "inputs.npz holds the inputs"),
        ("verify old/2-local/model.ekm --repro old", "is the model itself"),
        ("verify model.ekm --reference m.onnx --report m.data", "holds its weights"),
        ("verify m.onnx -i in --report in/b.npy", "holds the inputs"),
        ("verify model.ekm --calibrate in --report in/b.npy", "holds the inputs"),
        ("convert m.onnx -o soft", "m.data, which is the model itself, or holds its weights"),
        ("convert m.onnx -o hard", "m.onnx, which is the model itself"),
        ("convert m.onnx -o in/../m.onnx", "is the model itself"),
        ("convert m.onnx --constant image=x.npy -o x.npy", "holds the inputs"),
        ("convert m.onnx --calibrate in/*.npy -o in/a.npy", "holds the inputs"),
        ("convert model.ekm -i x.npy -o x.npy", "holds the inputs"),
        ("export model.ekm -o model.ekm", "is the model itself"),
        ("export m.onnx -o app.ekm --libraries lib", "holds its weights"),
        ("predict m.onnx -i x.npy --labels labels.txt -o labels.npz", "holds the labels"),
        ("predict m.onnx -i in -o out", "out/b.npz is the same as in/a.npy"),
        ("predict m.onnx -i in -o in", "holds the inputs"),
        ("bench m.onnx -i x.npy --trace x.npy", "holds the inputs"),
        ("tune m.onnx --export m.data", "holds its weights"),
        ("tune --import tuning.json --export tuning.json", "holds tuning results"),
        ("verify m.onnx --report new --repro new", "two outputs"),
        ("verify m.onnx --report to-new --repro new", "two outputs"),
        ("verify m.onnx --report out/fault.json --repro out", "two outputs"),
        ("export m.onnx -o out/edgekit.cmake --libraries out", "two outputs"),
    ],
)
def test_a_command_refuses_before_the_work(edgekit, untouched, command, words):
    assert words in edgekit(command, status=2).err


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.convert("m.onnx").save("soft"),
        lambda: api.export("m.onnx", "m.data"),
        lambda: api.export(api.convert("m.onnx"), "hard"),
        lambda: api.export(api.load("model.ekm"), "model.ekm"),
        lambda: api.export("m.onnx", "x.npy", calibration=[{"image": np.load("x.npy", mmap_mode="r")}]),
        lambda: api.verify(api.load("model.ekm"), repro="."),
        lambda: api.verify("m.onnx", inputs=np.load("inputs.npz"), repro="."),
        lambda: api.verify("model.ekm", "local", reference="m.onnx").save_html("m.data"),
    ],
)
def test_the_api_refuses_too(untouched, call):
    with pytest.raises(api.UsageError, match="Write to another file or folder"):
        call()


def test_a_model_is_saved_back_to_its_own_file_only_with_all_its_entries(edgekit, write_model):
    source = write_model("m.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }")
    api.convert(source, shapes={"x": [(2,), (3,)]}).save("m.ekm")
    api.load("m.ekm").save("m.ekm")
    with pytest.raises(api.UsageError, match="is the model itself"):
        api.convert("m.ekm", entry="2").save("m.ekm")
    assert api.load("m.ekm").entries == ("2", "3")


def test_outputs_may_lie_beside_what_is_read(edgekit, digits):
    shutil.copy(digits, ".")
    np.save("x.npy", IMAGE)
    edgekit("verify digits.onnx -i x.npy --repro . --report report.html")
    assert Path("report.html").exists()


def test_outputs_in_a_folder_keep_their_modes_and_links(edgekit):
    Path("out").mkdir()
    Path("out/1.npz").touch(0o600)
    Path("out/2.npz").symlink_to("../elsewhere.npz")
    edgekit("predict example -i example -o out")
    assert stat.S_IMODE(Path("out/1.npz").stat().st_mode) == 0o600 and Path("out/2.npz").is_symlink()
    assert [np.load(name)["logits"].argmax() for name in ("out/1.npz", "elsewhere.npz")] == [1, 2]
