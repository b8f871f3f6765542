"""`edgekit inspect`."""

from typing import Any

from edgekit.api.formatting import describe_shape
from edgekit.api.inspect import Inspection, inspect
from edgekit.cli import printing
from edgekit.cli.descriptions import show_description


def run(**options: Any) -> Inspection:
    found = inspect(**options)
    printing.show(printing.titled(found.model, f" ({found.format})"))
    if found.has_open_shapes:
        rows = [["declared", each.name, str(each.dtype), describe_shape(each)] for each in found.declared_inputs]
        printing.show(printing.table([""] * 4, rows), indent=2)
    if found.description:
        show_description(found.description)
    return found
