"""`edgekit bench`."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgekit import deployment, tuning
from edgekit.cli import printing
from edgekit.cli.job import Job
from edgekit.cli.printing import duration, show, size, table
from edgekit.cli.racks import on_each, report_each
from edgekit.cli.running import Outcome
from edgekit.devices import Device, resolve_names
from edgekit.errors import UsageError
from edgekit.files import atomic_file
from edgekit.verification.report.text import node_cell

Measured = tuple[float, tuning.Benchmark, tuning.Profile | None]
"""With the seconds that loading took."""


def run(
    devices: Sequence[str], runs: int, layers: bool, trace: Path | None, target: str | None, **options: Any
) -> Outcome:
    job = Job(**options)
    model = job.ready()
    entry = model.entry()
    inputs, names = job.timing_inputs(entry), resolve_names(devices)
    if trace and len(names) > 1:
        raise UsageError("--trace takes one device at a time")
    if len(model.entries) > 1:
        printing.note(f"timing entry {entry.name}. Choose another with --entry: {', '.join(model.entries[1:])}")

    def measure(device: Device) -> Measured:
        began = time.perf_counter()
        with deployment.deploy(model, device, precision=job.precision, target=target, entry=entry.name) as predictor:
            load_s, benchmark = time.perf_counter() - began, tuning.benchmark(predictor, inputs, runs)
            return load_s, benchmark, tuning.profile(predictor.loaded) if layers or trace else None

    def report(name: str, found: Measured) -> dict[str, Any]:
        load_s, benchmark, profile = found
        show(printing.styled(f"{job.name} on {name}", "bold"))
        if profile and layers:
            _show_layers(profile)
        _show_benchmark(benchmark, load_s, runs)
        if profile and trace:
            with atomic_file(trace) as stream:
                stream.write(json.dumps(profile.trace()).encode())
            show(f"wrote {trace}")
        measured = asdict(benchmark) | (asdict(profile) if profile else {})
        return {"entry": entry.name, "runs": runs, "load_s": load_s, **measured}

    results, status = report_each(on_each(names, measure), report)
    return Outcome({"model": job.name, "results": results}, status)


def _show_benchmark(found: tuning.Benchmark, load_s: float, runs: int) -> None:
    rows = [
        (
            "latency",
            f"{duration(found.median_s)} median, {duration(found.p90_s)} p90, over {printing.counted(runs, 'run')}",
        ),
        ("compute", f"{duration(found.compute_s)} in {printing.counted(found.dispatches, 'dispatch')}"),
        ("transfer", duration(found.transfer_s)),
        ("start", f"{duration(load_s)} to load, {duration(found.first_s)} for the first run"),
        ("memory", f"{size(found.weight_bytes)} of weights, {size(found.activation_bytes)} of activations"),
    ]
    if found.thermal_status is not None:
        rows.append(("thermal status", f"{found.thermal_status} (from 0, not throttled, to 6)"))
    show(table(["", ""], rows), indent=2)


def _show_layers(profile: tuning.Profile) -> None:
    total_s = sum(layer.seconds for layer in profile.layers) or 1
    rows = [
        [
            *(str(index), node_cell(layer.sources), layer.kernel),
            *(f"{layer.seconds * 1e3:.3f}", f"{layer.seconds / total_s:.1%}"),
            *(f"{layer.gflops:.1f}", f"{layer.gigabytes_per_s:.1f}"),
        ]
        for index, layer in enumerate(profile.layers)
    ]
    peaks = ["", "the device's measured peak", *[""] * 3]
    peaks += [f"{profile.peak_gflops:.1f}", f"{profile.peak_gigabytes_per_s:.1f}"]
    show(table([">layer", "nodes", "kernel", ">ms", ">share", ">GFLOP/s", ">GB/s"], [*rows, peaks]), "", indent=2)
