"""Whose fault it is when a converter trips. The source's own runtime decides, since edgekit cannot judge itself."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from edgekit.errors import EdgekitError, ModelError
from edgekit.ir import Array, DType, Shape
from edgekit.oracles.interface import Oracle

LIMIT_OF_RUNTIME = re.compile(r"NOT_IMPLEMENTED|Unsupported model IR version|under development|Didn't find op")
"""How the runtimes refuse a sound file that is beyond them."""


def runtime_complaint(
    start: Callable[[], Oracle], inputs: Mapping[str, tuple[Shape, DType]], constants: Mapping[str, Array]
) -> EdgekitError | None:
    """Why the runtime takes the model for invalid, if it runs it neither on ones nor on zeros."""
    complaint = None
    for fill in (1, 0):
        try:
            start().run({**{name: np.full(shape, fill, dtype) for name, (shape, dtype) in inputs.items()}, **constants})
        except ModelError as error:
            complaint = complaint or error
        else:
            return None
    return None if LIMIT_OF_RUNTIME.search(str(complaint)) else complaint
