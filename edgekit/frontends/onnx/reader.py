"""Reads an ONNX file's messages: the model, its tensors and its declared types."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from edgekit.errors import ModelError, UnsupportedModelError
from edgekit.frontends.onnx.parsing import IN_MODEL_FILE, parse_model
from edgekit.frontends.request import DeclaredInput
from edgekit.frontends.weight_pool import WeightPool
from edgekit.ir import Array, DType
from edgekit.ir.operators.base import require


def read_model(path: Path) -> onnx.ModelProto:
    """Weights stay in their files until a TensorReader needs it."""
    try:
        model = parse_model(Path(path))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise ModelError(f"{path} is cut short or damaged, or is not an ONNX model") from None
    require(model.graph.output and model.opset_import, f"{path} is cut short, or is not an ONNX model with outputs")
    return model


def element_type(code: int) -> DType:
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise UnsupportedModelError(f"tensors of ONNX's type {code} are not supported") from None


def declared_shape(info: onnx.ValueInfoProto) -> tuple[int | str, ...] | None:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    # Some exporters write an open dimension as -1.
    known = [axis.HasField("dim_value") and axis.dim_value >= 0 for axis in tensor.shape.dim]
    return tuple(
        axis.dim_value if fixed else axis.dim_param for axis, fixed in zip(tensor.shape.dim, known, strict=True)
    )


def declared_inputs(graph: onnx.GraphProto) -> tuple[DeclaredInput, ...]:
    """Old models list their weights among the inputs. Those are left out."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in weights]
    for info in inputs:
        if not info.type.HasField("tensor_type"):
            raise UnsupportedModelError(f"input {info.name!r} is not a plain tensor")
    return tuple(
        DeclaredInput(info.name, element_type(info.type.tensor_type.elem_type), declared_shape(info)) for info in inputs
    )


def data_files(model: onnx.ModelProto, path: Path) -> list[Path]:
    """The files of the model's external data, each once."""
    external = (each for each in _tensors(model) if each.data_location == onnx.TensorProto.EXTERNAL)
    return list(dict.fromkeys(_data_file(path, tensor) for tensor in external if IN_MODEL_FILE not in _place(tensor)))


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if isinstance(value, Message) else value:
                yield from _tensors(each)


def _place(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _data_file(model_path: Path, tensor: onnx.TensorProto) -> Path:
    location = _place(tensor).get("location", "")
    folder = model_path.parent
    path = (folder / location).resolve()
    # Download caches keep a model and its data as links into one other folder.
    if not any(map(path.is_relative_to, (folder.resolve(), model_path.resolve().parent))):
        raise ModelError(f"tensor {tensor.name!r} keeps its data in {location!r}, outside the model's folder")
    require(path.is_file(), f"the model's weights are in {location!r}, which is missing from {folder.absolute()}")
    return path


class TensorReader:
    """`reserve` counts the memory that tensors take beyond the size of their files."""

    def __init__(self, model_path: Path, pool: WeightPool, reserve: Callable[[int], None]) -> None:
        self._model_path = model_path
        self._pool = pool
        self._reserve = reserve
        self._pieces: set[tuple[Path, int, int]] = set()
        self._read_bytes = Counter[Path]()

    def dense(self, tensor: onnx.TensorProto) -> Array:
        try:
            if tensor.data_location != onnx.TensorProto.EXTERNAL:
                return onnx.numpy_helper.to_array(tensor)
            contents, dtype = self._external_bytes(tensor), element_type(tensor.data_type)
            if contents.size == math.prod(tensor.dims) * dtype.itemsize:
                return contents.view(dtype).reshape(tensor.dims)
            packed = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=contents.tobytes())
            return onnx.numpy_helper.to_array(packed)
        except OSError as error:
            raise ModelError(f"cannot read the data of tensor {tensor.name!r}: {error}") from None
        except (KeyError, TypeError, ValueError, OverflowError):
            raise ModelError(f"the data of tensor {tensor.name!r} does not fit its type and shape") from None

    def sparse(self, tensor: onnx.SparseTensorProto) -> Array:
        values, indices, shape = self.dense(tensor.values), self.dense(tensor.indices), tuple(tensor.dims)
        self._reserve(abs(math.prod(shape)) * values.itemsize)
        try:
            dense = np.zeros(shape, values.dtype)
            dense.flat[np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim == 2 else indices] = values
        except (IndexError, TypeError, ValueError):
            raise ModelError(f"the indices of tensor {tensor.values.name!r} do not fit its shape") from None
        return dense

    def _external_bytes(self, tensor: onnx.TensorProto) -> Array:
        place = _place(tensor)
        path = self._model_path if IN_MODEL_FILE in place else _data_file(self._model_path, tensor)
        file_bytes, offset = path.stat().st_size, int(place.get("offset", 0))
        length = int(place.get("length", file_bytes - offset))
        require(0 <= offset <= offset + length <= file_bytes, f"{path} is cut short: it lacks tensor {tensor.name!r}")
        if (path, offset, length) not in self._pieces:
            self._pieces.add((path, offset, length))
            self._read_bytes[path] += length
            if self._read_bytes[path] > file_bytes:  # its tensors overlap
                self._reserve(length)
        return self._pool.read(path, offset, length)
