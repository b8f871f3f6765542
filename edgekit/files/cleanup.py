"""Cleaning that happens even when the process ends in the middle of a block.

A `finally` is not enough: at Ctrl-C or SIGTERM the threads that serve several devices are dropped where they stand.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_pending: dict[object, tuple[int, Callable[[], object]]] = {}


@contextmanager
def afterwards(action: Callable[[], object]) -> Iterator[None]:
    """Calls `action` when the block ends or the process does. It must be safe to repeat."""
    _pending[key := object()] = os.getpid(), action
    try:
        yield
    finally:
        with suppress(OSError):
            action()
        del _pending[key]


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="edgekit-"))
    with afterwards(lambda: shutil.rmtree(folder, ignore_errors=True)):
        yield folder


@atexit.register
def run_pending() -> None:
    for process_id, action in reversed(list(_pending.values())):
        if process_id == os.getpid():  # a forked child leaves its parent's files alone
            with suppress(OSError):
                action()
