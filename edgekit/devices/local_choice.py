"""The order in which `local` tries an entry's stored plans.

The rule is the runner's, in runner/library/choose_plan.c. `local` cannot ask the runner, which does not exist on macOS
or Windows, so tests/devices/test_choice.py holds the two together.
"""

from collections.abc import Sequence

from edgekit.modelfile import StoredPlan
from edgekit.plan import DeviceDescription


def nearest_first(plans: Sequence[StoredPlan], device: DeviceDescription) -> list[int]:
    family = device.phone_family or ("desktop" if device.kind == "gpu" else None)

    def distance(index: int) -> int:
        stored = plans[index]
        generic_target = "" if stored.device_key else stored.plan.target
        steps = (
            stored.device_key == device.key,
            stored.device_name == device.name,
            generic_target in (family, device.kind),
            generic_target == "portable",
            True,
        )
        return steps.index(True)

    return sorted(range(len(plans)), key=distance)
