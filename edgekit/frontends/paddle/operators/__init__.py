"""Importing this package fills the table of converters."""

from edgekit.frontends.paddle.operators import (  # noqa: F401
    activations,
    arithmetic,
    creation,
    detection,
    indexing,
    linear,
    movement,
    normalization,
    reduction,
    resizing,
    windows,
)
