"""`edgekit tune`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from edgekit import tuning
from edgekit.cli import printing
from edgekit.cli.job import Job
from edgekit.cli.printing import counted, duration, show
from edgekit.cli.racks import on_each, report_each
from edgekit.cli.running import Outcome
from edgekit.deployment import tuning_store
from edgekit.devices import Device, resolve_names
from edgekit.errors import UsageError
from edgekit.files import guard, will_read
from edgekit.modelfile import Entry


def run(
    path: str | None,
    devices: Sequence[str],
    budget: float,
    export_path: Path | None,
    import_paths: Sequence[Path],
    target: str | None,
    **options: Any,
) -> Outcome:
    if not (path or export_path or import_paths):
        raise UsageError("give a MODEL to tune, or --export or --import")
    if not 0 < budget < math.inf:
        raise UsageError(f"--budget is a number of seconds above 0, not {budget:g}")
    will_read(import_paths, guard.TUNING)
    job = Job(path, **options) if path else None
    entries = job.ready().contents.entries if job else ()  # so that a refusal leaves the store as it was
    imported = [table for file in import_paths for table in tuning_store.import_file(file).values()]
    for table in imported:
        show(f"imported {counted(len(table.schedules), 'result')} for {table.device_name}")
    results: list[dict[str, Any]] = []
    status = 0
    if job:
        results, status = _tune(job, entries, devices, budget, target)
    if export_path:
        tuning_store.export_file(export_path)
        show(f"wrote {export_path}")
    return Outcome({"results": results, "imported": [table.device_name for table in imported]}, status)


def _tune(
    job: Job, entries: Sequence[Entry], devices: Sequence[str], budget_s: float, target: str | None
) -> tuple[list[dict[str, Any]], int]:
    """The entries share the budget."""
    share_s = budget_s / len(entries)
    inputs, names = {entry.name: job.timing_inputs(entry) for entry in entries}, resolve_names(devices)
    with printing.progress_bars() as add_bar:

        def tune(device: Device) -> dict[str, tuning.TuningResult]:
            bar = partial(add_bar(f"{device.name}: tuning"), total=share_s)
            return {
                entry.name: tuning.tune(entry, device, inputs[entry.name], share_s, job.precision, target, bar)
                for entry in entries
            }

        outcomes = on_each(names, tune, bars=False)
    return report_each(outcomes, _report)


def _report(device: str, results: dict[str, tuning.TuningResult]) -> dict[str, Any]:
    for entry, result in results.items():
        title = device + f" [{entry}]" * (len(results) > 1)
        times = f"{duration(result.before_s)} before, {duration(result.after_s)} after"
        counts = f"{counted(result.tried, 'candidate')} tried, {result.rejected} rejected, {result.changed} kept"
        show(f"{title}: {times}; {counts}")
    return {"entries": [{"name": entry, **asdict(result)} for entry, result in results.items()]}
