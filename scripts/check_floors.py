"""Deploys a model of each format with the lowest versions that pyproject.toml allows: python -m scripts.check_floors

It installs the checkout into a new environment with uv. The models are written here, by this environment's packages.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement
from packaging.version import Version
from PIL import Image

from tests.frontends.paddle.programs import paddle
from tests.frontends.tflite import models as tflite

ROOT = Path(__file__).parents[1]
EXTRAS = ("tflite", "paddle")


def run(*command: str | Path, **options) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments: str | Path) -> str:
    return run(sys.executable, "-m", "uv", *arguments)


def unreached_floors(python: Path) -> list[str]:
    """A floor that another package raises, or that was never released, has not been tried."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = [*project["dependencies"], *(each for name in EXTRAS for each in project["optional-dependencies"][name])]
    listed = json.loads(uv("pip", "list", "--quiet", "--python", python, "--format", "json"))
    installed = {each["name"]: Version(each["version"]) for each in listed}
    return [
        f"{requirement} ({installed[requirement.name]} was installed)"
        for requirement in map(Requirement, declared)
        if not requirement.marker or requirement.marker.evaluate()
        if installed[requirement.name] not in [Version(each.version) for each in requirement.specifier]
    ]


def write_models(folder: Path) -> None:
    x = tflite.quantized(1, 8, 8, 4)
    weights, bias = tflite.int8_weights(4, 3, 3, 4), tflite.constant(np.int32([7, -7, 0, 90]), scale=0.05 * 0.004)
    convolution = tflite.operator("CONV_2D", x, weights, bias, strideH=1, strideW=1)
    widened = tflite.operator("DEQUANTIZE", convolution.outputs[0], out="float32")
    tflite.save(folder, tflite.Subgraph([convolution, widened, tflite.operator("TANH", widened.outputs[0])]))
    network = paddle.nn.Sequential(paddle.nn.Conv2D(3, 4, 3), paddle.nn.ReLU())
    paddle.jit.save(network, str(folder / "paddle/model"), [paddle.static.InputSpec([1, 3, 8, 8], name="x")])
    Image.fromarray(np.random.default_rng(0).integers(0, 2**16, (20, 30), np.uint16)).save(folder / "deep.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        python, package = folder / "venv/bin/python", f"{ROOT}[{','.join(EXTRAS)}]"
        uv("venv", "--quiet", "--python", sys.executable, folder / "venv")
        uv("pip", "install", "--quiet", "--python", python, "--resolution", "lowest-direct", package)
        if unreached := unreached_floors(python):
            sys.exit(f"raise these floors in pyproject.toml: {', '.join(unreached)}")
        write_models(folder)
        environment = os.environ | {"EDGEKIT_CACHE": str(folder / "cache"), "PYTHONPATH": ""}
        for arguments in (
            "example --device local -i deep.png --layers --report report.html",
            "model.tflite --device native --layers",
            "paddle --device native",
        ):
            print(
                run(python.with_name("edgekit"), "deploy", *arguments.split(), cwd=folder, env=environment), flush=True
            )


if __name__ == "__main__":
    main()
