"""The tuner on a real device whose clock, and whose faults, are scripted."""

from dataclasses import replace
from functools import partial

import pytest

from edgekit.deployment import plan_for, tuning_store
from edgekit.devices import Device
from edgekit.errors import DeviceError
from edgekit.modelfile import Entry
from edgekit.tuning import tune
from tests.compiler.networks import Network, inputs_for


class Scripted(Device):
    """A layer takes `seconds[tile]`, 1 by default; a whole plan takes `whole` times that when it is not the default."""

    def __init__(self, device, seconds, wrong=(), crashes=(), whole=1):
        self.name, self.description, self.device = device.name, device.description, device
        self.seconds, self.wrong, self.crashes, self.whole = seconds, wrong, crashes, whole
        self.loads = 0

    def open_model(self, keep=False):
        return self.device.open_model(keep)

    def load(self, plan, keep=False):
        self.loads += 1
        tile = plan.layers[0].schedule.tile
        if tile in self.crashes:
            raise DeviceError("the driver crashed")
        if tile in self.wrong:
            blank = [
                replace(each, data=bytes(each.size_bytes), packing=None) if each.blob else each
                for each in plan.memories
            ]
            plan = replace(plan, memories=tuple(blank))
        session = self.device.load(plan)
        each_s = self.seconds.get(tile, 1)
        whole_s = each_s * (self.whole if tile in self.seconds else 1)
        session.run = partial(type(session).time, session)
        session.time = lambda start=0, stop=None, repeats=1: repeats * (whole_s if stop is None else each_s)
        return session

    def close(self):
        pass


@pytest.fixture
def entry(monkeypatch, tmp_path):
    """One depthwise convolution, whose tiles for a CPU are 7 (its default), 8, 4 and 1."""
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path))
    g = Network()
    x = g.transpose(g.input("x", "float32", (1, 7, 7, 8)), (0, 3, 1, 2))
    return Entry("", g.finish({"y": g.transpose(g.conv(x, 8, 3, groups=8), (0, 2, 3, 1))}))


def run(entry, device, budget_s=3600):
    result = tune(entry, device, inputs_for(entry.graph), budget_s, target="cpu")
    return result, plan_for(entry, device.description, target="cpu").layers[0].schedule.tile


def test_the_fastest_schedule_is_stored_and_later_plans_use_it(entry, local_device):
    result, tile = run(entry, Scripted(local_device, {(4,): 0.5, (8,): 0.7}))
    assert (result.before_s, result.after_s, result.tried, result.changed) == (1, 0.5, 3, 1)
    assert tile == (4,)


def test_faster_candidates_that_are_wrong_or_crash_are_passed_over(entry, local_device):
    result, tile = run(entry, Scripted(local_device, {(4,): 0.1, (8,): 0.1, (1,): 0.8}, wrong=[(4,)], crashes=[(8,)]))
    assert (result.rejected, tile) == (2, (1,))


def test_a_gain_that_the_whole_model_does_not_show_is_not_stored(entry, local_device):
    result, tile = run(entry, Scripted(local_device, {(4,): 0.5}, whole=3))
    assert (result.changed, result.after_s, tile) == (0, result.before_s, (7,))
    assert tuning_store.lookup(local_device.description) == {}


def test_nothing_is_tried_when_the_budget_is_spent(entry, local_device):
    device = Scripted(local_device, {(4,): 0.5})
    result, _ = run(entry, device, budget_s=0)
    assert (result.tried, device.loads) == (0, 1)


def test_a_model_that_is_wrong_untuned_is_not_tuned(entry, local_device):
    with pytest.raises(DeviceError, match="already wrong"):
        run(entry, Scripted(local_device, {}, wrong=[(7,)]))
