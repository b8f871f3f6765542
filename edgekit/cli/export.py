"""`edgekit export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgekit import api, deployment
from edgekit.cli import printing
from edgekit.cli.convert import written
from edgekit.cli.job import Job
from edgekit.cli.running import Outcome


def run(
    output: Path, devices: Sequence[str], targets: Sequence[str], libraries: Path | None, **options: Any
) -> Outcome:
    job = Job(**options)
    job.protect(output)
    exported = api.export(job.ready(), output, devices, target=targets, precision=job.precision)
    document = written(job, exported, output).document
    files = deployment.export_libraries(libraries) if libraries else []
    if files:
        printing.show(*(f"wrote {file}" for file in files))
    return Outcome({**document, "libraries": list(map(str, files))})
