"""`edgekit doctor`."""

import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib import metadata

from edgekit import __version__
from edgekit.cli import printing
from edgekit.cli.devices import examine, status_of
from edgekit.cli.printing import show, size, table
from edgekit.cli.running import Outcome
from edgekit.compiler.targets import choose_target
from edgekit.devices.adb.server import INSTALL_ADB
from edgekit.devices.survey import Facts
from edgekit.files import PACKAGE, cache_folder

PACKAGES = ("numpy", "onnx", "onnxruntime", "pyopencl", "pocl-binary-distribution", "adbutils")
EXTRAS = {"tflite": "ai-edge-litert", "paddle": "paddlepaddle"}
SETTINGS = ("EDGEKIT_", "ANDROID_SERIAL", "ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_", "OCL_ICD_", "POCL_")


def run(devices: Sequence[str]) -> Outcome:
    found, adb_problem = examine(devices)
    packages = {"edgekit": __version__} | {name: version for name in PACKAGES if (version := _version(name))}
    extras = {extra: _version(package) for extra, package in EXTRAS.items()}
    runners = sorted(file.parent.name for file in PACKAGE.glob("runners/*/edgekit-runner"))
    settings = {name: value for name, value in sorted(os.environ.items()) if name.startswith(SETTINGS)}
    host = {
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "adb": shutil.which("adb"),
        "cache": str(cache_folder()),
    }
    rows = [
        ("system", host["system"]),
        ("packages", ", ".join(f"{name} {version}" for name, version in packages.items())),
        *(
            (f"extra {extra}", f"{EXTRAS[extra]} {version}" if version else f"missing: pip install 'edgekit[{extra}]'")
            for extra, version in extras.items()
        ),
        ("runners", ", ".join(runners) or "none: reinstall edgekit"),
        ("adb", adb_problem or host["adb"] or f"not on PATH. {INSTALL_ADB}"),
        ("cache", host["cache"]),
        *settings.items(),
    ]
    show(printing.styled("this computer", "bold"))
    show(table(["", ""], [(name, text or "") for name, text in rows]), indent=2)
    for facts in found:
        show(
            "", printing.styled(f"{facts.name}: {facts.state}", "bold green" if facts.state == "ready" else "bold red")
        )
        show(table(["", ""], [row for row in _rows(facts) if row[1]]), indent=2)
    installed = {"packages": packages, "extras": extras, "runners": runners, "settings": settings}
    document = {**host, **installed, "adb_problem": adb_problem, "devices": [asdict(each) for each in found]}
    return Outcome(document, status_of(found, devices))


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _rows(facts: Facts) -> Iterator[tuple[str, str]]:
    yield "remedy", facts.remedy
    yield "model", facts.model
    yield "ABI", facts.abi
    yield "Android", facts.android_version
    yield "free space", "" if facts.free_bytes is None else size(facts.free_bytes)
    yield "thermal status", "" if facts.thermal_status is None else str(facts.thermal_status)
    yield "libraries tried", "\n".join(f"{library}: {outcome}" for library, outcome in facts.libraries)
    if not (gpu := facts.description):
        return
    yield "OpenCL device", f"{gpu.name} ({gpu.vendor}, {gpu.kind}), target {choose_target(None, gpu).name}"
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
