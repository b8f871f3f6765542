"""Makes the file that ships inside an app, and the library that runs it."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from edgekit import compiler, modelfile
from edgekit.compiler.options import check_options
from edgekit.conversion import Model
from edgekit.deployment.planning import plan_for
from edgekit.devices import Device, binaries, in_parallel, open_device
from edgekit.errors import EdgekitError, UsageError
from edgekit.files import PACKAGE, atomic_file, bundled
from edgekit.modelfile import Entry, StoredPlan
from edgekit.plan import Precision


def export(
    model: Model,
    path: str | os.PathLike[str],
    devices: Sequence[Device | str] = (),
    *,
    targets: Sequence[str] = (),
    precision: Precision = "fp32",
) -> Model:
    """Writes every entry's plans to `path`, and gives the model that the file holds.

    Each device adds a plan with its tuning and kernel binaries. With devices, one target says what to compile their
    plans for. Without, each target adds a plan for any device of its kind. A portable plan is always there. `auto`
    precision needs calibrated entries. If a device fails, nothing is written.
    """
    for target in (None, *targets):
        check_options(precision, target)
    if not model.contents.has_weights:
        raise UsageError("this file is already exported. Export its source model, or the .ekm that `convert` wrote")
    if devices and len(targets) > 1:
        raise UsageError("with a device, give at most one target")
    entries = model.contents.entries

    def plans_on(device: Device | str) -> list[StoredPlan]:
        with ExitStack() as owned:
            opened = device if isinstance(device, Device) else owned.enter_context(open_device(device))
            return [_device_plan(entry, opened, precision, targets[0] if targets else None) for entry in entries]

    by_key: dict[str, list[StoredPlan]] = {}
    for plans in in_parallel(plans_on, devices):
        if isinstance(plans, EdgekitError):
            raise plans
        by_key.setdefault(plans[0].device_key, plans)
    generic = [
        [StoredPlan(plan_for(entry, compiler.generic_description(target), precision, target)) for entry in entries]
        for target in dict.fromkeys([*(() if devices else targets), "portable"])
    ]
    columns = zip(entries, zip(*by_key.values(), *generic, strict=True), strict=True)
    exported = tuple(replace(entry, plans=plans) for entry, plans in columns)
    replace(model, contents=replace(model.contents, entries=exported, has_weights=False)).save(path)
    return Model(modelfile.read(path), model.source, Path(path).absolute())


def _device_plan(entry: Entry, device: Device, precision: Precision, target: str | None) -> StoredPlan:
    description = device.description
    plan = plan_for(entry, description, precision, target)
    device.load(plan, keep=True).close()
    built = tuple(binaries.read(binaries.path_of(description.key, program)) or b"" for program in plan.programs)
    return StoredPlan(plan, description.key, built, description.name)


def library_files(folder: str | os.PathLike[str]) -> dict[Path, Path]:
    """What `export_libraries` writes, with the original of each."""
    files = {Path(folder, name): bundled("runner") / name for name in ("edgekit.cmake", "include/edgekit.h")}
    return files | {Path(folder, each.parent.name, each.name): each for each in sorted(PACKAGE.glob("runners/*/*.so"))}


def export_libraries(folder: str | os.PathLike[str]) -> list[Path]:
    """Writes `edgekit.cmake`, `include/edgekit.h` and `PLATFORM/libedgekit.so` into `folder`, and gives their paths."""
    files = library_files(folder)
    for destination, source in files.items():
        with suppress(OSError):  # writing the file then says what is wrong
            destination.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(destination) as stream:
            stream.write(source.read_bytes())
    return list(files)
