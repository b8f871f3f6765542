"""Makes what a model or a device gave fit for a terminal or a JSON document."""

import math
from collections.abc import Mapping
from typing import Any


def printable(text: str) -> str:
    """Without the control characters by which a name could steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def strict_json(item: Any) -> Any:
    """With None for each number that is not finite."""
    if isinstance(item, Mapping):
        return {key: strict_json(each) for key, each in item.items()}
    if isinstance(item, list | tuple):
        return [strict_json(each) for each in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
