"""Drivers that fail, crash, hang or chatter, under the runner on this computer and over adb."""

import os
import signal
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import pytest

from edgekit.compiler import compile_graph, generic_description
from edgekit.compiler.options import CompileOptions
from edgekit.conversion import EXAMPLE, convert
from edgekit.devices import binaries, open_device, runner_device
from edgekit.errors import DeviceError, RunnerDiedError
from tests.devices.plans import assert_works, named, predict, running_total
from tests.fake_driver import POCL, fake_driver

PLAN = running_total()


@dataclass
class Bench:
    name: str
    folder: Path

    def driver(self, **settings):
        fake_driver(self.folder, real=POCL, **settings)

    def deploys(self):
        """Gives the number of programs compiled."""
        with open_device(self.name) as device, device.load(PLAN, keep=True) as session:
            assert_works(session)
            return session.programs_compiled


@pytest.fixture(params=["native", pytest.param("adb", marks=pytest.mark.adb)])
def bench(request, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))
    name, folder, seen_as = "native", tmp_path, tmp_path
    if request.param == "adb":
        phone = request.getfixturevalue("phone")
        name, folder, seen_as = phone.name, phone.data, Path("/data/local/tmp")
    hostile = "a b;$(touch x)'\"*"
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(seen_as / hostile / fake_driver(folder / hostile).name))
    return Bench(name, folder / hostile)


def is_gone(process_id):
    try:
        process = psutil.Process(process_id)
        return process.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([process], timeout=10)[1]
    except psutil.NoSuchProcess:
        return True


def test_no_driver_lists_what_was_tried(bench):
    bench.driver(no_platform=True)
    with pytest.raises(DeviceError, match=r"(?s)no OpenCL driver.*libfake-opencl\.so"):
        open_device(bench.name)


def test_noise_on_stdout_changes_nothing(bench):
    bench.driver(noise=True)
    assert bench.deploys() == 1


def test_a_crash_in_a_build_is_named_and_the_device_stays_usable(bench):
    bench.driver(fault="crash", at="clBuildProgram", once=True)
    with open_device(bench.name) as device:
        with pytest.raises(DeviceError, match="the runner was ended by SIG"):
            device.load(PLAN)
        with device.load(PLAN) as session:
            assert_works(session)


def test_after_a_crash_in_a_prediction_the_session_never_answers_again(bench):
    bench.driver(fault="crash", at="clEnqueueNDRangeKernel", after=3)
    with open_device(bench.name) as device, device.load(PLAN) as session:
        assert_works(session)
        for _ in range(2):
            with pytest.raises(DeviceError, match="the runner was ended by SIG"):
                predict(session, 1)


def test_a_kernel_that_kills_the_runner_is_recognisable_and_a_new_session_works(bench):
    bench.driver()
    (program,) = PLAN.programs
    wild = program.kernels[1][1].replace("y[i] =", "y[i + (1L << 58)] =")
    crashing = replace(PLAN, programs=(replace(program, kernels=(program.kernels[0], ("accumulate", wild))),))
    with open_device(bench.name) as device:
        with device.load(crashing) as session:
            session.run(0, 1)
            for _ in range(2):
                with pytest.raises(RunnerDiedError, match=r"SIG(SEGV|BUS)"):
                    session.run(1, 2)
        with device.load(PLAN) as session:
            assert_works(session)


