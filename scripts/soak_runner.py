"""Watches memory and descriptors over 10,000 predictions and 200 load-and-close rounds on this computer's OpenCL.

python -m scripts.soak_runner

It measures the runner's process, and then this one calling libedgekit.so. Both use the bundled example.
"""

import itertools
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from edgekit.conversion import EXAMPLE, convert
from edgekit.deployment import export
from tests.runner import library, wire

PREDICTIONS, ROUNDS = 10_000, 200


def watch(title: str, process: psutil.Process, step: Callable[[], object], times: int) -> None:
    """Reads before, halfway and after, so that a heap that settles can be told from one that grows."""
    readings = []
    for repeats in (times // 10, times // 2, times // 2):
        for _ in range(repeats):
            step()
        memory = process.memory_info()
        readings.append(f"{(memory.rss - memory.shared) // 1024} KB, {process.num_fds()} descriptors")
    print(f"{title}, {times} times: {' -> '.join(readings)}", flush=True)


def soak_runner(file: Path, prediction: Callable[[int], bytes]) -> None:
    def request(frame: bytes) -> None:
        runner.stdin.write(frame)
        runner.stdin.flush()
        kind, payload = wire.next_reply(runner.stdout)
        assert kind == wire.OK, payload

    def load_and_close() -> None:
        plan = next(plans)
        for frame in (wire.load(file), prediction(plan), wire.frame(wire.UNLOAD, plan)):
            request(frame)

    plans = itertools.count()
    with subprocess.Popen([wire.RUNNER, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        runner.stdout.read(wire.GREETING_BYTES)
        process = psutil.Process(runner.pid)
        watch("runner, load and close", process, load_and_close, ROUNDS)
        request(wire.load(file))
        watch("runner, predict", process, partial(request, prediction(next(plans))), PREDICTIONS)


def soak_library(file: Path, image: np.ndarray) -> None:
    def open_and_close() -> None:
        with library.Model(file) as model:
            model.predict(image)

    watch("library, open and close", psutil.Process(), open_and_close, ROUNDS)
    with library.Model(file) as model:
        watch("library, predict", psutil.Process(), lambda: model.predict(image), PREDICTIONS)


def main() -> None:
    image = np.load(EXAMPLE / "samples" / "7.npy")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "example.ekm")
        plan = export(convert("example"), file, ["native"]).entry().plans[0].plan
        soak_runner(
            file, partial(wire.predict, {plan.inputs[0].memory: image.tobytes()}, [(plan.outputs[0].memory, 40)])
        )
        soak_library(file, image)


if __name__ == "__main__":
    main()
