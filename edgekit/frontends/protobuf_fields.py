"""Finds the fields of an encoded protobuf message without reading their contents."""

from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple

VARINT, LENGTH_PREFIXED = 0, 2
FIXED_BYTES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    contents: int
    """Where they begin, after the tag and any length."""
    stop: int
    """Past the message's end when the field is cut short."""


def fields(data: mmap, start: int, stop: int) -> Iterator[Field]:
    """Those of the message between two positions, up to the first that makes no sense."""
    while start < stop:
        tag, contents = _varint(data, start)
        number, wire_type = divmod(tag, 8)
        if not number or wire_type not in (VARINT, LENGTH_PREFIXED, *FIXED_BYTES):
            return
        value, end = _varint(data, contents)
        if wire_type == LENGTH_PREFIXED:
            contents, end = end, end + value
        elif wire_type in FIXED_BYTES:
            end = contents + FIXED_BYTES[wire_type]
        yield Field(number, wire_type, start, contents, end)
        start = end


def _varint(data: mmap, position: int) -> tuple[int, int]:
    """A value and the position after it, which is past the end when the value is unfinished."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    return 0, len(data) + 1
