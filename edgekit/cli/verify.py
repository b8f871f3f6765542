"""`edgekit verify`."""

from pathlib import Path
from typing import Any

from rich.text import Text

from edgekit.api.formatting import render
from edgekit.api.verify import Reports, verify
from edgekit.cli import printing
from edgekit.cli.printing import duration, show
from edgekit.cli.running import Outcome, fail, reported
from edgekit.errors import EdgekitError
from edgekit.verification.report.results import Report


def run(models: list[str], report: Path | None, **options: Any) -> Outcome:
    def show_report(found: Report | EdgekitError) -> None:
        if isinstance(found, EdgekitError):
            fail(found)
            return
        if not all(result.error for result in found.results):
            show(render(found))
            _show_times(found)
            if report:
                show(f"wrote {report}")
        for error in dict.fromkeys(result.error for result in found.results if result.error):
            fail(error)

    found: Report | Reports = reported(
        verify, models if len(models) > 1 else models[0], report=report, on_report=show_report, **options
    )
    if isinstance(found, Reports):
        rows: list[list[str | Text]] = [
            [model, *(_cell(found, model, device) for device in found.devices)] for model in found.models
        ]
        show("", printing.table(["model", *found.devices], rows))
    return found


def _show_times(report: Report) -> None:
    several_entries = len({result.entry for result in report.results}) > 1
    for result in report.results:
        if times := result.measurements:
            title = f"{result.device}{f' [{result.entry}]' * several_entries}: " * (len(report.results) > 1)
            line = printing.styled(title, "")
            line.append(f"{duration(times['median_s'])} a prediction", "bold")
            line.append(f" (median of {times['runs']}, p90 {duration(times['p90_s'])}); ")
            line.append(f"pushed {printing.size(result.pushed_bytes)}, ")
            line.append(f"compiled {printing.counted(result.programs_compiled, 'program')}")
            printing.show(line)


def _cell(found: Reports, model: str, device: str) -> Text:
    results = [each for each in found.reports[model].results if each.device == device] if model in found.reports else []
    if not results or any(result.error for result in results):
        return printing.styled("ERROR", "bold red")
    times = [duration(each.measurements["median_s"]) for each in results if each.measurements]
    return printing.verdict(all(result.passed for result in results), ", ".join(times))
