"""MobileNetV2 in its other forms, in turns with the float one, and its start from empty caches and from binaries.

python -m scripts.benchmark.mobilenet [DEVICE]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
import onnx

import edgekit
from tests.models import fetch


def with_open_batch(source: Path, path: Path) -> Path:
    model = onnx.load(source)
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)
    return path


def compare_forms(device: str, folder: Path) -> None:
    source = fetch("mobilenetv2.onnx")
    with ExitStack() as stack:
        forms = {
            "fp32": edgekit.deploy(source, device),
            "fp16": edgekit.deploy(source, device, precision="fp16"),
            "uint8": edgekit.deploy(fetch("mobilenet_v2_1.0_224_quant.tflite"), device),
            "fp32, batch 10": edgekit.deploy(
                with_open_batch(source, folder / "open.onnx"), device, shapes={"input": (10, 3, 224, 224)}
            ),
        }
        times: dict[str, list[float]] = {name: [] for name in forms}
        for name, predictor in [(name, stack.enter_context(each)) for name, each in forms.items()] * 15:
            (port,) = predictor.loaded.plan.inputs
            picture = (
                np.random.default_rng(0).uniform(0, 255 if port.dtype == np.uint8 else 1, port.shape).astype(port.dtype)
            )
            predictor.predict(picture)
            began = time.perf_counter()
            predictor.predict(picture)
            times[name].append(time.perf_counter() - began)
        for name, predictor in forms.items():
            plan = predictor.loaded.plan
            memory = " | ".join(f"{plan.size_bytes(role) / 1e6:.1f} MB" for role in ("constant", "scratch"))
            relative = median(times[name]) / median(times["fp32"])
            print(f"| {name} | {relative:.2f} | {len(plan.dispatches)} | {memory} |")


def time_starts(device: str, folder: Path) -> None:
    """Each in a new process. PoCL's own cache is empty both times."""
    edgekit.convert(fetch("mobilenetv2.onnx")).save(folder / "model.ekm")
    for name in ("empty caches", "binaries"):
        caches = {"EDGEKIT_CACHE": str(folder / "cache"), "POCL_CACHE_DIR": str(folder / name.replace(" ", "-"))}
        command = [Path(sys.executable).with_name("edgekit"), "bench", folder / "model.ekm", "-d", device, "--json"]
        result = json.loads(subprocess.check_output([*map(str, command), "--runs", "1"], env=os.environ | caches))[
            "results"
        ][0]
        print(f"start from {name}: {result['load_s'] + result['first_s']:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (compare_forms, time_starts):
            measure((sys.argv[1:] or ["native"])[0], Path(scratch))
