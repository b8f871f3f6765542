"""This computer's OpenCL, in this process, through pyopencl."""

import math
import os
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import pyopencl as cl

from edgekit.devices import binaries, drivers
from edgekit.devices.interface import Contents, Device, Reads, Session
from edgekit.devices.local_programs import Part, ProgramBuilder, binary_of, handle_of, raw
from edgekit.devices.progress import OnProgress, reporting
from edgekit.errors import DeviceError
from edgekit.plan import DeviceDescription, Dispatch, Memory, Plan, Program
from edgekit.plan.description import FLOAT_FEATURES

REMEMBERED_PROGRAMS = 64


@contextmanager
def driver_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"OpenCL failed while {doing}: {error}") from None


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


def image_format(half: bool) -> cl.ImageFormat:
    return cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.HALF_FLOAT if half else cl.channel_type.FLOAT)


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


def fit_group(local_size: Sequence[int], axis_limits: Sequence[int], limit: int) -> tuple[int, ...]:
    extents = [min(size, 1 << most.bit_length() - 1) for size, most in zip(local_size, axis_limits, strict=False)]
    while math.prod(extents) > max(limit, 1):
        extents[max(reversed(range(3)), key=extents.__getitem__)] //= 2
    return tuple(extents)


class LocalDevice(Device):
    def __init__(self, name: str, on_progress: OnProgress) -> None:
        self.name = name
        self._on_progress = on_progress
        self._programs: dict[Program, list[Part]] = {}
        with driver_errors(f"opening {name}"):
            devices = opencl_devices()
            descriptions = [describe(device) for device in devices]
            index = drivers.choose(name, descriptions)
            self.description, self._device = descriptions[index], devices[index]
            self._context = cl.Context([self._device])
        self._builder = ProgramBuilder(name, self._context, self._device)

    def load(self, plan: Plan, keep: bool = False) -> Session:
        programs, compiled = [], []
        paths = [binaries.path_of(self.description.key, program) for program in plan.programs]
        building = reporting(self._on_progress, self.name, "build", len(plan.programs))
        with building as report, driver_errors("building kernels"):
            for index, program in enumerate(plan.programs):
                if not (parts := self._programs.pop(program, None)):
                    parts = self._builder.build(program, binaries.read(paths[index]) or b"", partial(report, index))
                    compiled += [index] * any(part.from_source for part in parts)
                self._remember(program, parts)
                programs.append(parts)
            session = LocalSession(self._context, self._device, plan, programs, len(compiled))
            for index, path in enumerate(paths if keep else ()):
                if index in compiled or not path.exists():
                    binaries.write(path, binary_of(programs[index]))
        return session

    def close(self) -> None:
        self._programs.clear()

    def _remember(self, program: Program, parts: list[Part]) -> None:
        self._programs[program] = parts
        if len(self._programs) > REMEMBERED_PROGRAMS:
            del self._programs[next(iter(self._programs))]


