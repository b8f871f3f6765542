import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not (shutil.which("oclgrind") or os.environ.get("CI")), reason="needs Oclgrind")

SELECTION = (
    "convolution.depthwise.3.2.1@adreno/fp16/default",
    "convolution.stem.3@cpu/fp32/default",
    "linear.eight_bit_weights.int8@desktop/fp32/default",
    "movement.gather.2*@portable/fp32",
    "reduction.softmax.plain@desktop/fp32/team",
)

PLANTED = """
import os, sys
from pathlib import Path
from edgekit.plan import Dispatch, Memory, Plan, Program
from scripts.oclgrind import Simulator, restart_under_oclgrind

if "OCLGRIND_DATA_RACES" not in os.environ:
    restart_under_oclgrind()
simulator = Simulator(Path(sys.argv[1]), uninitialized=True)
for body in ("p[4 + i] = 0;", "p[0] = i;", "p[i] += 1;"):
    program = Program("", (("k", "__kernel void k(__global int *p) { int i = get_global_id(0); " + body + " }"),))
    dispatch = Dispatch(0, "k", (0,), (2, 1, 1), (1, 1, 1))
    print(simulator.report(Plan("portable", "fp32", (Memory("scratch", 16),), (program,), (dispatch,), (), ()), {}))
"""


def python(pytestconfig, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=pytestconfig.rootpath, capture_output=True, text=True)


def test_a_selection_of_kernels_is_clean(pytestconfig):
    done = python(pytestconfig, "-m", "scripts.oclgrind", *(f"--only={pattern}" for pattern in SELECTION))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("0 of ")


def test_each_kind_of_planted_fault_is_found(pytestconfig, tmp_path):
    reports = python(pytestconfig, "-c", PLANTED, str(tmp_path / "log")).stdout
    assert all(words in reports for words in ("Invalid write", "data race", "Uninitialized value"))
