"""A source model in its own runtime."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from edgekit.errors import ModelError

Tensors = Mapping[str, NDArray[Any]]


class NoReferenceError(ModelError):
    """The runtime cannot load the file, or cannot run it on any input. The message is the runtime's reason."""


class Oracle(Protocol):
    """Made as `Oracle(path, outputs=(), signature="")`, where `outputs` cuts the graph. Shapes follow the inputs."""

    name: str
    """As verdicts show it: "onnxruntime", "litert", "paddle"."""

    @property
    def notices(self) -> Sequence[str]:
        """What a verdict should say about this reference, after the runs so far."""

    def run(self, inputs: Tensors, signature: str = "") -> dict[str, NDArray[Any]]:
        """`inputs` includes those that the import froze as constants. `signature` picks another, on the same state."""

    def trace(self, inputs: Tensors, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Those of the named intermediate tensors that the runtime can give, from its plain, unfused kernels."""

    def reset(self) -> None:
        """Clears state that the model itself keeps between runs."""
