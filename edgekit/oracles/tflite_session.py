"""A LiteRT interpreter of the part of a model that gives some tensors."""

import copy
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from edgekit.errors import ModelError
from edgekit.oracles import tflite_file
from edgekit.oracles.interface import Tensors
from edgekit.oracles.tflite_file import Boundary

DETECTOR = "TFLite_Detection_PostProcess"
LONGEST_REASON = 300  # it repeats a complaint for every tensor
OPTIMIZED = (OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN)
"""XNNPACK comes last: it is further code that can be wrong. Only it has MediaPipe's custom operators."""


def part_of(model: Any, boundaries: Sequence[Boundary]) -> Any:
    """A copy with only the operators that these outputs need, to which tensors and operators may be added."""
    needed = {each for boundary in boundaries for each in tflite_file.needed_operators(model, boundary)}
    entries = {boundary.subgraph for boundary in boundaries}
    model = copy.copy(model)
    model.subgraphs, model.buffers = list(map(copy.copy, model.subgraphs)), list(model.buffers)
    for subgraph in model.subgraphs:
        subgraph.tensors = list(subgraph.tensors)
    for index in entries:
        model.subgraphs[index].operators = [each for each in model.subgraphs[index].operators if each in needed]
    _drop_unused_operators(model, entries)
    return model


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """LiteRT prints a warning for each buffer that is not aligned to its element type."""

    def CreateNumpyVector(self, x: NDArray[Any]) -> Any:
        self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)


class Session:
    """Takes over a `part_of` a model. It runs on the first of the sets of kernels that can run it."""

    def __init__(self, model: Any, boundaries: Sequence[Boundary], resolvers: Sequence[OpResolverType]) -> None:
        self._boundaries = boundaries
        self._detectors = {
            index: [
                each for each in model.subgraphs[index].operators if tflite_file.operator_name(model, each) == DETECTOR
            ]
            for index in {boundary.subgraph for boundary in boundaries}
        }
        self._kept = {index: {i for each in found for i in each.outputs} for index, found in self._detectors.items()}
        model.metadata = None  # it may allow XNNPACK to compute in half
        # Only a signature can run a subgraph other than the first. It lists no outputs, since it fails on empty ones.
        model.signatureDefs = []
        for position, boundary in enumerate(boundaries):
            self._kept[boundary.subgraph].update(boundary.outputs.values())
            model.subgraphs[boundary.subgraph].outputs = sorted(self._kept[boundary.subgraph])
            inputs = [schema.TensorMapT(str(index), index) for index in boundary.inputs.values()]
            model.signatureDefs.append(schema.SignatureDefT(inputs, [], str(position), boundary.subgraph))
        builder = _AligningBuilder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._content = bytes(builder.Output())
        self._resolvers = resolvers
        self._interpreter: Any = None

    def run(self, inputs: Tensors, position: int = 0) -> dict[str, NDArray[Any]]:
        """Through the boundary at this position. All of them run on the same variables."""
        boundary = self._boundaries[position]
        try:
            self._invoke(
                str(position), {str(index): np.asarray(inputs[name]) for name, index in boundary.inputs.items()}
            )
            arrays = {index: self._read(boundary.subgraph, index) for index in self._kept[boundary.subgraph]}
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"LiteRT cannot run the model: {textwrap.shorten(str(error), LONGEST_REASON)}") from None
        for detector in self._detectors[boundary.subgraph]:
            _clear_unwritten_rows(detector, arrays)
        return {name: arrays[index] for name, index in boundary.outputs.items()}

    def _invoke(self, signature: str, feed: Tensors) -> None:
        if self._interpreter:
            self._interpreter.get_signature_runner(signature)(**feed)
            return
        for resolver in self._resolvers:
            try:
                interpreter = Interpreter(model_content=self._content, experimental_op_resolver_type=resolver)
                interpreter.get_signature_runner(signature)(**feed)
            except (RuntimeError, ValueError):
                if resolver is self._resolvers[-1]:
                    raise
            else:
                self._interpreter = interpreter
                return

    def _read(self, subgraph: int, index: int) -> NDArray[Any]:
        try:
            return np.asarray(self._interpreter.get_tensor(index, subgraph))
        except ValueError:  # LiteRT cannot hand out an empty tensor
            details = {each["index"]: each for each in self._interpreter.get_tensor_details(subgraph)}
            return np.zeros(0, details[index]["dtype"]).reshape(details[index]["shape"])


def _drop_unused_operators(model: Any, entries: Collection[int]) -> None:
    """LiteRT refuses a file that names an operator which it lacks, even beyond a cut or under another signature."""
    reached = tflite_file.reached_subgraphs(model, entries)
    for index, subgraph in enumerate(model.subgraphs):
        if index not in reached:
            subgraph.operators, subgraph.outputs = [], []
    used = {operator.opcodeIndex for subgraph in model.subgraphs for operator in subgraph.operators}
    addition = schema.OperatorCodeT()
    model.operatorCodes = [code if index in used else addition for index, code in enumerate(model.operatorCodes)]


def _clear_unwritten_rows(detector: Any, arrays: Mapping[int, NDArray[Any]]) -> None:
    """LiteRT leaves the rows after the last detection uninitialised."""
    options = flexbuffers.Loads(bytes(detector.customOptions))
    *tables, count = (arrays[index] for index in detector.outputs)
    rows = int(count[0]) * (1 if options.get("use_regular_nms") else options["max_classes_per_detection"])
    for table in tables:
        table[:, rows:] = 0