class LocalSession(Session):
    def __init__(
        self, context: cl.Context, device: cl.Device, plan: Plan, programs: list[list[Part]], compiled: int
    ) -> None:
        self.pushed_bytes = 0
        self.programs_compiled = compiled
        self._plan = plan
        self._closed = False
        with driver_errors("allocating the model's memory"):
            self._queue = cl.CommandQueue(context)
            self._memories = [self._allocate(context, memory) for memory in plan.memories]
        for index, memory in enumerate(plan.memories):
            if memory.data is not None:
                self.write(index, memory.data)
            elif packing := memory.packing:
                with driver_errors("packing weights"):
                    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
                    source = cl.Buffer(context, flags, hostbuf=packing.source)
                    launch = self._bind(
                        device, programs[packing.program], packing.dispatch, source, self._memories[index]
                    )
                    self._finish([cl.enqueue_nd_range_kernel(self._queue, *launch)])
                    source.release()
        self._launches = [self._bind(device, programs[dispatch.program], dispatch) for dispatch in plan.dispatches]

    def write(self, memory: int, contents: Contents) -> None:
        with self._queueing("writing to the device"):
            self._transfer("write", memory, contents, blocking=True)

    def read(self, memory: int, size_bytes: int | None = None) -> bytearray:
        contents = bytearray(self._plan.memories[memory].size_bytes if size_bytes is None else size_bytes)
        with self._queueing("reading from the device"):
            self._transfer("read", memory, contents, blocking=True)
        return contents

    def run(self, start: int = 0, stop: int | None = None) -> None:
        self.time(start, stop)

    def predict(self, writes: Mapping[int, Contents], reads: Reads) -> list[bytearray]:
        results = [bytearray(size) for _, size in reads]
        with self._queueing("predicting"):
            # Dropping a transfer's event waits for it.
            events = [self._transfer("write", memory, contents) for memory, contents in writes.items()]
            events.append(self._enqueue(0, None))
            events += [self._transfer("read", memory, into) for (memory, _), into in zip(reads, results, strict=True)]
            self._finish(events)
        return results

    def time(self, start: int = 0, stop: int | None = None, repeats: int = 1) -> float:
        with self._queueing("running kernels"):
            began, last = time.perf_counter(), None
            for _ in range(repeats):
                last = self._enqueue(start, stop)
            self._finish([last])
            return time.perf_counter() - began

    def reset(self) -> None:
        for index, memory in enumerate(self._plan.memories):
            if memory.role == "state" and memory.data is not None:
                self.write(index, memory.data)

    def close(self) -> None:
        self._closed = True
        with suppress(cl.Error):
            self._queue.finish()
        self._launches, self._memories = [], []

    def _queueing(self, doing: str) -> AbstractContextManager[None]:
        if self._closed:
            raise DeviceError("the model is no longer loaded: deploy it again")
        return driver_errors(doing)

    @staticmethod
    def _allocate(context: cl.Context, memory: Memory) -> Any:
        flags = cl.mem_flags.READ_ONLY if memory.role == "constant" and not memory.packing else cl.mem_flags.READ_WRITE
        if image := memory.image:
            return cl.create_image(context, flags, image_format(image.half), (image.width, image.height))
        return cl.Buffer(context, flags, memory.size_bytes)

    def _bind(self, device: cl.Device, parts: list[Part], dispatch: Dispatch, *leading: Any) -> tuple[Any, ...]:
        with driver_errors(f"preparing kernel {dispatch.kernel}"):
            kernel = cl.Kernel(handle_of(parts, dispatch.kernel), dispatch.kernel)
            arguments = (each if isinstance(each, bytes) else self._memories[each] for each in dispatch.arguments)
            for position, argument in enumerate((*leading, *arguments)):
                kernel.set_arg(position, argument)
            limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
        return kernel, dispatch.global_size, fit_group(dispatch.local_size, device.max_work_item_sizes, limit)

    def _enqueue(self, start: int, stop: int | None) -> Any:
        """Gives the last launch's event, if there is one."""
        interval, event = self._plan.flush_interval, None
        for count, launch in enumerate(self._launches[start:stop], 1):
            try:
                event = cl.enqueue_nd_range_kernel(self._queue, *launch)
            except cl.Error as error:
                raise DeviceError(f"OpenCL failed while launching kernel {launch[0].function_name}: {error}") from None
            if interval and count % interval == 0:
                self._queue.flush()
        return event

    def _finish(self, events: Sequence[Any]) -> None:
        """clFinish may succeed although the GPU faulted. Only an event tells whether its command ran."""
        self._queue.finish()
        for event in filter(None, events):
            event.wait()

    def _transfer(self, direction: str, index: int, contents: Contents, blocking: bool = False) -> Any:
        memory, size = self._plan.memories[index], memoryview(contents).nbytes
        if size > memory.size_bytes or (memory.image and size < memory.size_bytes):
            raise DeviceError(f"cannot {direction} {size} bytes of memory {index}, which has {memory.size_bytes}")
        if image := memory.image:
            transfer = raw._enqueue_write_image if direction == "write" else raw._enqueue_read_image
            region = (image.width, image.height, 1)
            return transfer(self._queue, self._memories[index], (0, 0, 0), region, contents, is_blocking=blocking)
        transfer = raw._enqueue_write_buffer if direction == "write" else raw._enqueue_read_buffer
        return transfer(self._queue, self._memories[index], contents, is_blocking=blocking) if size else None
