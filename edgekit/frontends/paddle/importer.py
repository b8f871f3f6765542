"""Runs through a program's operations, calling their converters and following its branches and loops."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from edgekit.errors import UnsupportedModelError, UsageError
from edgekit.frontends.float64 import SourceBuilder
from edgekit.frontends.paddle import operators  # noqa: F401  (fills the table)
from edgekit.frontends.paddle.program import Block, Operation, Program
from edgekit.frontends.paddle.table import CONVERTERS, Counted, Item, Result, binder_for
from edgekit.frontends.refusals import Refusals
from edgekit.frontends.request import ImportRequest
from edgekit.ir import Array, Graph, Port, Trim, Value, limits
from edgekit.ir.graph import FLOAT64_NOTICE
from edgekit.ir.operators.base import require

CONTROL_FLOW = ("if", "while", "select_input")
FLOAT64 = (6, "float64")


def import_program(program: Program, weights: Mapping[str, Array], request: ImportRequest, name: str) -> Graph:
    outputs = {each: _cut(program, each) for each in request.outputs} or program.outputs
    operations = _needed(program.operations, outputs.values())
    importer = _Importer(program)
    graph, values = importer.graph, importer.values
    values |= {each: graph.constant(array, array.dtype) for each, array in {**weights, **request.constants}.items()}
    for each in program.inputs:
        if each in request.shapes:
            values[each] = graph.input(each, program.types[each].dtype, request.shapes[each])
    sources = set(values)

    refusals = Refusals[str](name, len(operations))
    importer.convert_all(operations, refusals)
    tensors = {each: item for each, item in values.items() if isinstance(item, Value)}
    computed = {each: value for each, value in tensors.items() if value.data is None and each not in sources}
    refusals.raise_if_any(lambda tensor: tensor if tensor in computed else None)

    wide = {each for each, declared in program.types.items() if declared.element in FLOAT64}
    if not wide.isdisjoint([*program.inputs, *computed]):
        graph.notices.append(FLOAT64_NOTICE)
    for each in _overwritten_weights(program):
        graph.notices.append(f"the program overwrites its weight {each!r}. Every prediction starts from the saved one")
    ports = []
    for port, tensor in outputs.items():
        value = importer.value(tensor)
        ports.append(Port(port, value, np.dtype(np.float64) if tensor in wide else None, importer.trims.get(value)))
    shown = _traceable(program)
    return graph.finish(
        ports, {each: value for each, value in computed.items() if each in shown and value not in importer.trims}
    )


def _cut(program: Program, name: str) -> str:
    written = {tensor: tensor for each in program.operations for names in each.results for tensor in names}
    tensors = {**written, **{each: each for each in program.inputs}, **program.outputs}
    if name not in tensors:
        close = get_close_matches(name, tensors)
        raise UsageError(f"the model has no tensor {name!r}" + (f". Did you mean {close[0]!r}?" if close else ""))
    return tensors[name]


def _needed(operations: Sequence[Operation], outputs: Iterable[str]) -> list[Operation]:
    wanted, kept = set(outputs), []
    for operation in reversed(operations):
        if not wanted.isdisjoint(operation.writes()):
            wanted.difference_update(*operation.results)
            wanted.update(operation.reads())
            kept.append(operation)
    return kept[::-1]


def _traceable(program: Program) -> set[str]:
    """Paddle can show only the last contents of a tensor that is written twice, and none from inside a block."""
    writes = Counter(tensor for each in program.operations for tensor in each.writes())
    return {tensor for each in program.operations for names in each.results for tensor in names if writes[tensor] == 1}


def _overwritten_weights(program: Program) -> list[str]:
    """Only first results count: the others are statistics, which inference does not read."""
    operations = (each for outer in program.operations for each in outer.nested())
    written = {name for each in operations for names in each.results[:1] for name in names}
    return [name for name in program.weights if name in written]


class _Importer:
    def __init__(self, program: Program) -> None:
        self.graph = SourceBuilder()
        self.values: dict[str, Item] = {}
        self.trims: dict[Value, Trim] = {}
        self._types = program.types
        self._steps = 0

    def value(self, name: str) -> Value:
        item = self._item(name)
        if not isinstance(item, Value):
            raise UnsupportedModelError(f"{name!r} is a tensor array. Stack it into a tensor before exporting")
        return item

    def _item(self, name: str) -> Item:
        if name not in self.values:
            raise UnsupportedModelError(f"nothing computes {name!r}, or it is a result that only training uses")
        return self.values[name]

    def convert_all(self, operations: Sequence[Operation], refusals: Refusals[str]) -> None:
        for step in operations:
            with refusals.node(step.spelling or step.kind, step.name, step.reads(), step.writes()) as ready:
                if ready:
                    self._convert(step)
                elif step.kind not in CONTROL_FLOW:
                    CONVERTERS[step.kind]  # raises for an unknown operator, so that all of them are listed

    def _convert(self, operation: Operation) -> None:
        with self.graph.source(operation.name):
            results = self._results(operation)
        for names, result in zip(operation.results, results, strict=False):
            if isinstance(result, Counted):
                self.trims[result.rows], result = Trim(0, result.count), result.rows
            values: Sequence[Item] = result if isinstance(result, list) else [result]
            if names and values:
                require(len(names) == len(values), f"it gives {len(values)} tensors, not {len(names)}")
                self.values |= {name: self._as_declared(name, value) for name, value in zip(names, values, strict=True)}

    def _results(self, operation: Operation) -> Sequence[Result]:
        binder = binder_for(operation.kind)
        if operation.kind in CONTROL_FLOW:
            binder.checked(operation.attributes)
        if operation.kind == "select_input":
            return [self._select_input(operation)]
        if operation.kind in CONTROL_FLOW:
            require(operation.blocks, "it has no body")
            return self._branch(operation) if operation.kind == "if" else self._loop(operation)
        converter = CONVERTERS[operation.kind]
        operands = {key: list(map(self._item, names)) for key, names in operation.operands.items() if names}
        returned = binder.call(converter, self.graph, operands.items(), operation.attributes)
        results = returned if isinstance(returned, tuple) else (returned,)
        # Exports end with a scale by 1, which passes its operand on.
        if any(each in self.trims and results != (each,) for values in operands.values() for each in values):
            raise UnsupportedModelError("the size of its input depends on the data")
        return results

    def _branch(self, operation: Operation) -> list[Item]:
        """A condition that comes from the data runs both blocks, and chooses between what they give and overwrite."""
        condition, blocks = self._condition(operation.operands.get(0, ())), (*operation.blocks, Block(()))[:2]
        if condition.data is not None:
            return self._run(blocks[0 if condition.data else 1], [])
        before = {name: self.values[name] for name in operation.writes() if name in self.values}
        outcomes = []
        for taken, block in zip((True, False), blocks, strict=True):
            self.values |= before
            with self.graph.only_if(condition, taken):
                outcomes.append([*self._run(block, []), *map(self._item, before)])
        require(len(outcomes[0]) == len(outcomes[1]), "its branches give different numbers of results")
        chosen = [self._choose(condition, *pair) for pair in zip(*outcomes, strict=True)]
        count = len(blocks[0].results)
        self.values |= dict(zip(before, chosen[count:], strict=True))
        return chosen[:count]

    def _select_input(self, operation: Operation) -> Item:
        """How an old program joins two branches. Under a known mask only the chosen one has written its tensor."""
        choices, mask = operation.operands.get("x", ()), self._condition(operation.operands.get("mask", ()))
        require(len(choices) == 2, f"it chooses among {len(choices)} inputs, not two")
        if mask.data is not None:
            return self._item(choices[1 if mask.data else 0])
        return self._choose(mask, self._item(choices[1]), self._item(choices[0]))

    def _choose(self, condition: Value, chosen: Item, other: Item) -> Item:
        if chosen is other:
            return chosen
        are_whole = self.trims.keys().isdisjoint([chosen, other])
        if are_whole and isinstance(chosen, Value) and isinstance(other, Value) and chosen.shape == other.shape:
            return self.graph.select(condition, chosen, other)
        raise UnsupportedModelError("its condition depends on the data, and its branches give different shapes")

    def _loop(self, operation: Operation) -> list[Item]:
        body, names = operation.blocks[0], [name for names in operation.operands.values() for name in names]
        carried = list(map(self._item, names[1:]))
        while self._proceeds(names[:1]):
            self._steps += 1
            if self._steps > limits.MAX_UNROLLED_STEPS:
                raise UnsupportedModelError(f"loops pass the limit of {limits.MAX_UNROLLED_STEPS} steps")
            carried, names = self._run(body, carried)[1:], list(body.results)
        return carried

    def _run(self, block: Block, arguments: list[Item]) -> list[Item]:
        require(len(arguments) == len(block.arguments), "its body takes other arguments than it is given")
        self.values |= dict(zip(block.arguments, arguments, strict=True))
        refusals = Refusals[str]()
        self.convert_all(block.operations, refusals)
        refusals.raise_for_body()
        return list(map(self._item, block.results))

    def _condition(self, names: Sequence[str]) -> Value:
        require(len(names) == 1 and self.value(names[0]).size == 1, "its condition is not a single value")
        return self.graph.cast(self.graph.reshape(self.value(names[0]), ()), bool)

    def _proceeds(self, names: Sequence[str]) -> bool:
        data = self._condition(names).data
        if data is None:
            raise UnsupportedModelError("its trip count depends on the data")
        return bool(data)

    def _as_declared(self, name: str, item: Item) -> Item:
        """Before 2.5 Paddle had no scalars, and the shape arithmetic of such a model relies on vectors of one."""
        declared = self._types.get(name)
        if isinstance(item, Value) and item.data is not None and item.rank == 0 and declared and declared.shape == (1,):
            return self.graph.reshape(item, (1,))
        return item
