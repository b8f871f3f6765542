"""An ONNX model in ONNX Runtime."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.oracles.interface import Tensors

FATAL_ONLY = 4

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


class OnnxOracle:
    name = "onnxruntime"

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self._path = Path(path)
        self._outputs = tuple(outputs)
        self._session: onnxruntime.InferenceSession | None = None
        self._declared: set[str] = set()
        self._traced: tuple[str, ...] = ()
        self._tracer: onnxruntime.InferenceSession | None = None

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        self._session = self._session or self._open(self._read(self._outputs))
        return self._predict(self._session, inputs)

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        if self._traced != tuple(names):
            model = self._read(names)
            self._traced, self._tracer = tuple(names), self._open(model) if names and model.graph.output else None
        return self._predict(self._tracer, inputs) if self._tracer else {}

    def reset(self) -> None:
        """An ONNX model keeps nothing between runs."""

    def _read(self, outputs: Sequence[str]) -> onnx.ModelProto:
        model = onnx.load_model(self._path, format="protobuf", load_external_data=False)
        self._declared = {each.name for each in model.graph.output}
        if outputs:
            _cut(model.graph, outputs)
        opsets = {each.domain: each.version for each in model.opset_import}
        if "ai.edgekit" in opsets and not any(each.domain == "ai.edgekit" for each in model.functions):
            model.functions.append(onnx.parser.parse_function(ALL_CLOSE.format(opset=opsets.get("", 18))))
        return model

    def _open(self, model: onnx.ModelProto) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        # Its fusions are further code that can be wrong, and its 8-bit ones saturate on processors without VNNI.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if any(node.op_type == "DynamicQuantizeLSTM" for node in model.graph.node):
            options.intra_op_num_threads = 1  # each thread would quantise its share of the batch by itself
        folder = _follow_links(model.graph, self._path)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        try:
            return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no narrower base
            raise ModelError(f"ONNX Runtime, the reference, cannot load {self._path.name}: {error}") from error

    def _predict(self, session: onnxruntime.InferenceSession, inputs: Tensors) -> dict[str, NDArray[Any]]:
        feeds = {each.name: np.asarray(inputs[each.name]) for each in session.get_inputs()}
        try:
            results = session.run(None, feeds)
        except Exception as error:
            raise ModelError(f"ONNX Runtime, the reference, cannot run {self._path.name}: {error}") from error
        outputs = {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}
        for name in outputs.keys() - self._declared:
            if outputs[name].dtype == np.float64:  # an inner tensor is float32 in the graph, and so is a cut at it
                outputs[name] = outputs[name].astype(np.float32)
        return outputs


def _follow_links(graph: onnx.GraphProto, path: Path) -> Path:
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


def _cut(graph: onnx.GraphProto, outputs: Sequence[str]) -> None:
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
