import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np

from edgekit.compiler.options import CompileOptions
from edgekit.conversion import load
from edgekit.verification import verify
from scripts import mutate
from tests.verification.networks import chain


def replay(folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", folder / "replay.sh", "--json"], capture_output=True, text=True, env=environment)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)["results"][0]


def test_an_overflow_is_cut_down_to_three_nodes_that_fail_when_replayed(tmp_path, local_device):
    folder = tmp_path / "a b;$(touch x)"
    report = verify(chain(tmp_path, 1, 1e3, 1e3, 1e-3, 1e-3), [local_device], precision="fp16", repro=folder)
    assert report.results[0].repro == folder
    assert len(load(folder / "model.ekm").entry().graph.nodes) <= 3
    assert "kernel" in (folder / "kernels.cl").read_text()
    assert json.loads((folder / "device.json").read_text())["name"] == local_device.description.name
    actual, expected = (np.load(folder / f"{name}.npz") for name in ("actual", "expected"))
    assert all(np.isfinite(array).all() for array in expected.values())
    assert any(np.isinf(array).any() for array in actual.values())
    replayed = replay(folder)
    assert replayed["fault"]["kind"] == "overflow"
    assert "r2" in replayed["first_bad_layer"]["nodes"]


def test_a_fault_of_one_plan_is_kept_with_that_plan(residual, local_device, tmp_path):
    subject = mutate.Subject(residual, local_device, CompileOptions())
    index, mutant = next(mutate.mutants(subject, subject.compile(), mutate.overlapping_memory, random.Random(0)))
    verify(subject.shipping(mutant), [local_device], repro=tmp_path / "repro")
    assert replay(tmp_path / "repro")["first_bad_layer"]["index"] == index


def test_a_pass_writes_nothing(residual, local_device, tmp_path):
    assert verify(residual, [local_device], repro=tmp_path / "repro").passed
    assert not (tmp_path / "repro").exists()
