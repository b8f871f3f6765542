"""`edgekit selftest`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from edgekit import conformance
from edgekit.cli import printing
from edgekit.cli.printing import counted, show
from edgekit.cli.racks import on_each, report_each
from edgekit.cli.running import FAILED, Outcome
from edgekit.devices import Device, resolve_names


def run(devices: Sequence[str], seed: int, only: str | None, thorough: bool) -> Outcome:
    names = resolve_names(devices)
    with printing.progress_bars() as add_bar:

        def test(device: Device) -> conformance.Result:
            bar = add_bar(f"{device.name}: testing")
            return conformance.run(device, seed, only=only or "", thorough=thorough, on_progress=bar)

        outcomes = on_each(names, test, bars=False)
    results, status = report_each(outcomes, _report)
    passed = all(result.setdefault("passed", False) for result in results)
    return Outcome({"passed": passed, "results": results}, status or (0 if passed else FAILED))


def _report(name: str, result: conformance.Result) -> dict[str, Any]:
    failed = f"{len(result.failures)} failed, " * (not result.passed)
    counts = f"{counted(result.trials, 'trial')} of {counted(result.kernels, 'kernel')}"
    show(printing.verdict(result.passed, f"{name}: {counts}, {failed}seed {result.seed}, {result.duration_s:.0f} s"))
    for failure in result.failures:
        show(str(failure), printing.styled(f"  repeat it with: {failure.command(name)}", "dim"), indent=2)
    return {**asdict(result), "passed": result.passed}
