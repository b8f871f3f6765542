"""An ONNX model in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

from edgekit.errors import ModelError
from edgekit.oracles import onnx_edits
from edgekit.oracles.interface import NoReferenceError, Tensors

FATAL_ONLY = 4


class _Evaluator:
    """ONNX's NumPy evaluator as a session.

    ONNX Runtime lacks many float64 kernels, and only a float64 reference shows what float32 changes.
    """

    def __init__(self, model: onnx.ModelProto, folder: Path) -> None:
        self._model, self._folder = model, folder

    def get_inputs(self) -> list[onnx.ValueInfoProto]:
        weights = {each.name for each in self._model.graph.initializer}
        return [each for each in self._model.graph.input if each.name not in weights]

    def get_outputs(self) -> list[onnx.ValueInfoProto]:
        return list(self._model.graph.output)

    def run(self, names: None, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        onnx.load_external_data_for_model(self._model, str(self._folder))
        with np.errstate(all="ignore"):
            return list(map(np.asarray, ReferenceEvaluator(self._model).run(names, feeds)))


class OnnxOracle:
    name = "onnxruntime"
    notices: Sequence[str] = ()

    def __init__(self, path: Path, outputs: Sequence[str] = (), signature: str = "") -> None:
        self._path = Path(path)
        self._outputs = tuple(outputs)
        self._session: onnxruntime.InferenceSession | None = None
        self._traced: tuple[str, ...] = ()
        self._tracer: onnxruntime.InferenceSession | None = None

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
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
        if outputs:
            onnx_edits.cut(model.graph, outputs)
        onnx_edits.define_all_close(model)
        return onnx_edits.avoid_inexact_kernels(model)

    def _open(self, model: onnx.ModelProto) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        # Its fusions are further code that can be wrong.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("mlas.disable_kleidiai", "1")  # on Arm it quantises activations its own way
        if any(node.op_type == "DynamicQuantizeLSTM" for node in onnx_edits.all_nodes(model.graph.node)):
            options.intra_op_num_threads = 1  # each thread would quantise its share of the batch by itself
        folder = onnx_edits.follow_links(model.graph, self._path)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        try:
            return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no narrower base
            if "NOT_IMPLEMENTED" in str(error) and onnx_edits.uses_float64(model):
                self.name = "onnx"
                self.notices = [f"the reference is ONNX's own evaluator: ONNX Runtime lacks a kernel ({error})"]
                return _Evaluator(model, folder)
            raise NoReferenceError(f"ONNX Runtime, the reference, cannot load {self._path.name}: {error}") from error

    def _predict(self, session: onnxruntime.InferenceSession, inputs: Tensors) -> dict[str, NDArray[Any]]:
        feeds = {each.name: np.asarray(inputs[each.name]) for each in session.get_inputs()}
        try:
            results = session.run(None, feeds)
        except Exception as error:
            raise ModelError(f"ONNX Runtime, the reference, cannot run {self._path.name}: {error}") from error
        return {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}
