"""Parses an ONNX file, and leaves its weights in it.

Protobuf would hold the file, its own copy of each weight and then NumPy's. So a large tensor becomes external data
that points back into the model's own file.
"""

import mmap
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import onnx
from google.protobuf.message import Message

from edgekit.frontends.protobuf_fields import LENGTH_PREFIXED, Field, fields

IN_MODEL_FILE = "edgekit_in_model_file"
"""The key of external data that takes the place of its location."""
SMALLEST_LEFT_BYTES = 4096
DEEPEST = 32  # beyond it protobuf takes over, and has its own limit


def parse_model(path: Path) -> onnx.ModelProto:
    """Raises OSError, or protobuf's DecodeError."""
    model = onnx.ModelProto()
    if path.stat().st_size:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            _merge(model, data, 0, len(data), 0)
    return model


def _merge(message: Message, data: mmap.mmap, start: int, stop: int, depth: int) -> None:
    if isinstance(message, onnx.TensorProto):
        _merge_tensor(message, data, start, stop)
        return
    for field in _large_fields(data, start, stop) if depth < DEEPEST else ():
        declared = message.DESCRIPTOR.fields_by_number.get(field.number)
        if declared and declared.message_type:
            message.MergeFromString(data[start : field.start])
            held, start = getattr(message, declared.name), field.stop
            _merge(held if isinstance(held, Message) else held.add(), data, field.contents, field.stop, depth + 1)
    message.MergeFromString(data[start:stop])


def _merge_tensor(tensor: onnx.TensorProto, data: mmap.mmap, start: int, stop: int) -> None:
    """Elements are left only where they lie in one piece, as they would in a file of external data."""
    for field in islice(_large_fields(data, start, stop), 1):
        rest = onnx.TensorProto.FromString(data[start : field.start] + data[field.stop : stop])
        are_floats = field.number == rest.FLOAT_DATA_FIELD_NUMBER and rest.data_type == rest.FLOAT
        has_more = rest.raw_data or rest.float_data or rest.data_location or rest.external_data
        if (are_floats or field.number == rest.RAW_DATA_FIELD_NUMBER) and not has_more:
            tensor.MergeFrom(rest)
            tensor.data_location = tensor.EXTERNAL
            place = {IN_MODEL_FILE: "", "offset": field.contents, "length": field.stop - field.contents}
            tensor.external_data.extend(onnx.StringStringEntryProto(key=key, value=str(place[key])) for key in place)
            return
    tensor.MergeFromString(data[start:stop])


def _large_fields(data: mmap.mmap, start: int, stop: int) -> Iterator[Field]:
    prefixed = (each for each in fields(data, start, stop) if each.wire_type == LENGTH_PREFIXED)
    return (each for each in prefixed if each.contents + SMALLEST_LEFT_BYTES <= each.stop <= stop)
