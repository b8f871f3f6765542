"""`edgekit export`."""

from pathlib import Path
from typing import Any

from edgekit.api.convert import ConvertedModel, export
from edgekit.cli.descriptions import show_written
from edgekit.cli.printing import show


def run(output: Path, **options: Any) -> ConvertedModel:
    exported = export(path=output, **options)
    show_written(exported)
    for file in exported.libraries or ():
        show(f"wrote {file}")
    return exported
