"""Changes to an ONNX model, in memory, that let ONNX Runtime serve as its reference. None changes what it computes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import onnx
import onnx.inliner
from onnx import TensorProto, helper

# edgekit's own operator, spelled out so that ONNX Runtime can run it.
ALL_CLOSE = """
<domain: "ai.edgekit", opset_import: ["": {opset}]>
AllClose <rtol: float = 1e-5, atol: float = 1e-8, equal_nan: int = 0> (actual, expected) => (close) {{
    a = Cast<to = 1>(actual)
    e = Cast<to = 1>(expected)
    relative = Constant<value_float: float = @rtol>()
    absolute = Constant<value_float: float = @atol>()
    nan_flag = Constant<value_int: int = @equal_nan>()
    difference = Sub(a, e)
    distance = Abs(difference)
    size = Abs(e)
    scaled = Mul(relative, size)
    bound = Add(absolute, scaled)
    within = LessOrEqual(distance, bound)
    infinite = IsInf(distance)
    finite = Not(infinite)
    near = And(within, finite)
    same = Equal(a, e)
    a_nan = IsNaN(a)
    e_nan = IsNaN(e)
    both_nan = And(a_nan, e_nan)
    nan_matches = Cast<to = 9>(nan_flag)
    nan_match = And(both_nan, nan_matches)
    numbers_match = Or(near, same)
    matches = Or(numbers_match, nan_match)
    ones = Cast<to = 6>(matches)
    least = ReduceMin<keepdims = 0>(ones)
    close = Cast<to = 9>(least)
}}
"""

BYTE_PRODUCTS = {
    "MatMulInteger": [(1, 3)],
    "QLinearConv": [(3, 5)],
    "QLinearMatMul": [(3, 5)],
    "QGemm": [(3, 5)],
    "QAttention": [(1, 7)],
    "MatMulIntegerToFloat": [(1, 5)],
    "DynamicQuantizeMatMul": [(1, 3)],
    "DynamicQuantizeLSTM": [(1, 9), (2, 11)],
}
"""Where among the inputs the weights and their zero points are."""
DATA_ZERO_POINTS = {"QAttention": 6, "MatMulIntegerToFloat": 4}
"""Where the zero point of the first input is, when it is not the third."""
MOVES = frozenset(
    {"Concat", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "Pad", "Reshape", "Slice", "Split", "Squeeze"}
    | {"Tile", "Transpose", "Unsqueeze"}
)
"""Their result has the type of their first input."""


def define_all_close(model: onnx.ModelProto) -> None:
    opsets = {each.domain: each.version for each in model.opset_import}
    if "ai.edgekit" in opsets and not any(each.domain == "ai.edgekit" for each in model.functions):
        model.functions.append(onnx.parser.parse_function(ALL_CLOSE.format(opset=opsets.get("", 18))))


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def uses_float64(model: onnx.ModelProto) -> bool:
    nodes = all_nodes(node for body in (model.graph, *model.functions) for node in body.node)
    made = [each.i if each.name in ("to", "dtype") else each.t.data_type for node in nodes for each in node.attribute]
    return TensorProto.DOUBLE in (*made, *_known_types(model.graph).values())


def avoid_inexact_kernels(model: onnx.ModelProto) -> onnx.ModelProto:
    """Only a call says what types a function works on, so functions with products of bytes are inlined."""
    if any(node.op_type in BYTE_PRODUCTS for function in model.functions for node in all_nodes(function.node)):
        model = onnx.inliner.inline_local_functions(model)
    for body in (model.graph, *model.functions):
        _avoid_inexact_kernels(body, {})
    return model


def _avoid_inexact_kernels(graph: onnx.GraphProto | onnx.FunctionProto, outer_types: Mapping[str, int]) -> None:
    types = {**outer_types, **(_known_types(graph) if isinstance(graph, onnx.GraphProto) else {})}
    for position, node in reversed(list(enumerate(graph.node))):
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _avoid_inexact_kernels(attribute.g, types)
        if node.op_type == "MatMulNBits":  # the level permits rounding the activations, and asks for nothing
            for attribute in [each for each in node.attribute if each.name == "accuracy_level"]:
                node.attribute.remove(attribute)
        before, after = _in_double(node) if node.op_type in ("DFT", "STFT") else (_unsigned_weights(node, types), [])
        for at, nodes in ((position + 1, after), (position, before)):
            for added in reversed(nodes):
                graph.node.insert(at, added)


def _in_double(node: onnx.NodeProto) -> tuple[list[onnx.NodeProto], list[onnx.NodeProto]]:
    """The casts before and after a Fourier transform. In float, one of 1,000 samples is off by 3e-4 of its peak."""
    signal, result, before = node.input[0], node.output[0], []
    for at, name in enumerate(node.input):
        if name and (at == 0 or (node.op_type, at) == ("STFT", 2)):  # the signal and the window
            node.input[at] = f"{result}/double_input_{at}"
            before.append(helper.make_node("Cast", [name], [node.input[at]], to=TensorProto.DOUBLE))
    node.output[0] = f"{result}/double"
    return before, [helper.make_node("CastLike", [node.output[0], signal], [result])]


def _unsigned_weights(node: onnx.NodeProto, types: Mapping[str, int]) -> list[onnx.NodeProto]:
    """The nodes that make its weights uint8. On x86 without VNNI, products of uint8 and int8 saturate."""
    before = []
    for weights, zero_point in BYTE_PRODUCTS.get(node.op_type, ()):
        evidence = [types.get(name) for name in (node.input[weights], *node.input[zero_point : zero_point + 1])]
        if TensorProto.INT8 in evidence and _has_unsigned_data(node, types):
            node.input.extend([""] * (zero_point + 1 - len(node.input)))
            for at in (weights, zero_point):
                name = f"{''.join(node.output)}/unsigned_input_{at}"
                before += _plus_128(node.input[at], name)
                node.input[at] = name
    return before


def _known_types(graph: onnx.GraphProto) -> dict[str, int]:
    types = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    types |= {each.name: each.data_type for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            types[node.output[0]] = node.attribute[0].t.data_type
        elif node.op_type == "DynamicQuantizeLinear":
            types[node.output[0]] = types[node.output[-1]] = TensorProto.UINT8
        elif node.op_type in ("Cast", "QuantizeLinear"):
            named = [each.i for each in node.attribute if each.name in ("to", "output_dtype") and each.i]
            zero_points = [types.get(name, 0) for name in node.input[2:] if name]
            types[node.output[0]] = (*named, *zero_points, TensorProto.UINT8)[0]
        elif node.op_type in MOVES and node.input[0] in types:
            types |= dict.fromkeys(node.output, types[node.input[0]])
    return types


def _has_unsigned_data(node: onnx.NodeProto, types: Mapping[str, int]) -> bool:
    at = DATA_ZERO_POINTS.get(node.op_type, 2)
    evidence = [types.get(name) for name in (node.input[0], *node.input[at : at + 1])]
    return node.op_type.startswith("DynamicQuantize") or TensorProto.UINT8 in evidence


def _plus_128(signed: str, name: str) -> list[onnx.NodeProto]:
    """Nodes that give `name` as uint8. An absent tensor is 0."""
    wide, offset, total = (f"{name}/{part}" for part in ("wide", "offset", "total"))
    nodes = [helper.make_node("Constant", [], [offset], value=helper.make_tensor("", TensorProto.INT32, [], [128]))]
    if signed:
        nodes.append(helper.make_node("Cast", [signed], [wide], to=TensorProto.INT32))
        nodes.append(helper.make_node("Add", [wide, offset], [total]))
    return [*nodes, helper.make_node("Cast", [total if signed else offset], [name], to=TensorProto.UINT8)]


def follow_links(graph: onnx.GraphProto, path: Path) -> Path:
    """The folder of the external data. Download caches keep a model and its data as links into one other folder."""
    folder = path.resolve().parent
    locations = [each for tensor in graph.initializer for each in tensor.external_data if each.key == "location"]
    targets = [(path.parent / each.value).resolve() for each in locations]
    if not all(target.is_relative_to(folder) for target in targets):
        return path.parent
    for location, target in zip(locations, targets, strict=True):
        location.value = target.relative_to(folder).as_posix()
    return folder


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (each.name for each in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)


def cut(graph: onnx.GraphProto, outputs: Sequence[str]) -> None:
    """Makes those of the tensors that exist the outputs, and removes the nodes after them, which may not even load."""
    producers = {name: position for position, node in enumerate(graph.node) for name in node.output if name}
    given = {each.name for each in (*graph.input, *graph.initializer)}
    present = [name for name in dict.fromkeys(outputs) if name in producers or name in given]
    needed, pending = set(), list(present)
    while pending:
        position = producers.get(pending.pop())
        if position is not None and position not in needed:
            needed.add(position)
            pending += _reads(graph.node[position])
    for position in reversed(range(len(graph.node))):
        if position not in needed:
            del graph.node[position]
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in present)
