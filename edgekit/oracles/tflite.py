"""A TFLite model in LiteRT."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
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


class LiteRtOracle:
    """Dynamic-range layers run in float on dequantised weights, as in LiteRT's GPU delegate.

    Its CPU kernels for them round the activations to 8 bits, each in its own way. That noise would hide real faults.
    """

    name = "litert"

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self._model = tflite_file.read_model(path)
        self._boundary = tflite_file.find_boundary(self._model, signature, outputs)
        subgraph = self._model.subgraphs[self._boundary.subgraph]
        self._indices = {name: index for index, name in enumerate(tflite_file.tensor_names(subgraph))}
        tensors = [tensor for each in self._model.subgraphs for tensor in each.tensors]
        self._has_state = any(tensor.isVariable or tensor.type == schema.TensorType.RESOURCE for tensor in tensors)
        for each in self._model.subgraphs:
            _dequantize_weights(self._model, each)
        self._session: _Session | None = None
        self._history: list[Tensors] = []

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        self._session = self._session or _Session(self._model, self._boundary, self._boundary.outputs)
        if self._has_state:
            self._history.append({name: np.array(array) for name, array in inputs.items()})
        return self._session.run(inputs)

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        wanted = {name: self._indices[name] for name in names if name in self._indices}
        if not wanted:
            return {}
        session = _Session(self._model, self._boundary, wanted)
        for earlier in self._history:  # LiteRT cannot copy variables from one interpreter to another
            session.run(earlier)
        return session.run(inputs)

    def reset(self) -> None:
        if self._has_state:
            self._session, self._history = None, []


class _Session:
    """An interpreter of a copy of the model that gives just the wanted tensors."""

    def __init__(self, model: Any, boundary: tflite_file.Boundary, outputs: Mapping[str, int]) -> None:
        model = copy.copy(model)
        model.subgraphs = list(map(copy.copy, model.subgraphs))
        subgraph = model.subgraphs[boundary.subgraph]
        subgraph.operators = tflite_file.needed_operators(model, subgraph, outputs.values())
        self._detectors = [each for each in subgraph.operators if tflite_file.operator_name(model, each) == DETECTOR]
        subgraph.outputs = sorted({*outputs.values(), *(index for each in self._detectors for index in each.outputs)})
        inputs, results = (
            [schema.TensorMapT(name=str(index), tensorIndex=index) for index in indices]
            for indices in (boundary.inputs.values(), subgraph.outputs)
        )
        model.signatureDefs = [schema.SignatureDefT(inputs, results, SIGNATURE, boundary.subgraph)]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._content = bytes(builder.Output())
        self._inputs, self._outputs = boundary.inputs, outputs
        self._resolvers = _resolvers(model, subgraph)
        self._runner: Any = None

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        try:
            arrays = self._invoke({str(index): np.asarray(inputs[name]) for name, index in self._inputs.items()})
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"LiteRT cannot run the model: {error}") from None
        for detector in self._detectors:
            _clear_unwritten_rows(detector, arrays)
        return {name: arrays[str(index)] for name, index in self._outputs.items()}

    def _invoke(self, feed: Tensors) -> Any:
        """The first run finds the first set of kernels that has all of the model's operators."""
        if self._runner:
            return self._runner(**feed)
        for resolver in self._resolvers[:-1]:
            with suppress(RuntimeError, ValueError):
                return self._start(resolver, feed)
        return self._start(self._resolvers[-1], feed)

    def _start(self, resolver: OpResolverType, feed: Tensors) -> Any:
        interpreter = Interpreter(model_content=self._content, experimental_op_resolver_type=resolver)
        runner = interpreter.get_signature_runner(SIGNATURE)
        arrays = runner(**feed)
        self._runner = runner
        return arrays


def _resolvers(model: Any, subgraph: Any) -> list[OpResolverType]:
    """The reference kernels define quantised arithmetic, but are slow and lack a few operators.

    XNNPACK comes last because it may compute in half. Only it has MediaPipe's custom operators.
    """
    optimized = [OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN]
    computed = (subgraph.tensors[index] for operator in subgraph.operators for index in operator.outputs)
    names = {tflite_file.operator_name(model, operator) for operator in subgraph.operators}
    # The reference kernel of local response normalisation leaves the last channel out of its window.
    if any(map(tflite_file.is_quantized, computed)) and "LOCAL_RESPONSE_NORMALIZATION" not in names:
        return [OpResolverType.BUILTIN_REF, *optimized]
    return optimized


def _clear_unwritten_rows(detector: Any, arrays: Tensors) -> None:
    """LiteRT leaves the rows after the last detection uninitialised."""
    options = flexbuffers.Loads(bytes(detector.customOptions))
    *tables, count = (arrays[str(index)] for index in detector.outputs)
    rows = int(count[0]) * (1 if options.get("use_regular_nms") else options["max_classes_per_detection"])
    for table in tables:
        table[:, rows:] = 0


def _dequantize_weights(model: Any, subgraph: Any) -> None:
    """Puts LiteRT's own DEQUANTIZE between dynamic-range weights and the operators that read them."""
    operators = {operator: [operator] for operator in subgraph.operators}

    def insert(builtin: int, reader: Any, position: int, **changes: Any) -> None:
        source = reader.inputs[position]
        tensor = copy.copy(subgraph.tensors[source])
        vars(tensor).update(buffer=0, sparsity=None, **changes)
        reader.inputs[position] = len(subgraph.tensors)
        operators[reader].insert(-1, schema.OperatorT(len(model.operatorCodes), [source], [len(subgraph.tensors)]))
        subgraph.tensors.append(tensor)
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=builtin, builtinCode=builtin))

    for operator, position in list(tflite_file.dynamic_range_weights(model, subgraph)):
        if subgraph.tensors[operator.inputs[position]].sparsity:
            insert(schema.BuiltinOperator.DENSIFY, operator, position)
        insert(schema.BuiltinOperator.DEQUANTIZE, operator, position, type=schema.TensorType.FLOAT32, quantization=None)
    subgraph.operators = [operator for group in operators.values() for operator in group]
