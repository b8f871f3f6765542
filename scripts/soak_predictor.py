"""Measures what the transport adds to a prediction of the example, and growth over many predictions and loads.

scripts/adb-lab/lab python -m scripts.soak_predictor --device 127.0.0.1:6001 [--predictions 10000] [--loads 200]

The runner must be a process of this computer: `native`, or a device of the lab. Growth is measured from a tenth of the
way, after allocators have settled. The exit status is 1 when anything grew.
"""

import argparse
import gc
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import psutil

from edgekit.conversion import EXAMPLE, convert
from edgekit.deployment import deploy

NOISE_BYTES = 2**20


def grew(title: str, step: Callable[[], object], count: int, processes: dict[str, psutil.Process]) -> bool:
    readings = []
    for steps in (count // 10, count - count // 10):
        for _ in range(steps):
            step()
        gc.collect()
        readings.append([(each.memory_info().rss, each.num_fds()) for each in processes.values()])
    found = False
    for name, (memory, descriptors), (memory_after, descriptors_after) in zip(processes, *readings, strict=True):
        change = f"{(memory_after - memory) / 1024:+.0f} KiB, {descriptors_after - descriptors:+} descriptors"
        print(f"{count} {title}, {name}: {change}")
        found |= memory_after - memory > NOISE_BYTES or descriptors_after > descriptors
    return found


def median_ms(measure: Callable[[], float]) -> float:
    return 1000 * statistics.median(measure() for _ in range(500))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="native")
    parser.add_argument("--predictions", type=int, default=10_000)
    parser.add_argument("--loads", type=int, default=200)
    arguments = parser.parse_args()
    model, sample, host = convert("example"), np.load(EXAMPLE / "samples/3.npy"), {"host": psutil.Process()}

    with deploy(model, arguments.device) as predictor:
        session = predictor.loaded.session

        def timed_prediction() -> float:
            began = time.perf_counter()
            predictor.predict(sample)
            return time.perf_counter() - began

        whole, compute = median_ms(timed_prediction), median_ms(session.time)
        print(f"a prediction takes {whole:.2f} ms and its kernels {compute:.2f} ms: {whole - compute:.2f} ms are added")
        both = host | {"runner": psutil.Process(session.runner.process_id)}
        results = predictor.stream(itertools.repeat(sample))
        growth = [
            grew("predictions", lambda: predictor.predict(sample), arguments.predictions, both),
            grew("streamed predictions", lambda: next(results), arguments.predictions, both),
        ]

    def load_and_close() -> None:
        with deploy(model, arguments.device) as predictor:
            assert predictor.predict(sample)["logits"].argmax() == 3
            runner = psutil.Process(predictor.loaded.session.runner.process_id)
        assert not runner.is_running()

    growth.append(grew("loads, each with a runner that ends", load_and_close, arguments.loads, host))
    sys.exit(any(growth))


if __name__ == "__main__":
    main()
