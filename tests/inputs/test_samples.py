"""Each form of input gives the clean arrays, or a message."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from edgekit.errors import EdgekitError
from edgekit.frontends.request import DeclaredInput
from edgekit.inputs import Preprocessing, Samples, Slot

X = np.arange(12, dtype=np.float32).reshape(1, 3, 4)
MASK = np.int64([1, 0])
ONE = {"x": Slot(DeclaredInput("x", X.dtype, ("batch", 3, 4)))}
TWO = {**ONE, "mask": Slot(DeclaredInput("mask", MASK.dtype, (2,)))}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("named", "zoo/test_data_set_0", "zoo/test_data_set_1", "mixed", "nothing"):
        Path(folder).mkdir(parents=True)
    for name, array in {"big": X.astype(">f4"), "fortran": np.asfortranarray(X), "wide": X.astype(">f8")}.items():
        np.save(name, array)
    for name, array in {"a=b": X, "m": MASK, "named/x": X, "named/mask": MASK, "mixed/1": X, "text": ["a"]}.items():
        np.save(name, array)
    np.save("objects", np.array([{}]), allow_pickle=True)
    np.savez("positional", X)
    np.savez_compressed("both", mask=MASK, x=X)
    X.tofile("raw.BIN")
    X.astype(np.float64).tofile("double.bin")
    onnx.save_tensor(onnx.numpy_helper.from_array(X, "anything"), "tensor.pb")
    for folder in Path("zoo").iterdir():
        for name, array in {"input_0": X, "input_1": MASK, "output_0": X + 1}.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{name}.pb")
    for name in ("mixed/README.md", "mixed/._1.npy", "notes.txt", "notes.pb"):
        Path(name).write_text("some notes")
    Path("pointer.npy").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("empty.npy").touch()
    Image.effect_noise((64, 64), 50).save("photo.jpg")
    for name in ("big.npy", "both.npz", "photo.jpg"):
        Path(f"cut-{name}").write_bytes(Path(name).read_bytes()[:-20])


def read(arguments, slots, frozen=None):
    samples = Samples(arguments.split(), slots, frozen or {}, Preprocessing())
    return [{name: array.tolist() for name, array in sample.arrays.items()} for sample in samples]


@pytest.mark.parametrize(
    "argument",
    ["big.npy", "fortran.npy", "wide.npy", "a=b.npy", "x=a=b.npy", "positional.npz", "x=both.npz", "raw.BIN",
     "tensor.pb", "mixed", "x=mixed/*.npy", "zoo/test_data_set_0/input_0.pb"],
)  # fmt: skip
def test_one_input(argument):
    assert read(argument, ONE) == [{"x": X.tolist()}]


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("both.npz", 1),
        ("mask=m.npy x=raw.BIN", 1),
        ("named", 1),
        ("named/mask.npy named/x.npy", 1),
        ("zoo/test_data_set_0", 1),
        ("zoo", 2),
        ("x=big.npy x=wide.npy mask=m.npy", 2),
    ],
)
def test_two_inputs(arguments, count):
    assert read(arguments, TWO) == [{"x": X.tolist(), "mask": MASK.tolist()}] * count


def test_a_frozen_input_may_be_in_the_file_if_it_agrees():
    assert read("both.npz", ONE, {"mask": MASK}) == read("named", ONE, {"mask": MASK}) == [{"x": X.tolist()}]
    with pytest.raises(EdgekitError, match="differs from the constant"):
        read("both.npz", ONE, {"mask": MASK + 1})


@pytest.mark.parametrize(
    ("arguments", "slots", "words"),
    [
        ("double.bin", ONE, "96 bytes, not 48 for float32 1x3x4"),
        ("raw.BIN", {"x": Slot(DeclaredInput("x", X.dtype, (1, "length")))}, "--shape"),
        ("objects.npy", ONE, "pickled"),
        ("text.npy", ONE, "not real numbers"),
        ("cut-big.npy", ONE, "cut short"),
        ("cut-both.npz", ONE, "cut short"),
        ("cut-photo.jpg", ONE, "truncated"),
        ("empty.npy", ONE, "is empty"),
        ("pointer.npy", ONE, "Git LFS"),
        ("notes.txt", ONE, "not a picture or a tensor file"),
        ("notes.pb", ONE, "not an ONNX tensor"),
        ("nothing", ONE, "holds no pictures"),
        ("x=", ONE, "needs a file"),
        ("big.npy m.npy", TWO, "say which input"),
        ("both.npz x=big.npy", TWO, "given twice"),
        ("x=big.npy x=big.npy x=big.npy mask=m.npy mask=m.npy", TWO, "3 for x, 2 for mask"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(arguments, slots, words):
    with pytest.raises(EdgekitError, match=words):
        read(arguments, slots)
