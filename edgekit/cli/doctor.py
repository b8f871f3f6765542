"""`edgekit doctor`."""

from collections.abc import Iterator
from typing import Any

from edgekit.api.devices import EXTRAS, DeviceFacts, DoctorReport, doctor
from edgekit.api.formatting import INSTALL_ADB
from edgekit.cli import printing
from edgekit.cli.printing import show, size, table


def run(**options: Any) -> DoctorReport:
    found = doctor(**options)
    rows = [
        ("system", found.system),
        ("packages", ", ".join(f"{name} {version}" for name, version in found.packages.items())),
        *(
            (f"extra {extra}", f"{EXTRAS[extra]} {version}" if version else f"missing: pip install 'edgekit[{extra}]'")
            for extra, version in found.extras.items()
        ),
        ("runners", ", ".join(found.runners) or "none: reinstall edgekit"),
        ("adb", found.adb_problem or found.adb or f"not on PATH. {INSTALL_ADB}"),
        ("cache", found.cache),
        *found.settings.items(),
    ]
    show(printing.styled("this computer", "bold"))
    show(table(["", ""], rows), indent=2)
    for facts in found.devices:
        style = "bold green" if facts.state == "ready" else "bold red"
        show("", printing.styled(f"{facts.name}: {facts.state}", style))
        show(table(["", ""], [row for row in _rows(facts) if row[1]]), indent=2)
    return found


def _rows(facts: DeviceFacts) -> Iterator[tuple[str, str]]:
    yield "remedy", facts.remedy
    yield "model", facts.model
    yield "ABI", facts.abi
    yield "Android", facts.android_version
    yield "free space", "" if facts.free_bytes is None else size(facts.free_bytes)
    yield "thermal status", "" if facts.thermal_status is None else str(facts.thermal_status)
    yield "libraries tried", "\n".join(f"{library}: {outcome}" for library, outcome in facts.libraries)
    if not (gpu := facts.description):
        return
    yield "OpenCL device", f"{gpu.name} ({gpu.vendor}, {gpu.kind}), target {facts.target}"
    yield "version", f"{gpu.device_version}, driver {gpu.driver_version}"
    yield "platform", f"{gpu.platform_name}, {gpu.platform_version}"
    yield "build", gpu.build_fingerprint
    sides = "x".join(map(str, gpu.max_work_item_sizes))
    yield "work-groups", f"up to {gpu.max_work_group_size} items ({sides}) on {gpu.compute_units} compute units"
    amounts = map(size, (gpu.global_memory_bytes, gpu.max_allocation_bytes, gpu.local_memory_bytes))
    yield "memory", "{} global, {} in one allocation, {} local".format(*amounts)
    yield "images", f"up to {gpu.max_image_width}x{gpu.max_image_height}" if gpu.max_image_width else "none"
    half = ["storage", *["images"] * gpu.half_images, *["arithmetic"] * gpu.half_arithmetic]
    yield "half", ", ".join(half)
    yield "profile", f"{gpu.profile}, {'with' if gpu.int64 else 'without'} 64-bit integers"
    yield "float arithmetic", ", ".join(gpu.float_config)
    yield "half arithmetic", ", ".join(gpu.half_config)
    yield "extensions", " ".join(gpu.extensions)
