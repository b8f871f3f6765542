"""Plain data between the compiler and the devices."""

from edgekit.choices import Precision
from edgekit.plan.description import DeviceDescription
from edgekit.plan.layers import Layer, Placement, Schedule
from edgekit.plan.program import Binding, CheckBinding, Dispatch, Image, Memory, Packing, Plan, Program

__all__ = [
    "Binding", "CheckBinding", "DeviceDescription", "Dispatch", "Image", "Layer", "Memory", "Packing", "Placement",
    "Plan", "Precision", "Program", "Schedule",
]  # fmt: skip
