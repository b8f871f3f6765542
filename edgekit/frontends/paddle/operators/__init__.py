"""Importing this package fills the table of converters."""

from edgekit.frontends.paddle.operators import (  # noqa: F401
    activations,
    arithmetic,
    arrays,
    creation,
    detection,
    indexing,
    linear,
    movement,
    normalization,
    quantized,
    reduction,
    resizing,
    windows,
)
