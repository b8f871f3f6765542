"""Which entries share variables, and the order in which generated inputs take them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from edgekit.conversion import Model
from edgekit.ir import Array, Graph
from edgekit.modelfile import Entry
from edgekit.verification.generation import SETS_WITH_STATE, generate_inputs


def sharing_entries(model: Model) -> set[str]:
    """The source has a say, so that a conversion that has lost a variable does not choose its own, easier check."""
    declared = {each.name for each in model.source.signatures if each.has_variables} if model.source else set()
    variables, entries = model.shared_variables, model.contents.entries
    found = [e for e in entries if e.signature in declared or any(state.name in variables for state in e.graph.states)]
    return {each.name for each in found} if len({each.signature for each in found}) > 1 else set()


def in_turns(entries: Sequence[Entry], seed: int) -> Iterator[tuple[Entry, Mapping[str, Array]]]:
    """Rounds of all the entries. One that reads what another has written follows it, before a third overwrites that."""
    sets = {entry.name: cycle(generate_inputs(entry.graph, seed)) for entry in entries}
    # Those that only write go first, since LiteRT fails to read a variable that has no value yet.
    ordered = sorted(entries, key=lambda entry: bool(_read(entry.graph)))
    readers = {
        entry.name: [each for each in entries if each is not entry and _read(each.graph) & _written(entry.graph)]
        for entry in entries
    }
    for number in range(SETS_WITH_STATE):
        for entry in ordered:
            yield entry, next(sets[entry.name])
            if number and (candidates := readers[entry.name]):
                reader = candidates[number % len(candidates)]
                yield reader, next(sets[reader.name])


def _read(graph: Graph) -> set[str]:
    used = (each for each in graph.states if graph.consumers[each.current] or each.current in graph.results)
    return {state.name for state in used if state.name}


def _written(graph: Graph) -> set[str]:
    return {state.name for state in graph.states if state.following is not state.current}
