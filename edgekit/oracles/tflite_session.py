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

SIGNATURE = "oracle"
DETECTOR = "TFLite_Detection_PostProcess"
LONGEST_REASON = 300  # it repeats a complaint for every tensor
OPTIMIZED = (OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN)
"""XNNPACK comes last: it is further code that can be wrong. Only it has MediaPipe's custom operators."""


def part_of(model: Any, entry: int, outputs: Collection[int]) -> Any:
    """A copy with only the operators that these tensors need, to which tensors and operators may be added."""
    model = copy.copy(model)
    model.subgraphs, model.buffers = list(map(copy.copy, model.subgraphs)), list(model.buffers)
    for subgraph in model.subgraphs:
        subgraph.tensors = list(subgraph.tensors)
    model.subgraphs[entry].operators = tflite_file.needed_operators(model, model.subgraphs[entry], outputs)
    _drop_unused_operators(model, entry)
    return model


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """LiteRT prints a warning for each buffer that is not aligned to its element type."""

    def CreateNumpyVector(self, x: NDArray[Any]) -> Any:
        self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)


class Session:
    """Takes over a `part_of` a model. It runs on the first of the sets of kernels that can run it."""

    def __init__(
        self,
        model: Any,
        boundary: tflite_file.Boundary,
        outputs: Mapping[str, int],
        resolvers: Sequence[OpResolverType],
    ) -> None:
        subgraph = model.subgraphs[boundary.subgraph]
        self._detectors = [each for each in subgraph.operators if tflite_file.operator_name(model, each) == DETECTOR]
        self._kept = subgraph.outputs = sorted(set(outputs.values()).union(*(each.outputs for each in self._detectors)))
        model.metadata = None  # it may allow XNNPACK to compute in half
        # Only a signature can run a subgraph other than the first. It lists no outputs, since it fails on empty ones.
        inputs = [schema.TensorMapT(str(index), index) for index in boundary.inputs.values()]
        model.signatureDefs = [schema.SignatureDefT(inputs, [], SIGNATURE, boundary.subgraph)]
        builder = _AligningBuilder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._content = bytes(builder.Output())
        self._boundary, self._outputs = boundary, outputs
        self._resolvers = resolvers
        self._interpreter: Any = None

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        try:
            self._invoke({str(index): np.asarray(inputs[name]) for name, index in self._boundary.inputs.items()})
            arrays = {index: self._read(index) for index in self._kept}
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"LiteRT cannot run the model: {textwrap.shorten(str(error), LONGEST_REASON)}") from None
        for detector in self._detectors:
            _clear_unwritten_rows(detector, arrays)
        return {name: arrays[index] for name, index in self._outputs.items()}

    def _invoke(self, feed: Tensors) -> None:
        if self._interpreter:
            self._interpreter.get_signature_runner(SIGNATURE)(**feed)
            return
        for resolver in self._resolvers:
            try:
                interpreter = Interpreter(model_content=self._content, experimental_op_resolver_type=resolver)
                interpreter.get_signature_runner(SIGNATURE)(**feed)
            except (RuntimeError, ValueError):
                if resolver is self._resolvers[-1]:
                    raise
            else:
                self._interpreter = interpreter
                return

    def _read(self, index: int) -> NDArray[Any]:
        try:
            return np.asarray(self._interpreter.get_tensor(index, self._boundary.subgraph))
        except ValueError:  # LiteRT cannot hand out an empty tensor
            details = {each["index"]: each for each in self._interpreter.get_tensor_details(self._boundary.subgraph)}
            return np.zeros(0, details[index]["dtype"]).reshape(details[index]["shape"])


def _drop_unused_operators(model: Any, entry: int) -> None:
    """LiteRT refuses a file that names an operator which it lacks, even beyond a cut or under another signature."""
    reached = [entry]
    for index in reached:
        for operator in model.subgraphs[index].operators:
            table = operator.builtinOptions or operator.builtinOptions2
            called = [value for key, value in vars(table).items() if key.endswith("SubgraphIndex")] if table else []
            reached += [each for each in dict.fromkeys(called) if each not in reached]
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
