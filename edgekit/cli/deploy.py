"""`edgekit deploy`: `verify`, and then a short timing."""

from typing import Any

from edgekit.cli import verify
from edgekit.cli.running import Outcome


def run(**options: Any) -> Outcome:
    return verify.run(timed=True, **options)
