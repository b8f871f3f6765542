"""What all commands have in common: the lazy import, `--json`, `-v`, errors and exit statuses."""

import json
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from edgekit.errors import EdgekitError, UsageError
from edgekit.files import guarded
from edgekit.safe_text import printable, strict_json

FAILED = 1
INTERNAL_ERROR = 70
INTERRUPTED = 130
BROKEN_PIPE = 141


@dataclass(frozen=True)
class Outcome:
    document: Mapping[str, Any]
    """What `--json` prints."""
    status: int = 0


def execute(name: str, destinations: Sequence[Path | None], as_json: bool, verbose: bool, **options: Any) -> int:
    """Calls `run` in the command's module, which is imported only now, so that help and completion are quick."""
    try:
        printing = import_module("edgekit.cli.printing")
        printing.configure(as_json, verbose)
        with guarded(*destinations), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: printing.warn([str(message)])
            outcome: Outcome = import_module(f"edgekit.cli.{name}").run(**options)
        if as_json:
            _print_json(outcome.document)
        return outcome.status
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
    typer.echo(json.dumps(strict_json(document), indent=2, allow_nan=False))
