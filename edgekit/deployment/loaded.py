"""One plan on one device, with arrays going in and out."""

import math
from collections.abc import Callable

import numpy as np

from edgekit.deployment.input_checks import Inputs, checked_inputs
from edgekit.devices import Device, Session
from edgekit.devices.interface import Closing
from edgekit.errors import DeviceError
from edgekit.ir import Array
from edgekit.modelfile import Entry
from edgekit.plan import Binding, Plan
from edgekit.reference.interpreter import refuse_strays

COUNT_BYTES = 4


class Loaded(Closing):
    """Loads any plan of an entry, alone. With `keep` it stays on the device, with its binaries. The device stays open.

    `SharedModel` gives the `session` of a plan that is not alone.
    """

    def __init__(
        self, entry: Entry, plan: Plan, device: Device, keep: bool = False, *, session: Session | None = None
    ) -> None:
        self.entry = entry
        self.plan = plan
        self.device = device
        self.session = session or device.load(plan, keep)
        self._reads = {each.memory: math.prod(each.shape) * each.dtype.itemsize for each in plan.outputs}
        self._reads |= {each.count_memory: COUNT_BYTES for each in plan.outputs if each.count_memory is not None}
        if plan.checks:
            self._reads[plan.checks.memory] = plan.checks.size_bytes

    def predict(self, inputs: Inputs) -> dict[str, Array]:
        return self.submit(inputs)()

    def submit(self, inputs: Inputs) -> Callable[[], dict[str, Array]]:
        """Starts a prediction and gives a function that waits for its outputs, or raises the InputError of a check."""
        wait = self.session.submit(self.writes(inputs), list(self._reads.items()))

        def outputs() -> dict[str, Array]:
            read = dict(zip(self._reads, wait(), strict=True))
            if checks := self.plan.checks:
                refuse_strays(np.frombuffer(read[checks.memory], checks.dtype), checks.messages)
            return {binding.name: self._output(binding, read) for binding in self.plan.outputs}

        return outputs

    def writes(self, inputs: Inputs) -> dict[int, memoryview]:
        """The bytes of checked inputs, by the memory that they go to."""
        arrays = checked_inputs(self.entry.graph, inputs)
        return {
            each.memory: arrays[each.name].astype(each.dtype, copy=False).reshape(-1).view(np.uint8).data
            for each in self.plan.inputs
            if each.name in arrays
        }

    def close(self) -> None:
        self.session.close()

    def _output(self, binding: Binding, read: dict[int, bytearray]) -> Array:
        array = np.frombuffer(read[binding.memory], binding.dtype).reshape(binding.shape)
        if binding.count_memory is not None:
            count = int.from_bytes(read[binding.count_memory], "little", signed=True)
            if not 0 <= count <= binding.shape[binding.count_axis]:
                raise DeviceError(f"{self.device.name} gave output {binding.name!r} the impossible length {count}")
            array = array.take(range(count), binding.count_axis)
        # A copy, since two outputs can be one memory.
        return array.astype(binding.dtype if binding.source_dtype is None else binding.source_dtype)
