"""A device on which one layer goes wrong, on one input set only."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from edgekit.devices import Device, DeviceModel
from edgekit.devices.interface import Contents, Reads, Session
from edgekit.ir import Array
from edgekit.modelfile import StoredPlan
from edgekit.plan import Plan

Glitch = Callable[[Array], None]
"""Changes a layer's output in place."""


def one_element(tensor: Array) -> None:
    """Of middling size, so that in a masked tensor it is a score, and beside boxes too if most elements are scores."""
    sizes = np.abs(tensor.astype(np.float64))
    order = np.argsort(sizes, axis=None)[np.count_nonzero(sizes == 0) :]
    place = np.unravel_index(order[len(order) // 3] if order.size else 0, tensor.shape)
    if tensor.dtype.kind == "f":
        tensor[place] = -tensor[place] if order.size else 1
    else:
        tensor[place] ^= True if tensor.dtype == bool else 4


def two_percent(tensor: Array) -> None:
    tensor[...] = tensor * 0.98


def shifted(tensor: Array) -> None:
    """Every element moves to the next place along the longest axis."""
    tensor[...] = np.roll(tensor, 1, int(np.argmax(tensor.shape))) if tensor.ndim else tensor


GLITCHES: tuple[Glitch, ...] = (one_element, two_percent, shifted)


class GlitchingDevice(Device):
    """`trigger` is what the input memories hold when the layer at position `index` goes wrong."""

    def __init__(self, device: Device, index: int, glitch: Glitch, trigger: Mapping[int, Contents]) -> None:
        self.name, self.description = device.name, device.description
        self.device, self.index, self.glitch, self.trigger = device, index, glitch, trigger

    def open_model(self, keep: bool = False) -> DeviceModel:
        model = self.device.open_model(keep)
        load_best = model.load_best

        def loading(plans: Sequence[StoredPlan]) -> tuple[int, Session]:
            index, session = load_best(plans)
            return index, self._glitching(session, plans[index].plan)

        model.load_best = loading
        return model

    def _glitching(self, session: Session, plan: Plan) -> Session:
        layer = plan.layers[self.index]
        run, placement = session.run, layer.outputs[0]

        def running(start: int = 0, stop: int | None = None) -> None:
            stop = len(plan.dispatches) if stop is None else stop
            fires = all(session.read(memory, len(held)) == held for memory, held in self.trigger.items())
            if not (start < layer.stop <= stop and fires):
                return run(start, stop)
            run(start, layer.stop)
            held = session.read(placement.memory)
            self.glitch(placement.view(held))
            session.write(placement.memory, held)
            return run(layer.stop, stop) if layer.stop < stop else None

        def submitting(writes: Mapping[int, Contents], reads: Reads) -> Callable[[], list[bytearray]]:
            for memory, held in writes.items():
                session.write(memory, held)
            running()
            results = [session.read(memory, size_bytes) for memory, size_bytes in reads]
            return lambda: results

        session.run, session.submit = running, submitting
        return session

    def close(self) -> None:
        """The device is its owner's."""
