"""`fp16-math` on a driver that multiplies in half. PoCL does not, and there it is `fp16`."""

import os
import platform

import pytest

from edgekit import conformance
from edgekit.compiler import compile_graph
from edgekit.conformance.trials import choose_trials
from edgekit.devices import open_device

VARIABLE = "EDGEKIT_TEST_HALF_DRIVER"


@pytest.fixture
def device(monkeypatch):
    if not (library := os.environ.get(VARIABLE)):
        is_installed = os.environ.get("CI") and platform.machine() == "x86_64"
        (pytest.fail if is_installed else pytest.skip)(f"{VARIABLE} names no OpenCL library with cl_khr_fp16")
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", library)
    with open_device("native") as opened:
        yield opened


@pytest.mark.parametrize("only", ["convolution*@adreno/fp16-math/default", "linear*@mali/fp16-math/default"])
def test_kernels_that_multiply_in_half_pass_the_selftest(device, only):
    trials = choose_trials(device.description, 0, only)
    plans = (compile_graph(trial.graph, device.description, trial.options) for trial in trials)
    assert any(layer.half_math for plan in plans for layer in plan.layers)
    assert list(map(str, conformance.run(device, only=only).failures)) == []
