"""`edgekit clean`."""

from collections.abc import Sequence

from edgekit import deployment
from edgekit.cli import printing
from edgekit.cli.running import Outcome, fail
from edgekit.devices import resolve_names
from edgekit.errors import EdgekitError


def run(devices: Sequence[str], tuning: bool) -> Outcome:
    freed, errors, status = {}, {}, 0
    for place, outcome in deployment.clean(resolve_names(devices), tuning=tuning).items():
        if isinstance(outcome, EdgekitError):
            errors[place], status = str(outcome), max(status, fail(outcome))
        else:
            freed[place] = outcome
            printing.show(f"{place}: freed {printing.size(outcome)}")
    return Outcome({"freed_bytes": freed, "errors": errors}, status)
