"""Reads a ProgramDesc: the `.pdmodel` and `__model__` files that Paddle wrote before version 3."""

import re
from collections.abc import Sequence
from typing import Any

from edgekit.frontends.paddle import messages
from edgekit.frontends.paddle.legacy_names import ARRAY_OPERATORS, EVERYWHERE, MAIN_SLOTS, OPERATORS, RESULT_SLOTS
from edgekit.frontends.paddle.program import Block, Declaration, Names, Operation, Program
from edgekit.ir.operators.base import require

DENSE_TENSOR, TENSOR_ARRAY = 7, 13
ATTRIBUTE_FIELDS = (
    "i", "f", "s", "ints", "floats", "strings", "b", "bools", "block_idx", "l", "blocks_idx", "longs", "float64s",
    "var_name", "vars_name", "float64", "scalar", "scalars",
)  # fmt: skip
"""The field that holds an attribute's value, by the attribute's type."""
MAX_NESTING = 32


def parse(data: bytes) -> Program:
    blocks = messages.decode("Program", data).blocks
    require(blocks, "it is empty")
    dense = [variable for block in blocks for variable in block.vars if variable.type.type == DENSE_TENSOR]
    tensors = {variable.name: variable.type.dense.tensor for variable in dense}
    return Program(
        _Reader(blocks).operations(0, 0),
        _boundary(blocks[0].ops, "feed"),
        {name: name for name in _boundary(blocks[0].ops, "fetch")},
        tuple({variable.name: None for variable in dense if variable.persistable}),
        {name: Declaration(tensor.data_type, tuple(tensor.dims)) for name, tensor in tensors.items()},
    )


def _boundary(operations: Sequence[Any], kind: str) -> Names:
    """The tensors of the feed or the fetch operations, by their column."""
    found = [each for each in operations if each.type == kind]
    found.sort(key=lambda each: [attribute.i for attribute in each.attrs if attribute.name == "col"])
    slots = [slot for each in found for slot in (each.outputs if kind == "feed" else each.inputs)]
    return tuple(name for slot in slots for name in slot.arguments)


class _Reader:
    def __init__(self, blocks: Sequence[Any]) -> None:
        self._blocks = blocks
        self._unread = set(range(len(blocks)))
        self._arrays: set[str] = set()

    def operations(self, index: Any, depth: int) -> tuple[Operation, ...]:
        require(isinstance(index, int) and index in self._unread and depth < MAX_NESTING, "its blocks do not nest")
        self._unread.remove(index)
        block = self._blocks[index]
        arrays = [variable.name for variable in block.vars if variable.type.type == TENSOR_ARRAY]
        self._arrays.update(arrays)
        created = [Operation("create_array", name, {}, ((name,),)) for name in arrays]
        return (*created, *(self._operation(each, depth) for each in block.ops if each.type not in ("feed", "fetch")))

    def _operation(self, source: Any, depth: int) -> Operation:
        slots = {slot.parameter: tuple(slot.arguments) for slot in source.inputs if slot.arguments}
        takes_array = any(self._arrays.intersection(names) for names in slots.values())
        kind, renamed = (OPERATORS | ARRAY_OPERATORS if takes_array else OPERATORS).get(source.type, (source.type, {}))
        operands: dict[int | str, Names] = {}
        attributes: dict[str, Any] = {}
        for attribute in source.attrs:
            require(0 <= attribute.type < len(ATTRIBUTE_FIELDS), f"attribute {attribute.name!r} has an unknown type")
            name, field = _parameter(attribute.name, renamed), ATTRIBUTE_FIELDS[attribute.type]
            value = _value(attribute, field)
            if field in ("var_name", "vars_name"):
                operands[name] = (value,) if field == "var_name" else tuple(value)
            elif value != [] or name not in attributes:  # constants come as one list for each type, all but one empty
                attributes[name] = value
        operands |= {_parameter(slot, renamed): names for slot, names in slots.items()}

        outputs = {slot.parameter: tuple(slot.arguments) for slot in source.outputs}
        order = RESULT_SLOTS.get(kind) or [slot for slot in MAIN_SLOTS if slot in outputs][:1]
        results = (*(outputs.pop(slot, ()) for slot in order), *outputs.values())
        name = next((names[0] for names in results if names), source.type)  # operations have no names of their own
        if kind == "array_write":  # which names its array only as its output
            operands["array"] = results[0]
        if kind in ("if", "while"):  # their bodies write the results themselves
            condition = slots.get("Cond", slots.get("Condition", ()))
            body = Block(self.operations(attributes.get("sub_block"), depth + 1), (), condition * (kind == "while"))
            return Operation(kind, name, {0: condition}, (), attributes, (body,), source.type)
        # Batch normalisation lists its statistics among its outputs, though inference leaves them as they are.
        kept = tuple(() if index and names in slots.values() else names for index, names in enumerate(results))
        return Operation(kind, name, operands, kept, attributes, (), source.type)


def _parameter(written: str, renamed: dict[str, str]) -> str:
    name = re.sub(r"_tensor(_list)?$", "", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", written).lower())
    return renamed.get(written) or renamed.get(name) or EVERYWHERE.get(name, name)


def _value(attribute: Any, field: str) -> Any:
    value = getattr(attribute, field)
    if field == "scalar":
        return _scalar(value)
    if field == "scalars":
        return list(map(_scalar, value))
    return value if isinstance(value, int | float | str) else list(value)


def _scalar(scalar: Any) -> float:
    return {1: scalar.b, 2: scalar.i}.get(scalar.type, scalar.r)  # type: ignore[no-any-return]
