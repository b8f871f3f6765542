"""Builds a program as the runner does: from its cached binary, else from source, if need be in parts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyopencl as cl

from edgekit.errors import DeviceError
from edgekit.plan import Program, split_binaries

# The public wrappers add a disk cache of their own and build options, and infer what a transfer means from its types.
raw: Any = cl._cl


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


@dataclass(frozen=True)
class ProgramBuilder:
    device_name: str
    context: cl.Context
    device: cl.Device

    def build(self, program: Program, cached: bytes, on_source: Callable[[], None]) -> list[Part]:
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
                return _built(raw._Program(self.context, [self.device], [binary]), program, from_source=False)
        return None

    def _from_source(self, program: Program) -> Iterator[Part]:
        """Adreno 6xx compilers fail on large programs whose kernels build alone, so what fails is built in halves."""
        handle = raw._Program(self.context, program.source)
        try:
            yield _built(handle, program, from_source=True)
        except cl.Error as error:
            if not (middle := len(program.kernels) // 2):
                log = handle.get_build_info(self.device, cl.program_build_info.LOG).strip()
                name = program.kernels[0][0]
                raise DeviceError(f"{self.device_name} cannot build kernel {name}: {error}\n{log}") from None
            for kernels in (program.kernels[:middle], program.kernels[middle:]):
                yield from self._from_source(replace(program, kernels=kernels))


def _built(handle: Any, program: Program, from_source: bool) -> Part:
    handle._build(program.options.encode())
    handle.all_kernels()  # Mali may compile only now
    return Part(tuple(name for name, _ in program.kernels), handle, from_source)
