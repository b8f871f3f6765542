"""examples/ocr, from a picture to its text."""

import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests.examples.pictures import render

SCRIPT = Path(__file__).parents[2] / "examples/ocr/ocr.py"
LINES = ["Deploy it over adb", "Invoice 2048"]


@pytest.fixture
def read(fetch_model, tmp_path):
    twin = onnx.load(fetch_model("ppocr_rec.onnx"))  # this copy carries the list of characters
    characters = next(each.value for each in twin.metadata_props if each.key == "character")
    (tmp_path / "characters.txt").write_text(characters, "utf-8")
    render("\n".join(LINES), (320, 128), 24).save(tmp_path / "picture.png")
    models = ["--detector", fetch_model("ppocr_det"), "--recognizer", fetch_model("ppocr_rec")]

    def read(device):
        command = [sys.executable, SCRIPT, "picture.png", *models, "--characters", "characters.txt", "-d", device]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()

    return read


@pytest.mark.adb
def test_rendered_text_is_read_on_an_adb_device(read, phone):
    assert read(phone.name) == LINES
