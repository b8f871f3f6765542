"""Reports of pushes and builds, and the bars that show them on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import rich.console
import rich.progress

Stage = Literal["push", "build"]


@dataclass(frozen=True)
class Progress:
    """`done` of `total` bytes pushed, or programs built. A stage ends with `done == total`, even when it fails."""

    device: str
    stage: Stage
    done: int
    total: int


OnProgress = Callable[[Progress], None]


@contextmanager
def reporting(on_progress: OnProgress, device: str, stage: Stage, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the amount done. A stage that never calls it is not reported."""
    started = False

    def report(done: int) -> None:
        nonlocal started
        if done < total:
            started = True
            on_progress(Progress(device, stage, done, total))

    try:
        yield report
    finally:
        if started:
            on_progress(Progress(device, stage, total, total))


class TerminalBars:
    """One bar on stderr for each device at work, from any number of threads. Silent unless stderr is a terminal."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks: dict[tuple[str, Stage], rich.progress.TaskID] = {}
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
            console=rich.console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    def __call__(self, progress: Progress) -> None:
        if not sys.stderr.isatty():
            return
        key = (progress.device, progress.stage)
        with self._lock:
            if key not in self._tasks:
                action = "pushing" if progress.stage == "push" else "building kernels"
                self._tasks[key] = self._bars.add_task(f"{progress.device}: {action}", total=progress.total)
                self._bars.start()
            self._bars.update(self._tasks[key], completed=progress.done)
            if progress.done == progress.total:
                self._bars.remove_task(self._tasks.pop(key))
                if not self._tasks:
                    self._bars.stop()


terminal_bars = TerminalBars()
