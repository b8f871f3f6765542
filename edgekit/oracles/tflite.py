"""A TFLite model in LiteRT."""

import copy
import textwrap
from collections.abc import Callable, Mapping, Sequence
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
LONGEST_REASON = 300  # it repeats a complaint for every tensor
DETECTOR = "TFLite_Detection_PostProcess"
LARGEST_SOFTMAX_SUM = 512
"""The reference kernel of a quantised softmax aborts the process when a row's exponentials add up to this."""
INTERPOLATED = frozenset({"EXP", "GELU", "LOG", "LOGISTIC", "RSQRT", "SOFTMAX", "TANH"})
"""Their 16-bit kernels interpolate in short tables, and miss the function by up to thousands of steps."""


class LiteRtOracle:
    """Dynamic-range layers run in float on dequantised weights, as in LiteRT's GPU delegate.

    Its CPU kernels for them round the activations to 8 bits, each in its own way. That noise would hide real faults.
    """

    name = "litert"
    notices: Sequence[str] = ()

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self._model = tflite_file.read_model(path)
        self._boundary = tflite_file.find_boundary(self._model, signature, outputs)
        subgraph = self._model.subgraphs[self._boundary.subgraph]
        self._indices = {name: index for index, name in enumerate(tflite_file.tensor_names(subgraph))}
        tensors = [tensor for each in self._model.subgraphs for tensor in each.tensors]
        self._has_state = any(tensor.isVariable or tensor.type == schema.TensorType.RESOURCE for tensor in tensors)
        for each in self._model.subgraphs:
            _compute_in_float(self._model, each)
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
        return {name: array for name, array in session.run(inputs).items() if not _may_be_clamped(array)}

    def reset(self) -> None:
        if self._has_state:
            self._session, self._history = None, []


def _may_be_clamped(array: NDArray[Any]) -> bool:
    """LiteRT's plain kernels turn an infinity, such as a masked score, into the largest float. XNNPACK keeps it."""
    return array.dtype == np.float32 and bool((np.abs(array) == np.finfo(np.float32).max).any())


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """LiteRT prints a warning for each buffer that is not aligned to its element type."""

    def CreateNumpyVector(self, x: NDArray[Any]) -> Any:
        self.Prep(16, x.nbytes)
        return super().CreateNumpyVector(x)


class _Session:
    """An interpreter of a copy of the model that gives just the wanted tensors."""

    def __init__(self, model: Any, boundary: tflite_file.Boundary, outputs: Mapping[str, int]) -> None:
        model = copy.copy(model)
        model.subgraphs = list(map(copy.copy, model.subgraphs))
        subgraph = model.subgraphs[boundary.subgraph]
        subgraph.operators = tflite_file.needed_operators(model, subgraph, outputs.values())
        self._detectors = [each for each in subgraph.operators if tflite_file.operator_name(model, each) == DETECTOR]
        self._kept = subgraph.outputs = sorted(set(outputs.values()).union(*(each.outputs for each in self._detectors)))
        _drop_unused_operators(model, boundary.subgraph)
        # Only a signature can run a subgraph other than the first. It lists no outputs, since it fails on empty ones.
        inputs = [schema.TensorMapT(str(index), index) for index in boundary.inputs.values()]
        model.signatureDefs = [schema.SignatureDefT(inputs, [], SIGNATURE, boundary.subgraph)]
        builder = _AligningBuilder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._content = bytes(builder.Output())
        self._boundary, self._outputs = boundary, outputs
        self._resolvers = _resolvers(model, subgraph)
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
        """The first run finds the first set of kernels that can run the model."""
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


def _clear_unwritten_rows(detector: Any, arrays: Mapping[int, NDArray[Any]]) -> None:
    """LiteRT leaves the rows after the last detection uninitialised."""
    options = flexbuffers.Loads(bytes(detector.customOptions))
    *tables, count = (arrays[index] for index in detector.outputs)
    rows = int(count[0]) * (1 if options.get("use_regular_nms") else options["max_classes_per_detection"])
    for table in tables:
        table[:, rows:] = 0


def _compute_in_float(model: Any, subgraph: Any) -> None:
    """Puts LiteRT's own conversions around dynamic-range layers, and operators whose quantised kernel is no judge."""
    groups = {operator: [operator] for operator in subgraph.operators}
    builtin = schema.BuiltinOperator

    def add_tensor(like: int, **changes: Any) -> int:
        subgraph.tensors.append(copy.copy(subgraph.tensors[like]))
        vars(subgraph.tensors[-1]).update(buffer=0, sparsity=None, **changes)
        return len(subgraph.tensors) - 1

    def add_float_tensor(like: int) -> int:
        return add_tensor(like, type=schema.TensorType.FLOAT32, quantization=None)

    def conversion(code: int, source: int, target: int) -> Any:
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        return schema.OperatorT(len(model.operatorCodes) - 1, [source], [target])

    def convert_input(operator: Any, position: int, code: int, make_tensor: Callable[[int], int]) -> None:
        source = operator.inputs[position]
        operator.inputs[position] = make_tensor(source)
        groups[operator].insert(-1, conversion(code, source, operator.inputs[position]))

    for operator, position in list(tflite_file.dynamic_range_weights(model, subgraph)):
        if subgraph.tensors[operator.inputs[position]].sparsity:
            convert_input(operator, position, builtin.DENSIFY, add_tensor)
        convert_input(operator, position, builtin.DEQUANTIZE, add_float_tensor)
    for operator in subgraph.operators:
        if _lacks_sound_kernel(model, subgraph, operator):
            for position in range(len(operator.inputs)):
                convert_input(operator, position, builtin.DEQUANTIZE, add_float_tensor)
            (target,), operator.outputs = operator.outputs, [add_float_tensor(operator.outputs[0])]
            groups[operator].append(conversion(builtin.QUANTIZE, operator.outputs[0], target))
    subgraph.operators = [operator for group in groups.values() for operator in group]


def _lacks_sound_kernel(model: Any, subgraph: Any, operator: Any) -> bool:
    name = tflite_file.operator_name(model, operator)
    if name not in {*INTERPOLATED, "DIV"} or not tflite_file.is_quantized(x := subgraph.tensors[operator.inputs[0]]):
        return False
    if name == "DIV":  # its kernel saturates where a quotient is far below one step
        return True
    shape = x.shape if x.shapeSignature is None else x.shapeSignature
    is_narrow = shape is not None and len(shape) and 0 < shape[-1] < LARGEST_SOFTMAX_SUM
    return x.type == schema.TensorType.INT16 or (name == "SOFTMAX" and not is_narrow)
