"""What a device says of itself."""

import hashlib
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DeviceDescription:
    name: str
    vendor: str
    kind: Literal["gpu", "cpu", "other"]
    device_version: str
    driver_version: str
    platform_name: str
    platform_version: str
    pointer_bits: int
    """Of the process that loads the driver."""
    build_fingerprint: str
    """Android's `ro.build.fingerprint`; empty elsewhere."""
    compute_units: int
    native_float_width: int
    max_work_group_size: int
    max_work_item_sizes: tuple[int, int, int]
    local_memory_bytes: int
    global_memory_bytes: int
    max_allocation_bytes: int
    max_image_width: int
    """0 when the device has no 2D images of four floats."""
    max_image_height: int
    half_images: bool
    extensions: tuple[str, ...]

    @property
    def half_arithmetic(self) -> bool:
        return "cl_khr_fp16" in self.extensions

    @property
    def key(self) -> str:
        """Equal for devices that can share kernel binaries and tuning results. The runner computes it too."""
        identity = [self.name, self.device_version, self.driver_version, self.platform_version]
        return hashlib.sha256(
            "\0".join([*identity, str(self.pointer_bits), self.build_fingerprint]).encode()
        ).hexdigest()
