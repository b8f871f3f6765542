import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np

from edgekit.compiler.options import CompileOptions
from edgekit.conversion import load
from edgekit.oracles.onnx import OnnxOracle
from edgekit.verification import verify
from edgekit.verification.repro import FILES
from scripts import mutate
from tests.verification.networks import chain, network, write


def replay(folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", folder / "replay.sh", "--json"], capture_output=True, text=True, env=environment)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)["results"][0]


def test_an_overflow_is_cut_down_to_three_nodes_that_fail_when_replayed(tmp_path, local_device):
    folder = tmp_path / "a b;$(touch x)"
    report = verify(chain(tmp_path, 1, 1e3, 1e3, 1e-3, 1e-3), [local_device], precision="fp16", repro=folder)
    assert report.results[0].repro == folder
    assert {path.name for path in folder.iterdir()} == set(FILES)  # which are kept off what is read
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


def test_a_difference_from_the_reference_is_replayed_against_it(tmp_path, local_device):
    text = "(float[8] x) => (float[8] y) { y = Mul(x, gain) }"
    model = network(tmp_path, text, gain=2.0).with_reference(write(tmp_path / "other.onnx", text, gain=2.01))
    verify(model, [local_device], repro=tmp_path / "repro")
    assert replay(tmp_path / "repro")["fault"]["kind"] == "import"


def test_a_misread_node_is_replayed_on_the_source_cut_behind_it(tmp_path, local_device, monkeypatch):
    model = network(tmp_path, "(float[8] x) => (float[8] y) { wave = Sin(x) y = Neg(wave) }")
    run, trace = OnnxOracle.run, OnnxOracle.trace
    monkeypatch.setattr(OnnxOracle, "run", lambda *given: {name: 2 * x for name, x in run(*given).items()})
    monkeypatch.setattr(OnnxOracle, "trace", lambda *given: {name: 2 * x for name, x in trace(*given).items()})
    (result,) = verify(model, [local_device], repro=tmp_path / "repro").results
    assert (result.fault.kind, result.fault.nodes) == ("import", ("wave",))
    assert f"{model.source.path} --output-tensor=wave" in (tmp_path / "repro" / "replay.sh").read_text()


def test_a_pass_writes_nothing(residual, local_device, tmp_path):
    assert verify(residual, [local_device], repro=tmp_path / "repro").passed
    assert not (tmp_path / "repro").exists()
