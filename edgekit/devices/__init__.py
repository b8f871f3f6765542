"""Executes plans: in this process, or through the C runner on this computer or over adb."""

from edgekit.devices.interface import Device, Session
from edgekit.devices.names import open_device, resolve_names

__all__ = ["Device", "Session", "open_device", "resolve_names"]
