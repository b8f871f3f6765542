"""`edgekit devices`, and the survey that `doctor` prints in full."""

from collections.abc import Sequence
from dataclasses import asdict

from rich.text import Text

from edgekit.cli import printing
from edgekit.cli.running import Outcome
from edgekit.devices import in_parallel, resolve_names, survey
from edgekit.devices.survey import Facts
from edgekit.errors import DeviceError, EdgekitError
from edgekit.plan import DeviceDescription


def run(devices: Sequence[str]) -> Outcome:
    found, adb_problem = examine(devices)
    rows: list[list[str | Text]] = [
        [
            each.name,
            printing.styled(each.state, "green" if each.state == "ready" else "red"),
            each.description.name if each.description else "",
            _arithmetic(each.description) if each.description else "",
            ", ".join(filter(None, [each.model, each.android_version and f"Android {each.android_version}", each.abi])),
        ]
        for each in found
    ]
    headings = ["device", "state", "OpenCL", "profile", "system" * any(row[4] for row in rows)]
    printing.show(printing.table(headings, rows))
    printing.warn(filter(None, [adb_problem, *(each.remedy and f"{each.name}: {each.remedy}" for each in found)]))
    return Outcome({"devices": list(map(asdict, found)), "adb_problem": adb_problem}, status_of(found, devices))


def _arithmetic(description: DeviceDescription) -> str:
    """The profile, and what the device lacks of a desktop's arithmetic. `doctor` has the rest."""
    features = {
        "no int64": description.int64,
        "rounds toward zero": "round_to_nearest" in description.float_config,
        "no inf or NaN": "inf_nan" in description.float_config,
        "no denormals": "denormals" in description.float_config,
    }
    return ", ".join([description.profile, *(lack for lack, present in features.items() if not present)])


def examine(names: Sequence[str]) -> tuple[list[Facts], str | None]:
    """Of the devices named, or of all. With them, why adb could list none."""
    adb_problem = None
    if names:
        names = resolve_names(names)
    else:
        try:
            names = survey.attached_names()
        except DeviceError as error:
            adb_problem = str(error)
        names = [*names, *survey.local_names()]
    found = [
        Facts(name, "failed", str(facts)) if isinstance(facts, EdgekitError) else facts
        for name, facts in zip(names, in_parallel(survey.examine, names), strict=True)
    ]
    return found, adb_problem


def status_of(found: Sequence[Facts], named: Sequence[str]) -> int:
    """Device trouble when one that was named cannot be used, or when none can."""
    ready = [each.state == "ready" for each in found]
    return 0 if (all(ready) if named else any(ready)) else DeviceError.exit_status
