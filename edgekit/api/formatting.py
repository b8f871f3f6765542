"""How the packages below write their own data as text, for whoever prints a result. None of it does any work."""

from edgekit.conversion.pixels import describe_normalization
from edgekit.conversion.shapes import describe_shape
from edgekit.devices.adb.server import INSTALL_ADB
from edgekit.ir.values import format_shape
from edgekit.verification.report.text import node_cell, render, render_calibration

__all__ = [
    "INSTALL_ADB",
    "describe_normalization",
    "describe_shape",
    "format_shape",
    "node_cell",
    "render",
    "render_calibration",
]
