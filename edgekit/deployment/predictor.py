"""A deployed model: one loaded plan for each set of input shapes that it has seen."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import NamedTuple

import numpy as np

from edgekit.compiler.options import check_options
from edgekit.conversion import Model, OpenShapeError, Source
from edgekit.deployment.input_checks import Inputs, as_array, carried_names, named
from edgekit.deployment.loaded import Loaded
from edgekit.deployment.planning import plan_for
from edgekit.devices import Device, open_device
from edgekit.devices.interface import Closing
from edgekit.errors import HalfRangeWarning, InputError, UsageError
from edgekit.ir import Array, Shape
from edgekit.ir.values import format_shape
from edgekit.modelfile import Entry
from edgekit.plan import Plan, Precision

Prepare = Callable[[Entry], Entry]
"""Sees each entry before it is compiled, and may calibrate it."""

# Past either limit, the plan that was used longest ago is unloaded. Two always stay, for a stream that changes shape.
MOST_LOADED_PLANS = 16
MOST_LOADED_BYTES = 2**30


def deploy(
    model: Model | Source,
    device: Device | str | None = None,
    *,
    precision: Precision = "fp32",
    target: str | None = None,
    entry: str | None = None,
    prepare: Prepare = lambda entry: entry,
) -> "Predictor":
    """Loads a model on a device. A device given by name is closed with the predictor; an open one is not.

    Without `entry`, each prediction takes the entry whose shapes fit its inputs. A Source is converted for each new
    set of shapes. An exported file runs its stored plan. `auto` precision needs calibrated entries.
    """
    check_options(precision, target)
    source, entries = None, []
    if isinstance(model, Model):
        first = model.entry(entry)
        entries = [first] if entry else [each for each in model.contents.entries if each.signature == first.signature]
    else:
        source = model
        with suppress(OpenShapeError):
            entries = [source.convert({})]

    with ExitStack() as owned:
        opened = device if isinstance(device, Device) else owned.enter_context(open_device(device))

        def load_entry(entry: Entry) -> Loaded:
            entry = prepare(entry)
            plan = plan_for(entry, opened.description, precision, target, cached=True)
            return Loaded(entry, plan, opened, keep=True)

        loaded = [load_entry(entry) for entry in entries[:1]]
        return Predictor(loaded, [] if source else entries, source, load_entry, owned.pop_all())


class _Pending(NamedTuple):
    wait: Callable[[], dict[str, Array]]
    may_send_ahead: bool
    """Not when this prediction could be refused: the next would advance the state, and nobody get its outputs."""


class Predictor(Closing):
    """A model on a device, from `edgekit.deploy`. Close it, or use it in a `with` block. Threads may share it."""

    def __init__(
        self,
        loaded: list[Loaded],
        entries: list[Entry],
        source: Source | None,
        load_entry: Callable[[Entry], Loaded],
        owned: ExitStack,
    ) -> None:
        self._loaded = loaded  # the last used is last
        self._entries = entries
        self._source = source
        self._load_entry = load_entry
        self._owned = owned
        self._lock = threading.Lock()
        self._is_reset = True
        self._closed = False

    def predict(self, inputs: Inputs) -> dict[str, Array]:
        """Outputs by name, in the source model's order, from inputs by name or a single array."""
        return self._submit(inputs).wait()

    def stream(self, items: Iterable[Inputs]) -> Iterator[dict[str, Array]]:
        """`predict` for each item, in order. It takes one item ahead, and sends it while the device computes."""
        waiting = []
        try:
            for inputs in items:
                waiting.append(self._submit(inputs))
                while len(waiting) == 2 or (waiting and not waiting[0].may_send_ahead):
                    earlier, waiting = waiting, []  # if it fails, nothing that follows it is given
                    yield earlier[0].wait()
                    waiting = earlier[1:]
        except Exception:
            yield from (each.wait() for each in waiting)  # a bad item does not cost the good one before it
            raise
        yield from (each.wait() for each in waiting)

    def reset(self) -> None:
        """Returns carried state to what it was before the first prediction."""
        with self._lock:
            for loaded in self._loaded:
                loaded.session.reset()
            self._is_reset = True

    def close(self) -> None:
        """Frees the device's memory and ends the runner. Safe to repeat."""
        with self._lock, self._owned:
            self._closed = True
            while self._loaded:
                self._loaded.pop().close()

    @property
    def loaded(self) -> Loaded:
        """Private to edgekit: the plan that ran last, or that `deploy` loaded."""
        if not self._loaded:
            raise UsageError("nothing is loaded: the predictor is closed, or waits for inputs to give it shapes")
        return self._loaded[-1]

    def _submit(self, inputs: Inputs) -> _Pending:
        with self._lock:
            if self._closed:
                raise UsageError("the predictor is closed")
            if self._source or len(self._entries) > 1:
                self._select(inputs)
            loaded = self.loaded
            wait = loaded.submit(inputs)
            self._is_reset = False

        def outputs() -> dict[str, Array]:
            with self._lock:
                arrays = wait()
            _warn_of_overflow(arrays, loaded.plan.precision)
            return arrays

        return _Pending(outputs, not (loaded.plan.checks and loaded.entry.graph.states))

    def _select(self, inputs: Inputs) -> None:
        """Makes the plan that fits these inputs the current one."""
        shapes = self._shapes_of(inputs)
        chosen = next((each for each in reversed(self._loaded) if _fits(each.entry, shapes)), None)
        if chosen is None:
            chosen = self._load_entry(self._entry_for(shapes))
            self._loaded.insert(0, chosen)
        if chosen is not self.loaded:
            if not self._is_reset:
                _hand_state_over(self.loaded, chosen)
            self._loaded.remove(chosen)
            self._loaded.append(chosen)
            while len(self._loaded) > 2 and _too_many([each.plan for each in self._loaded]):
                self._loaded.pop(0).close()

    def _shapes_of(self, inputs: Inputs) -> dict[str, Shape]:
        if self._source:
            given = named(inputs, self._source.inputs(), self._source.conversion.state.values())
        else:
            graph = self._entries[0].graph
            given = named(inputs, [port.name for port in graph.inputs], carried_names(graph))
        return {name: as_array(name, array).shape for name, array in given.items()}

    def _entry_for(self, shapes: Mapping[str, Shape]) -> Entry:
        if self._source:
            return self._source.convert(self._source.bind(shapes))
        for entry in self._entries:
            if _fits(entry, shapes):
                return entry
        given = " ".join(f"{name}={format_shape(shape)}" for name, shape in shapes.items())
        held = ", ".join(entry.name for entry in self._entries)
        raise InputError(f"the model has no entry for {given}. Its entries: {held}. Convert it with that shape too")


