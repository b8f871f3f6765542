"""From a model file to optimised graphs, with a way back to the source for checking them."""

from edgekit.conversion.model import Model, Tensor, convert, load
from edgekit.conversion.shapes import OpenShapeError, Shapes
from edgekit.conversion.source import EXAMPLE, Source, open_source, resolve_path
from edgekit.modelfile.contents import ImageInput

__all__ = [
    "EXAMPLE", "ImageInput", "Model", "OpenShapeError", "Shapes", "Source", "Tensor", "convert", "load", "open_source",
    "resolve_path",
]  # fmt: skip
