"""Fuzzes the host's .ekm reader with Hypothesis, recomputing checksums, and reports its coverage of the package.

python -m scripts.fuzz_modelfile [--seconds 600]        (needs the `coverage` package)
"""

import argparse
import time
from dataclasses import replace

import coverage
from hypothesis import given, seed, settings
from hypothesis import strategies as st


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    deadline = time.monotonic() + parser.parse_args().seconds

    measured = coverage.Coverage(data_file=None, include="*/edgekit/modelfile/*", omit="*/generated/*")
    measured.start()
    from tests.modelfile.samples import check_refused_or_usable, damaged, sample_file, to_bytes

    files = st.one_of(damaged(to_bytes(replace(sample_file(), has_weights=weights))) for weights in (True, False))
    tried = 0

    @settings(max_examples=500, deadline=None, database=None)
    @given(files)
    def fuzz(file: bytes) -> None:
        nonlocal tried
        tried += 1
        check_refused_or_usable(file)

    while time.monotonic() < deadline:
        seed(time.time_ns())(fuzz)()
    measured.stop()
    measured.report(show_missing=True)
    print(f"{tried} damaged files, no finding")


if __name__ == "__main__":
    main()
