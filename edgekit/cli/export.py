"""`edgekit export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgekit import api, deployment
from edgekit.cli import printing
from edgekit.cli.convert import written
from edgekit.cli.job import Job
from edgekit.cli.running import Outcome
from edgekit.files import will_write


def run(
    output: Path, devices: Sequence[str], targets: Sequence[str], libraries: Path | None, **options: Any
) -> Outcome:
    if libraries:
        will_write(deployment.library_files(libraries))
    job = Job(**options, stores=True)
    exported = api.export(job.ready(), output, devices, target=targets, precision=job.precision)
    document = written(job, exported, output).document
    files = deployment.export_libraries(libraries) if libraries else []
    if files:
        printing.show(*(f"wrote {file}" for file in files))
    return Outcome({**document, "libraries": list(map(str, files))})
