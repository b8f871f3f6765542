"""Reads Paddle 3's JSON programs.

An operation is {"#": kind, "A": attributes, "I": operands, "O": results}, and a value is known by its number "%".
Values have no names there, so a result is named after its operator and its number, as `conv2d_8`, and the members of
a list of results as `split_9.0`. The oracle reads the number back out of such a name.
"""

import json
import re
from typing import Any

from edgekit.errors import ModelError
from edgekit.frontends.paddle.legacy_names import EVERYWHERE
from edgekit.frontends.paddle.program import Block, Declaration, Names, Operation, Program
from edgekit.ir.operators.base import require

ELEMENTS = {
    "bool": "bool", "i8": "int8", "ui8": "uint8", "i16": "int16", "i32": "int32", "i64": "int64", "f16": "float16",
    "bf16": "bfloat16", "f32": "float32", "f64": "float64",
}  # fmt: skip
OVERWRITTEN_OPERAND = {"array_pop": 0, "assign_out_": 1, "where_": 1}
"""Which operand holds an operator's first result afterwards. Otherwise it is the first, if the name ends in "_"."""
UPDATES_ONLY_STATISTICS = re.compile("batch_norm|quantize|abs_max")
"""Operators whose "_" is about what they record in training."""


def parse(data: bytes) -> Program:
    reader = _Reader()
    try:
        (body,) = reader.blocks(json.loads(data)["program"])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ModelError("it is damaged or cut short") from error
    outputs = dict(pair for _, pair in sorted(reader.outputs))
    return Program(body.operations, tuple(reader.inputs), outputs, tuple(dict.fromkeys(reader.weights)), reader.types)


class _Reader:
    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.weights: list[str] = []
        self.outputs: list[tuple[int, tuple[str, str]]] = []
        self.types: dict[str, Declaration] = {}
        self._names: dict[int, Names] = {0: ()}  # 0 is an operand that is left out

    def blocks(self, owner: Any) -> tuple[Block, ...]:
        return tuple(self._block(block) for region in owner.get("regions", ()) for block in region["blocks"])

    def _block(self, block: Any) -> Block:
        arguments = [self._define(each["#"], f"argument_{-each['#']}", each["TT"]) for each in block["args"]]
        operations = [operation for source in block["ops"] for operation in self._operations(source)]
        results = operations.pop().operands.values() if operations and operations[-1].kind == "yield" else ()
        return Block(tuple(operations), sum(arguments, ()), sum(results, ()))

    def _operations(self, source: Any) -> list[Operation]:
        """Declarations, and operations that only make or take apart a list of tensors, give none."""
        if source["#"] == "p":
            return self._parameter(source)
        written, attributes = source["#"], _attributes(source["A"])
        kind = written.partition(".")[2]
        operands = [self._names[each["%"]] for each in source["I"]]
        if kind in ("data", "feed"):
            (result,) = source["O"]
            stored = _attributes(source.get("OA", ())).get("persistable") == [True] and kind == "data"
            declared = self.weights if stored else self.inputs
            declared += self._define(result["%"], str(attributes["name"]), result["TT"])
        elif kind == "fetch":
            (tensor,) = operands[0]
            self.outputs.append((int(attributes["col"]), (str(attributes["name"]), tensor)))
        elif written == "0.combine":
            self._names[source["O"][0]["%"]] = sum(operands, ())
        elif written == "0.split":
            self._names |= {each["%"]: (name,) for each, name in zip(source["O"], operands[0], strict=True)}
        elif written == "0.slice":
            self._names[source["O"][0]["%"]] = (operands[0][attributes["index"]],)
        else:
            return [self._computation(source, kind, operands, attributes)]
        return []

    def _parameter(self, source: Any) -> list[Operation]:
        """One that is not persistable, such as a recurrent layer's dropout state, is not in the file of weights."""
        (name,) = self._define(source["O"]["%"], str(source["A"][3]), source["O"]["TT"])
        if source.get("OA", [True])[0]:
            self.weights.append(name)
            return []
        attributes = {"shape": list(self.types[name].shape), "dtype": self.types[name].element}
        return [Operation("empty", name, {}, ((name,),), attributes)]

    def _computation(self, source: Any, written: str, operands: list[Names], attributes: Any) -> Operation:
        kind, blocks = written.removesuffix("_"), self.blocks(source)
        results = tuple(self._define(each["%"], f"{kind}_{each['%']}", each["TT"]) for each in source["O"])
        name = f"{attributes.get('struct_name', '')}{kind}_{source['O'][0]['%'] if results else 0}"
        in_place = kind != written and not UPDATES_ONLY_STATISTICS.search(kind)
        overwritten = OVERWRITTEN_OPERAND.get(written, 0 if in_place else None)
        if overwritten is not None:  # from here on, the two numbers are one tensor
            self._names[source["O"][0]["%"]] = operands[overwritten]
            results = (operands[overwritten], *results[1:])
        return Operation(kind, name, dict(enumerate(operands)), results, attributes, blocks)

    def _define(self, number: int, name: str, declared: Any) -> Names:
        listed = declared["#"] == "0.t_vec"
        members = {f"{name}.{index}": each for index, each in enumerate(declared["D"])} if listed else {name: declared}
        for member, each in members.items():
            if each["#"] == "0.t_dtensor":
                element, shape = each["D"][0]["#"].removeprefix("0.t_"), tuple(map(int, each["D"][1]))
                self.types[member] = Declaration(ELEMENTS.get(element, element), shape)
        if number:
            require(number not in self._names, "it defines a value twice")
            self._names[number] = tuple(members)
        return self._names[number]


def _attributes(attributes: Any) -> dict[str, Any]:
    return {EVERYWHERE.get(each["N"], each["N"]): _value(each["AT"]) for each in attributes}


def _value(attribute: Any) -> Any:
    if "VD" in attribute:  # INF, -INF and NaN, which JSON lacks
        return float(attribute["VD"])
    value = attribute.get("D")
    if attribute["#"] == "0.a_array":
        return [_value(each) for each in value]
    return value[1] if attribute["#"] == "1.a_scalar" else value
