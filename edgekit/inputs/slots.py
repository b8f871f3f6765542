"""What a model's inputs take, before or after its conversion, and the shapes that given inputs add to that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from edgekit.conversion import Model, Shapes, Source
from edgekit.conversion.shapes import bind_shapes, input_name, is_open, split_entries
from edgekit.errors import InputError
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, Shape

MOST_ENTRIES = 32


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
    declared, entries = source.inputs(), _by_input_name(source, shapes)
    carried = source.conversion.state.values()
    return {
        name: Slot(each, tuple(entry[name] for entry in entries if name in entry), name in carried)
        for name, each in declared.items()
    }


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
    given, *more = _by_input_name(source, shapes)
    unknown = [name for name, each in source.inputs().items() if name not in given and is_open(each)]
    if more or not unknown:
        return shapes
    entries: list[dict[str, Shape]] = []
    for arrays in sets:
        unknown = [name for name in unknown if name in arrays or entries]
        found = {name: source.own_shape(name, arrays[name].shape) for name in unknown if name in arrays}
        entry = entries[0] | found if entries else found
        if entry not in entries:
            entries.append(entry)
        if len(entries) > MOST_ENTRIES:
            raise InputError(
                f"the inputs have more than {MOST_ENTRIES} shapes, and each needs a plan. "
                "Give fewer, or give --shape to resize pictures to one"
            )
    return {**given, **{name: [entry[name] for entry in entries] for name in unknown if entries}}


def _by_input_name(source: Source, shapes: Shapes | None) -> list[dict[str, Shape]]:
    entries = split_entries(shapes or {})
    return [{input_name(name, source.inputs()): shape for name, shape in entry.items()} for entry in entries]
