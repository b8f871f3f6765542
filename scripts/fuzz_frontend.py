"""Fuzzes a frontend: python -m scripts.fuzz_frontend {tflite,paddle} [--seconds 600] [--first 0]

Prints each kind of finding once, with the number that repeats it. Needs the format's extra.
"""

import argparse
import itertools
import resource
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

MEMORY_LIMIT_BYTES = 8 << 30
SLOW_S = 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["tflite", "paddle"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--first", type=int, default=0, help="the number of the first mutant")
    options = parser.parse_args()
    fuzzer = import_module(f"tests.frontends.{options.format}.fuzzing")
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    findings, converted = set(), 0
    with tempfile.TemporaryDirectory() as scratch:
        seeds, deadline = fuzzer.seed_models(Path(scratch)), time.monotonic() + options.seconds
        for number in itertools.count(options.first):
            started, finding = time.thread_time(), ""
            try:
                converted += fuzzer.fuzz(seeds, number, Path(scratch, "mutant"))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                finding = f"{type(error).__name__} at {place.filename}:{place.lineno}"
            if time.thread_time() - started > SLOW_S:
                finding = f"mutant {number} took over {SLOW_S} s"
            if finding and finding not in findings:
                findings.add(finding)
                print(f"--first {number}: {finding}", flush=True)
            if time.monotonic() > deadline:
                break
    print(f"{number + 1 - options.first} mutants, {converted} converted, {len(findings)} findings")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
