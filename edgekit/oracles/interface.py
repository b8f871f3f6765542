"""A source model in its own runtime."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]


class Oracle(Protocol):
    """Made as `Oracle(path, outputs=(), signature="")`, where `outputs` cuts the graph. Shapes follow the inputs."""

    name: str
    """As verdicts show it: "onnxruntime", "litert", "paddle"."""

    def run(self, inputs: Tensors) -> dict[str, NDArray[Any]]:
        """`inputs` includes those that the import froze as constants."""

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Those of the named intermediate tensors that the runtime can give, from its plain, unfused kernels."""

    def reset(self) -> None:
        """Clears state that the model itself keeps between runs."""
