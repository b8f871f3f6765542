"""One binary for a program that a driver could build only in parts. docs/protocol.md gives the layout."""

import struct
from collections.abc import Sequence

SIGNATURE = b"\x89EKSPLIT"
PART_HEADER = struct.Struct("<QQ")

Parts = Sequence[tuple[int, bytes]]
"""How many kernels each part has, in the program's order, and the driver's binary of it."""


def is_split(binary: bytes) -> bool:
    return binary.startswith(SIGNATURE)


def join(parts: Parts) -> bytes:
    if len(parts) == 1:
        return parts[0][1]
    return SIGNATURE + b"".join(PART_HEADER.pack(count, len(binary)) + binary for count, binary in parts)


def parts_of(binary: bytes, kernel_count: int) -> Parts:
    """A split binary that does not cover the program counts as none."""
    if not is_split(binary):
        return [(kernel_count, binary)]
    parts, end = [], len(SIGNATURE)
    while end + PART_HEADER.size <= len(binary):
        count, size = PART_HEADER.unpack_from(binary, end)
        end += PART_HEADER.size + size
        parts.append((count, binary[end - size : end]))
    counts = [count for count, _ in parts]
    return parts if end == len(binary) and all(counts) and sum(counts) == kernel_count else [(kernel_count, b"")]
