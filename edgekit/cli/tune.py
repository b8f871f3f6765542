"""`edgekit tune`."""

from pathlib import Path
from typing import Any

from edgekit.api.tune import TuneReport, tune
from edgekit.cli.printing import counted, duration, show
from edgekit.cli.running import fail, reported


def run(export_to: Path | None, **options: Any) -> TuneReport:
    report = reported(tune, export_to=export_to, **options)
    for table in report.imported:
        show(f"imported {counted(table.results, 'result')} for {table.device_name}")
    for result in report.results:
        if result.error:
            fail(result.error)
        for entry in result.entries:
            title = result.device + f" [{entry.name}]" * (len(result.entries) > 1)
            times = f"{duration(entry.before_s)} before, {duration(entry.after_s)} after"
            counts = f"{counted(entry.tried, 'candidate')} tried, {entry.rejected} rejected, {entry.changed} kept"
            show(f"{title}: {times}; {counts}")
    if export_to:
        show(f"wrote {export_to}")
    return report
