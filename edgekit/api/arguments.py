"""From what callers give the public functions to what the packages below take."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from edgekit import conversion
from edgekit.conversion import ImageInput, Model, Shapes, Source
from edgekit.deployment.input_checks import Inputs, as_array, named
from edgekit.errors import UsageError
from edgekit.files import guard, will_read
from edgekit.inputs import shapes_with_inputs
from edgekit.ir import Array

AnyPath = str | os.PathLike[str]
InputSets = Inputs | Iterable[Inputs]
"""One set of inputs (a dict, or an array for the only input), or a list or iterator of them."""


class ConvertOptions(conversion.Options, total=False):
    """Those of `convert` that the other functions take along with a path."""

    shapes: Shapes | None


FORMS: dict[str, tuple[type, str]] = {
    "shapes": (Mapping, "a dict from an input's name to its shape"),
    "constants": (Mapping, "a dict from an input's name to its value"),
    "outputs": (Iterable, "a list of tensor names"),
    "state": (Mapping, "a dict from an output's name to an input's"),
    "image_input": (ImageInput, "an edgekit.ImageInput"),
}


def opened_with_shapes(
    model: Model | AnyPath, entry: str | None, options: ConvertOptions
) -> tuple[Source | Model, Shapes | None]:
    for name, given in options.items():
        if name not in FORMS:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if given is not None and not isinstance(given, FORMS[name][0]):
            raise UsageError(f"{name} takes {FORMS[name][1]}, not {given!r}")
    if not isinstance(model, Model):
        shapes = options.pop("shapes", None)
        return conversion.open_model(model, entry, **cast(conversion.Options, options)), shapes
    if options:
        raise UsageError(f"the model is already converted. Give {' and '.join(options)} to edgekit.convert")
    will_read(model.files, guard.MODEL)
    return model, None


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class Sets:
    """Input sets that can be looked at before they are used. Of an iterator, which may be endless, only the first."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, str | os.PathLike):
            raise UsageError(f"inputs are arrays, not the path {given!r}. Load it first, as with numpy.load")
        self.all: Iterable[Inputs] | None = [given] if isinstance(given, Mapping) or hasattr(given, "shape") else given
        self.seen = self.all or ()
        if isinstance(self.all, Iterator):
            self.seen = list(itertools.islice(self.all, 1))
            self.all = itertools.chain(self.seen, self.all)
        if isinstance(given, Mapping | np.ndarray | list | tuple | Iterator):
            will_read((file for inputs in self.seen for file in _files_behind(inputs)), guard.INPUTS)


def _files_behind(inputs: Any) -> list[Path]:
    """`numpy.load` gives archives and mapped arrays that are read only as they are used."""
    if isinstance(inputs, np.lib.npyio.NpzFile):
        names = [inputs.zip and inputs.zip.filename]
    else:
        arrays = inputs.values() if isinstance(inputs, dict) else [inputs]
        names = [array.filename for array in arrays if isinstance(array, np.memmap)]
    return [Path(name) for name in names if isinstance(name, str | os.PathLike)]


def converted(opened: Source | Model, shapes: Shapes | None, entry: str | None, *given: Sets) -> Model:
    """At `shapes`, with the dimensions that they leave open taken from the inputs."""
    if isinstance(opened, Source) and opened.has_open_shapes:
        shapes = shapes_with_inputs(opened, shapes, (_arrays(opened, each) for sets in given for each in sets.seen))
    return conversion.at_shapes(opened, shapes, entry)


def _arrays(source: Source, inputs: Inputs) -> dict[str, Array]:
    given = named(inputs, source.inputs(), source.conversion.state.values())
    return {name: as_array(name, array) for name, array in given.items()}
