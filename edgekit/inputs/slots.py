"""What a model's inputs take, before or after its conversion, and the shapes that given inputs add to that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from edgekit.conversion import Model, Shapes, Source
from edgekit.conversion.pixels import image_axes
from edgekit.conversion.shapes import bind_shapes, is_open, split_entries
from edgekit.errors import InputError
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, Shape

MOST_INPUT_SHAPES = 32


@dataclass(frozen=True)
class Slot:
    declared: DeclaredInput
    shapes: tuple[Shape, ...] = ()
    """Those that it has been fixed to, if any."""
    carried: bool = False
    """State, which need not be given."""

    def concrete_shapes(self) -> tuple[Shape, ...]:
        """With an open batch as 1. Raises OpenShapeError for any other open dimension."""
        return self.shapes or (bind_shapes([self.declared], {})[self.declared.name],)


def slots_of_source(source: Source, shapes: Shapes | None = None) -> dict[str, Slot]:
    entries, carried = split_entries(shapes, source.inputs()), source.conversion.state.values()
    slots = {
        name: Slot(each, tuple(entry[name] for entry in entries if name in entry), name in carried)
        for name, each in source.inputs().items()
    }
    if image := source.conversion.image_input:
        slots[image.name] = _taking_pixels(slots[image.name])
    return slots


def _taking_pixels(slot: Slot) -> Slot:
    in_nhwc = itemgetter(*np.argsort(image_axes(slot.declared)))
    declared = DeclaredInput(slot.declared.name, np.dtype(np.uint8), in_nhwc(slot.declared.shape or ()))
    return Slot(declared, tuple(in_nhwc(shape) for shape in slot.shapes if len(shape) == 4))


def slots_of_model(model: Model) -> dict[str, Slot]:
    first = model.entry()
    graphs = [entry.graph for entry in model.contents.entries if entry.signature == first.signature]
    carried = {state.current for state in first.graph.states}
    return {
        port.name: Slot(
            DeclaredInput(port.name, port.dtype, port.value.shape),
            tuple(graph.inputs[index].value.shape for graph in graphs),
            port.value in carried,
        )
        for index, port in enumerate(first.graph.inputs)
    }


def shapes_with_inputs(source: Source, shapes: Shapes | None, sets: Iterable[Mapping[str, Array]]) -> Shapes | None:
    """`shapes` with the open dimensions that it leaves taken from the input sets: an entry for each combination."""
    given = split_entries(shapes, source.inputs())
    unknown = [name for name, each in source.inputs().items() if name not in given[0] and is_open(each)]
    if not unknown:
        return shapes
    entries: list[dict[str, Shape]] = []
    for arrays in sets:
        unknown = [name for name in unknown if name in arrays or entries]
        found = {name: source.own_shape(name, arrays[name].shape) for name in unknown if name in arrays}
        entry = entries[0] | found if entries else found
        if entry not in entries:
            entries.append(entry)
        if len(entries) > MOST_INPUT_SHAPES:
            raise InputError(
                f"the inputs have more than {MOST_INPUT_SHAPES} shapes, and each needs a plan. "
                "Give fewer, or give --shape to resize pictures to one"
            )
    combined = [fixed | entry for fixed in given for entry in entries or [{}]]
    return {name: [entry[name] for entry in combined] for name in combined[0]}
