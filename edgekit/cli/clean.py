"""`edgekit clean`."""

from typing import Any

from edgekit.api.devices import CleanReport, clean
from edgekit.cli import printing
from edgekit.cli.running import fail


def run(**options: Any) -> CleanReport:
    report = clean(**options)
    for place, size_bytes in report.freed_bytes.items():
        printing.show(f"{place}: freed {printing.size(size_bytes)}")
    for error in report.errors.values():
        fail(error)
    return report
