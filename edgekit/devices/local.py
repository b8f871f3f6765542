"""This computer's OpenCL, in this process, through pyopencl."""

import os
import struct
from collections.abc import Sequence
from contextlib import suppress

import pyopencl as cl

from edgekit.devices import drivers
from edgekit.devices.interface import Device, DeviceModel
from edgekit.devices.local_memories import image_format
from edgekit.devices.local_model import LocalModel
from edgekit.devices.local_programs import ProgramBuilder, driver_errors
from edgekit.devices.progress import OnProgress
from edgekit.plan import DeviceDescription
from edgekit.plan.description import FLOAT_FEATURES


def opencl_devices() -> list[cl.Device]:
    """GPUs first. A loader with no driver and a platform with no device both report it as an error."""
    # Otherwise PoCL compiles each kernel twice: once for its binary, and again for the shape of its first launch.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    devices: list[cl.Device] = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                devices += platform.get_devices()
    return sorted(devices, key=lambda device: not device.type & cl.device_type.GPU)


def float_features(bits: int) -> tuple[str, ...]:
    return tuple(name for bit, name in enumerate(FLOAT_FEATURES) if bits >> bit & 1)


def describe(device: cl.Device) -> DeviceDescription:
    formats: Sequence[cl.ImageFormat] = []
    if device.image_support:
        formats = cl.get_supported_image_formats(
            cl.Context([device]), cl.mem_flags.READ_WRITE, cl.mem_object_type.IMAGE2D
        )
    has_images = image_format(half=False) in formats
    x, y, z = device.max_work_item_sizes[:3]
    extensions, embedded = tuple(device.extensions.split()), device.profile == "EMBEDDED_PROFILE"
    half_config = 0
    if "cl_khr_fp16" in extensions:
        with suppress(cl.Error):  # the query is the extension's, and nothing depends on it
            half_config = device.half_fp_config
    return DeviceDescription(
        name=device.name,
        vendor=device.vendor,
        kind="gpu" if device.type & cl.device_type.GPU else "cpu" if device.type & cl.device_type.CPU else "other",
        device_version=device.version,
        driver_version=device.driver_version,
        platform_name=device.platform.name,
        platform_version=device.platform.version,
        pointer_bits=8 * struct.calcsize("P"),
        build_fingerprint="",
        compute_units=device.max_compute_units,
        native_float_width=device.native_vector_width_float,
        max_work_group_size=device.max_work_group_size,
        max_work_item_sizes=(x, y, z),
        local_memory_bytes=device.local_mem_size,
        global_memory_bytes=device.global_mem_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        max_image_width=device.image2d_max_width if has_images else 0,
        max_image_height=device.image2d_max_height if has_images else 0,
        half_images=has_images and image_format(half=True) in formats,
        extensions=extensions,
        profile="embedded" if embedded else "full",
        int64=not embedded or "cles_khr_int64" in extensions,
        float_config=float_features(device.single_fp_config),
        half_config=float_features(half_config),
    )


class LocalDevice(Device):
    def __init__(self, name: str, on_progress: OnProgress) -> None:
        self.name = name
        with driver_errors(f"opening {name}"):
            devices = opencl_devices()
            descriptions = [describe(device) for device in devices]
            index = drivers.choose(name, descriptions)
            self.description = descriptions[index]
            self._builder = ProgramBuilder(name, self.description.key, devices[index], on_progress)

    def open_model(self, keep: bool = False) -> DeviceModel:
        return LocalModel(self.description, self._builder, keep)

    def close(self) -> None:
        self._builder.forget()
