"""What all commands have in common: the lazy import, `--json`, `-v`, errors and exit statuses."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

import typer

from edgekit.errors import EdgekitError, HalfRangeWarning, UsageError
from edgekit.safe_text import printable

INTERNAL_ERROR = 70
INTERRUPTED = 130
BROKEN_PIPE = 141
Found = TypeVar("Found")


class Outcome(Protocol):
    """What a function of `api` gives."""

    @property
    def exit_status(self) -> int: ...

    def to_json(self) -> dict[str, Any]: ...


def execute(name: str, as_json: bool, verbose: bool, **options: Any) -> int:
    """Calls `run` in the command's module, which is imported only now, so that help and completion are quick."""
    try:
        from edgekit.cli import notation, printing

        printing.configure(as_json, verbose)
        with warnings.catch_warnings():
            for category in (UserWarning, HalfRangeWarning):  # they are the command's output, whatever -W says
                warnings.simplefilter("always", category)
            warnings.showwarning = lambda message, *_, **__: printing.warn([str(message)])
            outcome: Outcome = import_module(f"edgekit.cli.{name}").run(**notation.keywords(options))
        if as_json:
            _print_json(outcome.to_json())
        return outcome.exit_status
    except KeyboardInterrupt:
        typer.echo("interrupted", err=True)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or flushing it at exit fails again
        return BROKEN_PIPE
    except MemoryError:
        return fail(UsageError("this computer ran out of memory. Try smaller shapes"), as_json)
    except Exception as error:
        if verbose or not isinstance(error, EdgekitError) or error.exit_status == INTERNAL_ERROR:
            sys.__excepthook__(type(error), error, error.__traceback__)
        return fail(error, as_json)


def reported(function: Callable[..., Found], *arguments: Any, **options: Any) -> Found:
    """The function's report, even when every device failed."""
    try:
        return function(*arguments, **options)
    except EdgekitError as error:
        if error.report is None:
            raise
        return cast(Found, error.report)


def fail(error: Exception, as_json: bool = False) -> int:
    """Prints an error, and gives its exit status."""
    if isinstance(error, EdgekitError):
        message, status = str(error), error.exit_status
    else:
        message = f"this is a fault in edgekit ({error!r}). Report it with the lines above and `edgekit doctor`"
        status = INTERNAL_ERROR
    label = "error:" if os.environ.get("NO_COLOR") else typer.style("error:", fg="red", bold=True)
    typer.echo(f"{label} {printable(message)}", err=True)
    if as_json:
        _print_json({"passed": False, "results": [], "error": message})
    return status


def _print_json(document: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))
