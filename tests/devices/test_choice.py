"""`local` cannot ask the runner which stored plan an app would run. This holds its rule to the runner's."""

from dataclasses import replace

import pytest

from edgekit.devices import open_device
from edgekit.devices.local_choice import nearest_first
from edgekit.errors import DeviceError
from edgekit.modelfile import StoredPlan
from edgekit.plan import Image, Memory, Plan, Program
from edgekit.plan.description import PHONE_FAMILIES
from tests.fake_driver import POCL, fake_driver

TARGETS = ("desktop", "powervr", "portable", "cpu", "mali", "adreno")
GPUS = ["Hollow GPU", *(f"The {word.title()} 9" for pair in PHONE_FAMILIES.items() for word in pair)]


def plan(target, *memories, programs=()):
    return Plan(target, "fp32", memories, programs, (), (), ())


@pytest.mark.parametrize("settings", [{"real": POCL}, *({"device_name": name} for name in GPUS)], ids=str)
@pytest.mark.parametrize("order", [1, -1])
def test_local_ranks_plans_as_the_runner_does(tmp_path, monkeypatch, settings, order):
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(fake_driver(tmp_path, **settings)))
    with open_device("native") as device, device.open_model() as model:
        here = device.description
        owners = [("", ""), ("another", "Another GPU"), ("an old driver", here.name), (here.key, here.name)]
        plans = [StoredPlan(plan(target), key, (), name) for target in TARGETS for key, name in owners][::order]
        expected = [plans[index] for index in nearest_first(plans, here)]
        assert [plans.pop(model.load_best(plans)[0]) for _ in expected] == expected


@pytest.mark.parametrize("name", ["local", "native"])
def test_a_plan_that_the_device_cannot_load_is_passed_over(name):
    with open_device(name) as device, device.open_model() as model:
        here = device.description
        width = here.max_image_width + 1
        unfit = [
            plan("cpu", Memory("scratch", here.max_allocation_bytes + 1)),
            plan("cpu", Memory("scratch", 16 * width, Image(width, 1, half=False))),
            plan("cpu", programs=(Program("", (("broken", "kernel void broken() { oops; }"),)),)),
        ]
        own = [replace(StoredPlan(each), device_key=here.key) for each in unfit]
        assert model.load_best([StoredPlan(plan("adreno")), *own, StoredPlan(plan("portable"))])[0] == 4
        with pytest.raises(DeviceError, match=r"(?s)no plan of the model runs.*in one piece.*an image of.*oops"):
            model.load_best(own)
