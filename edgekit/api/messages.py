"""What a call says while it works: warnings, notes, a log, and bars on a terminal."""

import inspect
import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from edgekit.devices.progress import ACTIONS, Stage, reporting, terminal_bars

log = logging.getLogger("edgekit")
notes = logging.getLogger("edgekit.notes")
"""The command line always prints these, and the rest of the log with `-v`."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """At the line that called edgekit, however deep this is."""
    frames = traceback.walk_stack(inspect.currentframe())
    inside = [frame.f_globals.get("__name__", "").startswith("edgekit.") for frame, _ in frames]
    warnings.warn(message, category, stacklevel=len(inside) - inside[::-1].index(True) + 1)


@contextmanager
def working(name: str, stage: Stage) -> Iterator[None]:
    log.info("%s %s", ACTIONS[stage], name)
    with reporting(terminal_bars, name, stage, 1) as report:
        report(0)
        yield
