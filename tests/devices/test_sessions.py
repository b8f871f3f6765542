"""One suite for every kind of device."""

import secrets
from dataclasses import replace

import numpy as np
import pytest

from edgekit.devices import binaries, open_device
from edgekit.errors import DeviceError
from edgekit.plan import Binding, Dispatch, Image, Memory, Plan, Program
from tests.adb_lab import PHONES
from tests.devices.plans import (
    FLOAT,
    IMAGE,
    RAMP,
    TOTAL,
    WEIGHTS,
    X,
    Y,
    assert_works,
    predict,
    running_total,
    with_packed_weights,
)

KINDS = ["local", "native", pytest.param(PHONES[0].name, marks=pytest.mark.adb, id="adb")]


@pytest.fixture(scope="module", params=KINDS)
def device(request, isolated_environment):
    if request.param == PHONES[0].name:
        PHONES[0].restore()
    with open_device(request.param) as opened:
        yield opened


@pytest.fixture
def session(device):
    with device.load(running_total()) as loaded:
        yield loaded


def floats(contents):
    return np.frombuffer(contents, FLOAT).tolist()


def plan_of_memories(*memories):
    return Plan("portable", "fp32", memories, (), (), (), ())


def test_state_is_carried_until_a_reset(session):
    predict(session, 1)
    assert floats(predict(session, 2)) == floats(100 + (RAMP + 0.5) + (2 * RAMP + 0.5))
    assert_works(session)


def test_a_range_runs_only_its_dispatches(session):
    session.write(X, np.full(16, 3, FLOAT).tobytes())
    session.run(0, 1)
    assert floats(session.read(IMAGE)) == floats(3 * RAMP + 0.5)
    assert floats(session.read(TOTAL)) == [100] * 16
    session.write(IMAGE, (-RAMP).tobytes())
    session.run(1)
    assert floats(session.read(Y)) == floats(100 - RAMP)


def test_timing_repeats_the_range(session):
    session.write(IMAGE, RAMP.tobytes())
    assert session.time(1, 2, repeats=5) > 0
    assert floats(session.read(TOTAL)) == floats(100 + 5 * RAMP)


def test_buffers_are_written_and_read_from_their_start(session):
    session.write(TOTAL, np.float32([1, 2]).data)
    session.write(TOTAL, b"")
    assert floats(session.read(TOTAL, 12)) == [1, 2, 100]
    assert floats(session.read(WEIGHTS)) == floats(RAMP)
    assert session.read(TOTAL, 0) == b""
    assert session.predict({X: bytes(64)}, [(Y, 0), (WEIGHTS, 8)]) == [b"", RAMP[:2].tobytes()]


def test_a_half_image_keeps_its_bytes(device):
    data = np.arange(24, dtype="float16").tobytes()
    with device.load(plan_of_memories(Memory("constant", 48, Image(3, 2, half=True), data))) as session:
        assert session.read(0) == data


def test_weights_are_packed_into_buffers_and_images_at_load(device):
    plan = with_packed_weights(running_total())
    with device.load(plan) as session:
        assert_works(session)
        assert session.read(len(plan.memories) - 1) == RAMP.reshape(2, 2, 4).swapaxes(0, 1).tobytes()


def test_large_predictions_sent_ahead_do_not_deadlock(device):
    size = 6_000_001
    with device.load(plan_of_memories(Memory("scratch", size))) as session:
        sent = [np.random.default_rng(seed).bytes(size) for seed in range(3)]
        waits = [session.submit({0: contents}, [(0, size)]) for contents in sent]
        assert session.read(0, 4) == sent[-1][:4]
        assert [wait() == [contents] for wait, contents in zip(waits, sent, strict=True)] == [True] * 3


def test_sessions_do_not_share_memory(device, session):
    with device.load(running_total(offset=7)) as other:
        predict(other, 5)
        assert floats(session.read(TOTAL)) == [100] * 16
        assert_works(other, offset=7)
    assert_works(session)


def test_a_group_too_large_for_the_kernel_is_halved(device):
    plan = running_total()
    huge = replace(plan.dispatches[0], global_size=(2**14, 1, 1), local_size=(2**14, 1, 1))
    with device.load(replace(plan, dispatches=(huge, plan.dispatches[1]))) as session:
        assert_works(session)


@pytest.mark.parametrize(("memory", "size"), [(X, 65), (IMAGE, 32)])
def test_a_transfer_of_the_wrong_size_is_refused_and_harms_nothing(session, memory, size):
    with pytest.raises(DeviceError):
        session.write(memory, bytes(size))
    with pytest.raises(DeviceError):
        session.read(memory, size)
    assert_works(session)


def test_a_closed_session_says_so(session):
    session.close()
    session.close()
    with pytest.raises(DeviceError, match="no longer loaded"):
        predict(session, 1)


def test_a_failed_build_names_the_kernel_and_leaves_the_device_usable(device):
    kernels = (("sound", "kernel void sound(global int *x) { *x = 1; }"), ("faulty", "kernel void faulty() { oops; }"))
    dispatch = Dispatch(0, "sound", (0,), (1, 1, 1), (1, 1, 1))
    output = Binding("x", FLOAT, (1,), 0)
    plan = Plan("portable", "fp32", (Memory("scratch", 4),), (Program("", kernels),), (dispatch,), (), (output,))
    with pytest.raises(DeviceError, match=r"(?s)faulty.*oops") as raised:
        device.load(plan)
    assert "sound" not in str(raised.value)
    with device.load(running_total()) as session:
        assert_works(session)


def test_an_allocation_past_the_limit_is_an_error(device):
    with pytest.raises(DeviceError):
        device.load(plan_of_memories(Memory("scratch", 2 * device.description.max_allocation_bytes)))


def test_kept_binaries_spare_the_next_process_its_build(device):
    plan, reports = running_total(salt=secrets.token_hex()), []
    with open_device(device.name, reports.append) as first, first.load(plan, keep=True) as session:
        assert session.programs_compiled == 1
        assert floats(session.read(TOTAL)) == [100] * 16
    assert [(each.done, each.total) for each in reports if each.stage == "build"] == [(0, 1), (1, 1)]
    assert binaries.read(binaries.path_of(device.description.key, plan.programs[0]))
    with open_device(device.name) as second, second.load(plan, keep=True) as session:
        assert (session.programs_compiled, session.pushed_bytes) == (0, 0)
        assert_works(session)


def test_every_kind_describes_the_same_driver_alike(device):
    with open_device("local") as local:
        assert replace(device.description, build_fingerprint="") == local.description
