"""A converted model, and the two ways to get one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgekit import modelfile
from edgekit.conversion.shapes import Shapes, input_name, split_entries
from edgekit.conversion.source import Source, open_source, resolve_path
from edgekit.errors import InputError, ModelError, UsageError
from edgekit.frontends import formats
from edgekit.ir import DType, Port, Shape
from edgekit.ir.values import format_shape
from edgekit.modelfile.contents import Conversion, Entry, ImageInput, ModelFile


class Tensor(NamedTuple):
    """An input or output of a model."""

    name: str
    dtype: DType
    shape: Shape


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A converted model. `inputs` and `outputs` are those of its first entry."""

    contents: ModelFile
    source: Source | None = None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return _tensors(self.entry().graph.inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return _tensors(self.entry().graph.outputs)

    @property
    def entries(self) -> tuple[str, ...]:
        """The name of each set of input shapes, or of each signature."""
        return tuple(entry.name for entry in self.contents.entries)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.ekm` file."""
        modelfile.write(Path(path), self.contents)

    def entry(self, name: str | None = None) -> Entry:
        if name and name not in self.entries:
            raise UsageError(f"the model has no entry '{name}'. Its entries: {', '.join(self.entries)}")
        return self.contents.entries[self.entries.index(name) if name else 0]

    def with_reference(self, path: str | os.PathLike[str]) -> "Model":
        """The same entries and plans, to be checked against this source. Its hash may differ: verifying will tell."""
        asked, entry = self.contents.conversion, self.entry()
        source = open_source(path, **vars(asked), signature=entry.signature if _has_options(asked) else None)
        ours, theirs = [port.name for port in entry.graph.inputs], source.inputs(entry.signature)
        if set(ours) != set(theirs):
            raise UsageError(f"{path} is another model: it takes {', '.join(theirs)}, not {', '.join(ours)}")
        return replace(self, source=source)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(each.name for each in tensors) for tensors in (self.inputs, self.outputs))
        return f"<edgekit.Model {inputs} -> {outputs}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Reads an `.ekm` file."""
    file = resolve_path(path)
    if (format := formats.recognize(file)) != "ekm":
        raise ModelError(f"{file} is not an .ekm file but a {format} model. Use edgekit.convert for it")
    return Model(modelfile.read(file))


def convert(
    path: str | os.PathLike[str],
    *,
    shapes: Shapes | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    outputs: Sequence[str] | None = None,
    state: Mapping[str, str] | None = None,
    entry: str | None = None,
    image_input: ImageInput | None = None,
) -> Model:
    """Converts an ONNX, TFLite or Paddle model. An `.ekm` is loaded, and `shapes` and `entry` pick among its entries.

    `shapes` fixes open dimensions; a list of shapes for an input makes an entry for each. `constants` freezes inputs.
    `outputs` cuts the graph at those tensors. `state` maps an output to the input that it feeds on the next prediction.
    `entry` picks a TFLite signature: without it all are converted, or the default one when another option is given.
    `image_input` makes the model take uint8 NHWC pixels and normalise them on the device.
    """
    file, wanted = resolve_path(path), split_entries(shapes or {})
    if formats.recognize(file) == "ekm":
        model = load(file)
        _check_stored_options(file, model.contents.conversion, constants, outputs, state, image_input)
        entries = [model.entry(entry)] if entry else list(model.contents.entries)
        return _keeping(model, [_entry_with_shapes(entries, each) for each in wanted] if shapes else entries)
    options = {"constants": constants, "outputs": outputs, "state": state, "image_input": image_input}
    source = open_source(file, **options, signature=entry)  # type: ignore[arg-type]
    if shapes:
        entries = _named_by_shape([source.convert(each) for each in wanted])
    else:
        entries = [source.convert({}, signature.name) for signature in source.signatures]
    model = Model(ModelFile(tuple(entries), source.hash, conversion=source.conversion), source)
    return _keeping(model, [model.entry(entry)]) if entry and entry != entries[0].signature else model


def _tensors(ports: Sequence[Port]) -> tuple[Tensor, ...]:
    return tuple(Tensor(port.name, port.dtype, port.value.shape) for port in ports)


def _has_options(conversion: Conversion) -> bool:
    return any(vars(conversion).values())


def _keeping(model: Model, entries: Sequence[Entry]) -> Model:
    return replace(model, contents=replace(model.contents, entries=tuple(entries)))


def _named_by_shape(entries: Sequence[Entry]) -> list[Entry]:
    """Several entries are named after the shapes that tell them apart."""
    shapes = [[port.value.shape for port in entry.graph.inputs] for entry in entries]
    varying = dict.fromkeys(column for column in zip(*shapes, strict=True) if len(set(column)) > 1)
    names = ["_".join(format_shape(column[index]) for column in varying) for index in range(len(entries))]
    return [replace(entry, name=name or entry.name) for entry, name in zip(entries, names, strict=True)]


def _entry_with_shapes(entries: Sequence[Entry], wanted: Mapping[str, Shape]) -> Entry:
    held = [{port.name: port.value.shape for port in entry.graph.inputs} for entry in entries]
    wanted = {name or input_name(name, held[0]): shape for name, shape in wanted.items()}
    for entry, shapes in zip(entries, held, strict=True):
        if wanted.items() <= shapes.items():
            return entry
    asked, *offered = (
        " ".join(f"{name}={format_shape(shape)}" for name, shape in each.items()) for each in (wanted, *held)
    )
    raise InputError(f"the file has no entry for {asked}, only for {'; '.join(offered)}. Convert its source again")


def _check_stored_options(
    file: Path,
    stored: Conversion,
    constants: Mapping[str, ArrayLike] | None,
    outputs: Sequence[str] | None,
    state: Mapping[str, str] | None,
    image_input: ImageInput | None,
) -> None:
    """Repeating what a file was converted with is harmless. Anything else needs the source."""
    frozen = stored.constants
    same = {
        "--constant": all(
            name in frozen and np.array_equal(np.ravel(value), frozen[name].ravel())
            for name, value in (constants or {}).items()
        ),
        "--output-tensor": not outputs or tuple(outputs) == stored.outputs,
        "--state": not state or dict(state) == dict(stored.state),
        "--image-input": not image_input
        or (
            stored.image_input is not None and replace(image_input, name=stored.image_input.name) == stored.image_input
        ),
    }
    if changed := [flag for flag, kept in same.items() if not kept]:
        raise UsageError(f"{file} is already converted. Give {' and '.join(changed)} when converting its source model")
