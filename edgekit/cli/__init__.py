"""The command line. `commands.py` declares it, and each command's module calls one function of `api` and prints."""

import os
import sys
from collections.abc import Collection, Sequence
from inspect import Signature
from typing import Any

import typer

from edgekit import __version__
from edgekit.cli.commands import COMMANDS
from edgekit.cli.options import COMMON, VERBOSE, option
from edgekit.cli.running import execute, fail
from edgekit.cli.signals import until_signalled
from edgekit.errors import UsageError

HELP = "Runs ONNX, TFLite and Paddle models on Android GPUs over adb, and checks them against a CPU reference."
STATUSES = "Exit status: 0 success, 1 a comparison failed, 2 bad usage, input or model, 3 device trouble."
TAKE_SEVERAL = ("-i", "--input", "--calibrate")


def main() -> None:
    # Drivers and runtimes print to descriptor 1, so edgekit's own output moves to a private one and theirs to stderr.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    sys.exit(until_signalled(lambda: run(sys.argv[1:])))


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and gives its exit status."""
    app = application(COMMANDS if "_EDGEKIT_COMPLETE" in os.environ else arguments)
    try:
        return int(app(_spelt_out(arguments) or ["--help"], prog_name="edgekit", standalone_mode=False) or 0)
    except typer.TyperException as error:
        command = " ".join(["edgekit", *[word for word in arguments if word in COMMANDS][:1]])
        return fail(UsageError(f"{error.format_message()}\nSee `{command} --help`."), "--json" in arguments)


def application(wanted: Collection[str]) -> typer.Typer:
    """Only the `wanted` commands get their options, and help is plain text: both keep it quick."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    epilog = f"{_examples(['deploy example', 'deploy model.onnx -d SERIAL'])}\n\n{STATUSES}"
    app = typer.Typer(help=HELP, epilog=epilog, rich_markup_mode=None, context_settings=settings)
    version = option("--version", bool, None, "Prints the version.", False, callback=_print_version, is_eager=True)
    everywhere: dict[str, Any] = {}

    def function(name: str | None, parameters: Sequence[Any]) -> Any:
        def call(**options: Any) -> int | None:
            if name is None:
                return everywhere.update(options)
            return execute(name, verbose=options.pop("verbose") or everywhere["verbose"], **options)

        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return call

    app.callback()(function(None, [VERBOSE, version]))
    for name, command in COMMANDS.items():
        epilog = _examples([f"{name} {example}" for example in command.examples])
        parameters = [*command.parameters, *COMMON] if name in wanted else []
        app.command(name, help=command.help, epilog=epilog)(function(name, parameters))
    return app


def _examples(commands: Sequence[str]) -> str:
    return "\b\nExamples:" + "".join(f"\n  edgekit {command}".rstrip() for command in commands)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"edgekit {__version__}")
        raise typer.Exit


def _spelt_out(arguments: Sequence[str]) -> list[str]:
    """Reads `MODEL -i a b` as `MODEL -i a -i b`, so that a shell's `*.jpg` works. In `-i a MODEL`, nothing changes."""
    after_command = next((arguments[i + 1 :] for i, word in enumerate(arguments) if word in COMMANDS), ())
    if not after_command or after_command[0].startswith("-"):
        return list(arguments)
    spelt: list[str] = []
    for word in arguments:
        if len(spelt) > 2 and spelt[-2] in TAKE_SEVERAL and not word.startswith("-"):
            spelt.append(spelt[-2])
        spelt.append(word)
    return spelt
