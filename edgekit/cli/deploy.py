"""`edgekit deploy`: `verify`, and then a short timing."""

import time
from typing import Any

from edgekit import tuning
from edgekit.cli import printing, verify
from edgekit.cli.job import Job
from edgekit.cli.printing import duration, log
from edgekit.cli.running import Outcome
from edgekit.deployment import Predictor
from edgekit.verification import Report

TIMING_S = 1.0
FEWEST_RUNS, MOST_RUNS = 3, 50


def run(**options: Any) -> Outcome:
    return verify.run(measure=_time, show_measurements=_show_times, **options)


def _time(job: Job, predictor: Predictor) -> dict[str, Any]:
    loaded = predictor.loaded
    log.info("timing %d dispatches for %s on %s", len(loaded.plan.dispatches), loaded.plan.target, loaded.device.name)
    inputs = job.timing_inputs(loaded.entry)
    began = time.perf_counter()
    predictor.predict(inputs)
    runs = min(max(int(TIMING_S / (time.perf_counter() - began)), FEWEST_RUNS), MOST_RUNS)
    median_s, p90_s = tuning.latency(predictor, inputs, runs)
    return {"median_s": median_s, "p90_s": p90_s, "runs": runs}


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
