"""Fuzzes the runner's file reader and protocol, one after the other, and reports the coverage of each source file.

python -m scripts.fuzz_runner FOLDER [--seconds 600]

It needs clang, its sanitizers and LLVM's tools. The folder keeps the corpus for the next run, and any finding.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.runner import fuzzing


def llvm(folder: Path, tool: str, *arguments: str | Path) -> None:
    path = subprocess.check_output(["clang", f"-print-prog-name={tool}"], text=True).strip()
    subprocess.run([path, *arguments], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    fuzzing.build_targets(folder, coverage=True)
    for target in fuzzing.TARGETS:
        result = fuzzing.fuzz(folder, target, f"-max_total_time={arguments.seconds}")
        if result.returncode:
            sys.exit(result.stderr[-8000:])
        print(f"{target}: {result.stderr.splitlines()[-1]}, no finding", flush=True)
    first, second = fuzzing.TARGETS
    llvm(folder, "llvm-profdata", "merge", f"{first}.profraw", f"{second}.profraw", "-o", "all.profdata")
    llvm(folder, "llvm-cov", "report", first, "-object", second, "-instr-profile=all.profdata", *fuzzing.FUZZED)


if __name__ == "__main__":
    main()
