"""Verifies sound models again and again. A failure in fp32, or in auto on its own calibration inputs, is a false alarm.

    python -m scripts.false_alarms --seeds 7 FOLDER/*.onnx FOLDER/*.tflite

Each run has its own inputs: three sets, or a sequence of eight for a model with state. It exits with 1 on a false
alarm. Failures in fp16 are printed too, to be read: half may really be too coarse.
"""

import argparse
import sys
import time
from collections import Counter

from edgekit import verify
from edgekit.errors import UnsupportedModelError
from scripts import known_models


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", default="local")
    parser.add_argument("--target")
    parser.add_argument("--precision", nargs="+", default=["fp32", "auto"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    runs, failures = Counter[str](), Counter[str]()
    for path in arguments.models:
        try:
            model = known_models.load(path)
        except UnsupportedModelError as error:
            print(f"{path} does not convert: {str(error).splitlines()[0]}", flush=True)
            continue
        for precision in arguments.precision:
            began, reports = time.perf_counter(), []
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
                inputs = known_models.input_sets(model, seed)
                report = verify(model, arguments.device, inputs=inputs, precision=precision, target=arguments.target)
                runs[precision] += 1
                failures[precision] += not report.passed
                if not report.passed:
                    print(f"seed {seed}: {report}", flush=True)
                worst = max((output.relative_error for output in report.results[0].outputs), default=0)
                reports.append((worst, report.calibration.half_fraction if report.calibration else None))
            errors, halves = zip(*reports, strict=True)
            kept = f", {min(halves):.0%} to {max(halves):.0%} in half" if precision == "auto" else ""
            each_s = (time.perf_counter() - began) / arguments.seeds
            print(f"{path} {precision}: largest error {max(errors):.1e}{kept}, {each_s:.1f} s a run", flush=True)
    for precision, count in runs.items():
        print(f"{precision}: {failures[precision]} of {count} runs fail")
    return int(failures["fp32"] + failures["auto"] > 0)


if __name__ == "__main__":
    sys.exit(main())
