"""Deploys ONNX, TFLite and Paddle models to Android GPUs, and verifies them layer by layer.

The names in `__all__` are public, as docs/reference.md describes them. Everything else is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from edgekit.errors import (
    ConverterError,
    DeviceError,
    EdgekitError,
    HalfRangeWarning,
    InputError,
    ModelError,
    UnsupportedModelError,
    UsageError,
)

__version__ = "0.1.0"
__all__ = [
    "ConverterError", "DeviceError", "EdgekitError", "HalfRangeWarning", "ImageInput", "InputError", "Model",
    "ModelError", "Predictor", "Report", "UnsupportedModelError", "UsageError", "convert", "deploy", "export", "load",
    "testing", "verify",
]  # fmt: skip

if TYPE_CHECKING:
    from edgekit import testing
    from edgekit.api import convert, deploy, export, verify
    from edgekit.conversion import ImageInput, Model, load
    from edgekit.deployment import Predictor
    from edgekit.verification import Report
else:

    def __getattr__(name):
        """Imports on first use, since `edgekit --help` and every pytest run on the computer import this module."""
        if name == "testing":
            return _import_module("edgekit.testing")
        if name in __all__:
            return getattr(_import_module("edgekit.api"), name)
        raise AttributeError(f"module 'edgekit' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
