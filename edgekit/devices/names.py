"""From what `--device` says to an open device."""

import os
from collections.abc import Sequence

from edgekit.devices.interface import Device
from edgekit.devices.progress import OnProgress, terminal_bars


def resolve_names(names: Sequence[str] = ()) -> list[str]:
    return list(names) or [os.environ.get("EDGEKIT_DEVICE", "local")]


def open_device(name: str | None = None, on_progress: OnProgress = terminal_bars) -> Device:
    from edgekit.devices.local import LocalDevice

    return LocalDevice(name or resolve_names()[0], on_progress)
