"""One job on several devices at once."""

import contextvars
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import TypeVar

from edgekit.errors import EdgekitError

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result | EdgekitError]:
    """`job(item)` for all items at once. In the items' order, each result or the EdgekitError that took its place."""

    def attempt(item: Item) -> Result | EdgekitError:
        try:
            return job(item)
        except EdgekitError as error:
            return error

    def fulfil(future: Future[Result | EdgekitError], item: Item) -> None:
        try:
            future.set_result(attempt(item))
        except BaseException as error:
            future.set_exception(error)

    items = list(items)
    if len(items) == 1:
        return [attempt(items[0])]
    # Daemon threads, since the interpreter waits for a ThreadPoolExecutor's, and Ctrl-C must not wait for a build.
    futures: list[Future[Result | EdgekitError]] = [Future() for _ in items]
    for future, item in zip(futures, items, strict=True):
        threading.Thread(target=contextvars.copy_context().run, args=(fulfil, future, item), daemon=True).start()
    return [future.result() for future in futures]