def _warn_of_overflow(outputs: Mapping[str, Array], precision: Precision) -> None:
    """No error, since a mask or the logarithm of zero gives infinities in any precision."""
    if precision == "fp32":
        return
    for name, array in outputs.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            found = "NaN" if np.isnan(array).any() else "infinity"
            message = (
                f"output {name!r} holds {found}. The plan is {precision}, and half's range ends at 65504: unless the "
                "model gives that in fp32 too, use fp32, or auto calibrated on inputs like this one"
            )
            warnings.warn(message, HalfRangeWarning, stacklevel=4)


def _fits(entry: Entry, shapes: Mapping[str, Shape]) -> bool:
    return all(shapes.get(port.name, port.value.shape) == port.value.shape for port in entry.graph.inputs)


def _too_many(plans: list[Plan]) -> bool:
    size_bytes = sum(memory.size_bytes for plan in plans for memory in plan.memories)
    return len(plans) > MOST_LOADED_PLANS or size_bytes > MOST_LOADED_BYTES


def _hand_state_over(old: Loaded, new: Loaded) -> None:
    """So that a stream of audio, say, can go on with chunks of another length."""
    before, after = ([(s.current.dtype, s.current.shape) for s in each.entry.graph.states] for each in (old, new))
    if before != after:
        raise InputError("these input shapes change the shape of the carried state. Call reset() first")
    memories = ([i for i, memory in enumerate(each.plan.memories) if memory.role == "state"] for each in (old, new))
    for source, destination in zip(*memories, strict=True):
        new.session.write(destination, old.session.read(source))
