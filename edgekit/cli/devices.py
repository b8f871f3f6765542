"""`edgekit devices`."""

from typing import Any

from rich.text import Text

from edgekit.api.devices import DeviceList, list_devices
from edgekit.cli import printing
from edgekit.plan import DeviceDescription


def run(**options: Any) -> DeviceList:
    found = list_devices(**options)
    rows: list[list[str | Text]] = [
        [
            each.name,
            printing.styled(each.state, "green" if each.state == "ready" else "red"),
            each.description.name if each.description else "",
            _arithmetic(each.description) if each.description else "",
            ", ".join(filter(None, [each.model, each.android_version and f"Android {each.android_version}", each.abi])),
        ]
        for each in found.devices
    ]
    headings = ["device", "state", "OpenCL", "profile", "system" * any(row[4] for row in rows)]
    printing.show(printing.table(headings, rows))
    remedies = [f"{each.name}: {each.remedy}" for each in found.devices if each.remedy]
    printing.warn(filter(None, [found.adb_problem, *remedies]))
    return found


def _arithmetic(description: DeviceDescription) -> str:
    """The profile, and what the device lacks of a desktop's arithmetic. `doctor` has the rest."""
    features = {
        "no int64": description.int64,
        "rounds toward zero": "round_to_nearest" in description.float_config,
        "no inf or NaN": "inf_nan" in description.float_config,
        "no denormals": "denormals" in description.float_config,
    }
    return ", ".join([description.profile, *(lack for lack, present in features.items() if not present)])