@pytest.mark.parametrize("call", ["clCreateBuffer", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer", "clFinish"])
def test_a_failed_call_is_an_error_and_not_a_result(bench, call):
    bench.driver(fault="fail", at=call)
    with open_device(bench.name) as device, pytest.raises(DeviceError, match=call), device.load(PLAN) as session:
        predict(session, 1)


@pytest.mark.parametrize("call", ["clEnqueueNDRangeKernel", "clEnqueueReadBuffer"])
def test_work_that_the_device_drops_is_an_error_and_not_the_last_result(bench, call):
    bench.driver(fault="drop", at=call, after=2)
    with open_device(bench.name) as device, device.load(PLAN) as session:
        assert_works(session)
        with pytest.raises(DeviceError, match="gave up its work"):
            for _ in range(2):
                predict(session, 1)


def test_a_hang_meets_its_deadline_and_the_runner_is_ended(bench, monkeypatch):
    bench.driver(fault="hang", at="clEnqueueNDRangeKernel")
    with open_device(bench.name) as device:
        monkeypatch.setattr(runner_device, "ANSWER_TIMEOUT_S", 0.3)
        with device.load(PLAN) as session:
            with pytest.raises(DeviceError, match=r"did not answer for 0\.3 s.*EDGEKIT_TIMEOUT"):
                predict(session, 1)
            assert is_gone(session.runner.process_id)


def test_a_driver_that_hangs_while_loading_meets_the_deadline(bench, monkeypatch):
    bench.driver(fault="hang", at="clGetPlatformIDs")
    monkeypatch.setenv("EDGEKIT_TIMEOUT", "1")
    with pytest.raises(DeviceError, match="did not answer for 1 s"):
        open_device(bench.name)


def test_a_build_may_take_longer_than_a_prediction(bench, monkeypatch):
    monkeypatch.setattr(runner_device, "LOAD_TIMEOUT_S", 1.5)
    bench.driver(fault="hang", at="clBuildProgram")
    with open_device(bench.name) as device:
        monkeypatch.setattr(runner_device, "ANSWER_TIMEOUT_S", 0.2)
        with pytest.raises(DeviceError, match=r"did not answer for 1\.5 s"):
            device.load(PLAN)


def test_a_frozen_runner_is_killed(bench):
    bench.driver()
    with open_device(bench.name) as device, device.load(PLAN) as session:
        session.runner.channel.timeout_s = 0.3
        os.kill(session.runner.process_id, signal.SIGSTOP)
        with pytest.raises(DeviceError, match="did not answer"):
            predict(session, 1)
        assert is_gone(session.runner.process_id)


def test_ctrl_c_ends_the_runner_and_no_stale_reply_follows(bench):
    bench.driver(fault="hang", at="clEnqueueNDRangeKernel")
    with open_device(bench.name) as device, device.load(PLAN) as session:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            predict(session, 1)
        assert is_gone(session.runner.process_id)
        with pytest.raises(DeviceError, match="interrupted"):
            predict(session, 1)


def test_bytes_that_are_not_the_protocol_are_never_a_result(bench):
    bench.driver()
    with open_device(bench.name) as device, device.load(PLAN) as session:
        session.runner.channel._received += b"driver says hello\n"
        with pytest.raises(DeviceError, match="not edgekit's protocol"):
            predict(session, 1)


@pytest.mark.parametrize("fault", ["fail", "crash"])
def test_a_binary_that_is_rejected_or_crashes_the_driver_is_rebuilt(bench, fault):
    bench.driver()
    assert bench.deploys() == 1
    bench.driver(fault=fault, at="clCreateProgramWithBinary")
    assert bench.deploys() == 1


@pytest.mark.parametrize("has_state", [False, True])
def test_a_binary_that_crashes_a_models_runner_costs_its_other_plans_only_their_state(bench, has_state):
    bench.driver()
    bench.deploys()
    bench.driver(fault="crash", at="clCreateProgramWithBinary")
    with open_device(bench.name) as device, device.open_model(keep=True) as model:
        first = model.load(named(running_total(7, salt="not cached"), "total"))
        if has_state:
            predict(first, 1)
            for attempt in (lambda: model.load(PLAN), lambda: predict(first, 1)):
                with pytest.raises(RunnerDiedError):
                    attempt()
        else:
            second = model.load(PLAN)
            assert_works(second)
            assert_works(first, offset=7)
            assert_works(second)
            assert first.runner is second.runner
    if has_state:
        assert bench.deploys() == 1


def test_a_binary_that_crashes_at_its_first_launch_is_forgotten(bench):
    bench.driver()
    bench.deploys()
    bench.driver(fault="crash", at="clEnqueueNDRangeKernel", once=True)
    with pytest.raises(DeviceError):
        bench.deploys()
    assert bench.deploys() == 1


def test_kernels_that_share_a_sum_are_right_in_smaller_groups_than_planned(tmp_path, monkeypatch):
    """A phone's limit for one kernel can be far below the device's, and is known only once the kernel is built."""
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(fake_driver(tmp_path, real=POCL, kernel_work_group_size=2)))
    inputs = {"image": np.load(EXAMPLE / "samples" / "7.npy")}
    (expected,) = onnxruntime.InferenceSession(EXAMPLE / "digits.onnx").run(None, inputs)
    plan = compile_graph(convert("example").entry().graph, generic_description("adreno"), CompileOptions("adreno"))
    texts = dict(plan.programs[0].kernels)
    assert any("barrier" in texts[each.kernel] and each.local_size[0] > 2 for each in plan.dispatches)
    with open_device("native") as device, device.load(plan) as session:
        (logits,) = session.predict({plan.inputs[0].memory: inputs["image"].tobytes()}, [(plan.outputs[0].memory, 40)])
    np.testing.assert_allclose(np.frombuffer(logits, np.float32), expected[0], atol=1e-4)


def test_a_driver_update_voids_the_binaries(bench):
    bench.driver()
    assert [bench.deploys(), bench.deploys()] == [1, 0]
    bench.driver(driver_version="updated")
    assert bench.deploys() == 1
    assert len(list(binaries.folder().iterdir())) == 2
