"""`edgekit verify`, and the part of `deploy` that is the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text

from edgekit import verification
from edgekit.cli import printing
from edgekit.cli.job import Job
from edgekit.cli.printing import log, show
from edgekit.cli.running import Outcome, fail
from edgekit.deployment import Predictor
from edgekit.devices import resolve_names
from edgekit.errors import EdgekitError, UsageError
from edgekit.verification import Report, Result
from edgekit.verification.repro import will_write_repro


def run(
    paths: Sequence[str],
    devices: Sequence[str],
    target: str | None,
    layers: bool,
    rtol: float | None,
    atol: float | None,
    seed: int,
    reference: str | None,
    report: Path | None,
    repro: Path | None,
    measure: Callable[[Job, Predictor], Mapping[str, Any]] | None = None,
    show_measurements: Callable[[Report], None] = lambda report: None,
    **options: Any,
) -> Outcome:
    names: list[str] = []
    will_write_repro(repro)

    def check(job: Job) -> Report:
        model = job.model.with_reference(reference) if reference else job.model
        inputs, calibration = job.input_sets(job.inputs), job.input_sets(job.calibrate)
        names[:] = names or resolve_names(devices)  # after the model, whose faults are quicker to mend
        log.info("verifying on %s", ", ".join(names))
        found = verification.verify(
            model,
            names,
            inputs=inputs,
            precision=job.precision,
            target=target,
            layers=layers,
            rtol=rtol,
            atol=atol,
            seed=seed,
            calibration=calibration,
            repro=repro,
            measure=partial(measure, job) if measure else None,
        )
        found = replace(found, model=job.name)
        if not all(result.error for result in found.results):
            show(verification.render(found))
            show_measurements(found)
            if report:
                found.save_html(report)
                show(f"wrote {report}")
        for error in dict.fromkeys(result.error for result in found.results if result.error):
            fail(error)
        return found

    if len(paths) == 1:
        found = check(Job(paths[0], **options))
        return Outcome(found.to_json(), found.exit_status)
    if reference or report or repro:
        raise UsageError("--reference, --report and --repro take one model at a time")
    reports: dict[str, Report | EdgekitError] = {}
    for path in dict.fromkeys(paths):
        try:
            reports[path] = check(Job(path, **options))
        except EdgekitError as error:
            reports[path] = error
            fail(error)
    return _summarize(reports, names)


def _summarize(reports: Mapping[str, Report | EdgekitError], devices: Sequence[str]) -> Outcome:
    """One table and one document for several models. One that could not run has no results, but an error."""
    rows: list[list[str | Text]] = []
    results, warnings, errors = [], [], {}
    for path, report in reports.items():
        if isinstance(report, EdgekitError):
            errors[path] = str(report)
            rows.append([path, *(_cell([]) for _ in devices)])
            continue
        results += [{"model": path, **result} for result in report.to_json()["results"]]
        warnings += [f"{path}: {warning}" for warning in report.warnings]
        rows.append([path, *(_cell([each for each in report.results if each.device == name]) for name in devices)])
    show("", printing.table(["model", *devices], rows))
    status = max(report.exit_status for report in reports.values())
    return Outcome({"passed": not status, "results": results, "warnings": warnings, "errors": errors}, status)


def _cell(results: Sequence[Result]) -> Text:
    if not results or any(result.error for result in results):
        return printing.styled("ERROR", "bold red")
    times = [printing.duration(each.measurements["median_s"]) for each in results if each.measurements]
    return printing.verdict(all(result.passed for result in results), ", ".join(times))
