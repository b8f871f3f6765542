"""Runs a command's work on several devices at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from edgekit.cli.running import fail
from edgekit.devices import Device, in_parallel, open_device
from edgekit.devices.progress import terminal_bars
from edgekit.errors import EdgekitError

Found = TypeVar("Found")


def on_each(
    names: Sequence[str], work: Callable[[Device], Found], bars: bool = True
) -> dict[str, Found | EdgekitError]:
    """Without `bars`, pushes and builds show none, since the command has its own."""

    def open_and_work(name: str) -> Found:
        with open_device(name, terminal_bars if bars else lambda progress: None) as device:
            return work(device)

    return dict(zip(names, in_parallel(open_and_work, names), strict=True))


def report_each(
    outcomes: Mapping[str, Found | EdgekitError], report: Callable[[str, Found], Mapping[str, Any]]
) -> tuple[list[dict[str, Any]], int]:
    """Each device's part of the JSON document, from `report` or from its error; and the errors' exit status."""
    results: list[dict[str, Any]] = []
    status = 0
    for name, outcome in outcomes.items():
        if isinstance(outcome, EdgekitError):
            results.append({"device": name, "error": str(outcome)})
            status = max(status, fail(outcome))
        else:
            results.append({"device": name, "error": None, **report(name, outcome)})
    return results, status
