"""Tensors that a model keeps between predictions."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from edgekit.errors import UnsupportedModelError
from edgekit.ir import Builder, State, Value
from edgekit.ir.operators.base import require


@dataclass(frozen=True)
class Handle:
    container: str
    name: str


class Variables:
    """Those in `carried` become states of the graph. The others stay the constants that they start as."""

    def __init__(self, graph: Builder, carried: Collection[Handle]) -> None:
        self.latest: dict[Handle, Value] = {}
        self.changed: set[Handle] = set()
        """Those that were assigned after they had started."""
        self.initializers: set[int] = set()
        """The subgraphs that CALL_ONCE has run."""
        self._graph = graph
        self._carried = carried
        self._started: dict[Handle, State] = {}

    def start(self, handle: Handle, initial: Value) -> None:
        """Gives a variable the value that it has after a reset."""
        if initial.data is None:
            raise UnsupportedModelError(f"the first value of the variable {handle.name!r} is not constant")
        current = Value(initial.dtype, initial.shape) if handle in self._carried else initial
        self._started[handle] = State(current, current, initial, f"{handle.container!r}/{handle.name!r}")
        self.latest[handle] = current

    def read(self, handle: Handle) -> Value:
        require(handle in self.latest, f"the variable {handle.name!r} is read before it has a value")
        return self.latest[handle]

    def assign(self, handle: Handle, value: Value) -> None:
        if state := self._started.get(handle):
            if (value.dtype, value.shape) != (state.initial.dtype, state.initial.shape):
                raise UnsupportedModelError(f"the variable {handle.name!r} changes from {state.initial} to {value}")
            self.changed.add(handle)
        self.latest[handle] = value

    def finish(self) -> None:
        for handle, state in self._started.items():
            if handle in self._carried:
                self._graph.states.append(replace(state, following=self.latest[handle]))
                self._graph.notices.append("the model keeps state from one prediction to the next until it is reset")
