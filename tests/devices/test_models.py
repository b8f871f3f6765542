"""Several plans on one model, on every kind of device."""

import secrets
from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from edgekit.errors import DeviceError
from edgekit.plan import Memory
from tests.devices.plans import RAMP, TOTAL, WEIGHTS, X, Y, named, predict, running_total, with_packed_weights
from tests.devices.test_sessions import device, floats, plan_of_memories  # noqa: F401


@pytest.fixture
def model(device):  # noqa: F811
    with device.open_model() as opened:
        yield opened


def test_state_of_one_name_is_one_memory_until_a_reset(model):
    first, second = (model.load(named(running_total(offset), "total")) for offset in (1, 10))
    apart, unnamed = model.load(named(running_total(), "other")), model.load(running_total())
    assert [predict(each, 0)[0] for each in (first, second, first, apart, unnamed)] == [101, 111, 112, 100.5, 100.5]
    model.reset()
    assert [predict(each, 0)[0] for each in (second, apart, unnamed)] == [110, 100.5, 100.5]


def test_loading_and_closing_a_plan_leave_shared_state_alone(model):
    first = model.load(named(running_total(1), "total"))
    predict(first, 0)
    second = model.load(named(running_total(10), "total"))
    first.close()
    assert predict(second, 0)[0] == 111
    with pytest.raises(DeviceError, match="no longer loaded"):
        predict(first, 0)


@pytest.mark.parametrize("form", [lambda plan: plan, with_packed_weights], ids=["plain", "packed"])
def test_an_equal_constant_is_one_memory(model, form):
    first, second = (model.load(form(running_total(offset))) for offset in (1, 2))
    first.write(WEIGHTS, bytes(64))
    assert floats(second.read(WEIGHTS)) == [0] * 16


def test_one_source_packed_in_two_ways_is_two_constants(model):
    plan = with_packed_weights(running_total())
    (name, text), paint = plan.programs[1].kernels
    negating = replace(plan.programs[1], kernels=((name, text.replace("= scale", "= -scale")), paint))
    plans = (plan, with_packed_weights(running_total(), 3), replace(plan, programs=(plan.programs[0], negating)))
    for session, scale in zip([model.load(each) for each in plans], (1, 3, -1), strict=True):
        assert floats(session.read(WEIGHTS)) == floats(scale * RAMP)


def test_large_constants_arrive_whole(model):
    blobs = [secrets.token_bytes(size) for size in (1025, 1_000_003)]
    session = model.load(plan_of_memories(*(Memory("constant", len(each), data=each) for each in blobs)))
    assert [session.read(index) for index in range(2)] == blobs


def test_plans_share_scratch_and_still_run_after_it_has_grown(model):
    small = model.load(running_total())
    assert_array_equal(predict(small, 1), RAMP + 100.5)
    large = model.load(plan_of_memories(Memory("scratch", 1000), Memory("scratch", 5000)))
    large.write(1, (-RAMP).tobytes())
    large.write(0, (-RAMP).tobytes())
    assert floats(small.read(X)) == floats(small.read(Y)) == floats(-RAMP)
    assert_array_equal(predict(small, 2), 3 * RAMP + 101)


def test_a_program_is_built_once(model):
    salt = secrets.token_hex()
    assert [model.load(running_total(offset, salt=salt)).programs_compiled for offset in (1, 2)] == [1, 0]


def test_a_plan_that_fails_to_load_harms_no_other(model):
    plan = named(running_total(), "total")
    session = model.load(plan)
    predict(session, 0)
    with pytest.raises(DeviceError, match="to_image"):
        model.load(replace(plan, programs=(replace(plan.programs[0], options=""),)))
    assert floats(session.read(TOTAL)) == [100.5] * 16
    assert_array_equal(predict(session, 1), RAMP + 101)


def test_closing_a_model_closes_its_plans(model):
    session = model.load(running_total())
    model.close()
    with pytest.raises(DeviceError, match="no longer loaded"):
        predict(session, 1)
    session.close()
