"""`edgekit convert`."""

from typing import Any

from edgekit.api.convert import ConvertedModel, convert
from edgekit.cli.descriptions import show_written
from edgekit.cli.printing import show


def run(model: str, **options: Any) -> ConvertedModel:
    converted = convert(model, **options)
    show_written(converted)
    if converted.calibration:
        show("Give --precision auto to deploy or export, to use the stored choice.")
    return converted
