"""Builds a program as the runner does: from a cached or stored binary, else from source, if need be in parts."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyopencl as cl

from edgekit.devices import binaries
from edgekit.devices.progress import OnProgress, reporting
from edgekit.errors import DeviceError
from edgekit.modelfile import StoredPlan
from edgekit.plan import Program, split_binaries

REMEMBERED_PROGRAMS = 64


@contextmanager
def driver_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"OpenCL failed while {doing}: {error}") from None


@dataclass(frozen=True)
class Part:
    """A driver's program for some of a program's kernels: all of them, unless the driver cannot build so many."""

    names: tuple[str, ...]
    handle: Any
    from_source: bool


def handle_of(parts: Sequence[Part], kernel: str) -> Any:
    """The driver refuses a name that no part has."""
    return next((part for part in parts if kernel in part.names), parts[0]).handle


def binary_of(parts: Sequence[Part]) -> bytes:
    def own(part: Part) -> bytes:
        with suppress(cl.Error):
            return bytes(part.handle.get_info(cl.program_info.BINARIES)[0])
        return b""

    return split_binaries.join([(len(part.names), own(part)) for part in parts])


class ProgramBuilder:
    """Owns a device's context, and remembers the programs that were used last."""

    def __init__(self, device_name: str, device_key: str, device: cl.Device, on_progress: OnProgress) -> None:
        self.device_name, self.device = device_name, device
        self.context = cl.Context([device])
        self._device_key, self._on_progress = device_key, on_progress
        self._remembered: dict[Program, list[Part]] = {}

    def programs_of(self, stored: StoredPlan, keep: bool) -> tuple[list[list[Part]], int]:
        """The parts of each program, and how many programs were compiled. With `keep` their binaries are cached."""
        programs, compiled = [], 0
        own = dict(enumerate(stored.binaries if stored.device_key == self._device_key else ()))
        building = reporting(self._on_progress, self.device_name, "build", len(stored.plan.programs))
        with building as report, driver_errors("building kernels"):
            for index, program in enumerate(stored.plan.programs):
                path, is_new = binaries.path_of(self._device_key, program), False
                if not (parts := self._remembered.pop(program, None)):
                    parts = self._build(program, binaries.read(path) or own.get(index, b""), partial(report, index))
                    is_new = any(part.from_source for part in parts)
                if keep and (is_new or not path.exists()):
                    binaries.write(path, binary_of(parts))
                self._remember(program, parts)
                programs.append(parts)
                compiled += is_new
        return programs, compiled

    def forget(self) -> None:
        self._remembered.clear()

    def _remember(self, program: Program, parts: list[Part]) -> None:
        self._remembered[program] = parts
        if len(self._remembered) > REMEMBERED_PROGRAMS:
            del self._remembered[next(iter(self._remembered))]

    def _build(self, program: Program, cached: bytes, on_source: Callable[[], None]) -> list[Part]:
        """`on_source` is called before each build from source."""
        parts, start = [], 0
        for count, binary in split_binaries.parts_of(cached, len(program.kernels)):
            piece = replace(program, kernels=program.kernels[start : start + count])
            start += count
            if part := self._from_binary(piece, binary):
                parts.append(part)
            else:
                on_source()
                parts += self._from_source(piece)
        return parts

    def _from_binary(self, program: Program, binary: bytes) -> Part | None:
        if binary:
            with suppress(cl.Error):
                return _built(cl.Program(self.context, [self.device], [binary]), program, from_source=False)
        return None

    def _from_source(self, program: Program) -> Iterator[Part]:
        """Adreno 6xx compilers fail on large programs whose kernels build alone, so what fails is built in halves."""
        try:
            yield _built(cl.Program(self.context, program.source), program, from_source=True)
        except cl.Error as error:
            if not (middle := len(program.kernels) // 2):
                name = program.kernels[0][0]
                raise DeviceError(f"{self.device_name} cannot build kernel {name}: {error}") from None
            for kernels in (program.kernels[:middle], program.kernels[middle:]):
                yield from self._from_source(replace(program, kernels=kernels))


def _built(handle: Any, program: Program, from_source: bool) -> Part:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        handle.build(program.options, cache_dir=False)  # edgekit has a cache of its own
    handle.all_kernels()  # Mali may compile only now
    return Part(tuple(name for name, _ in program.kernels), handle, from_source)
