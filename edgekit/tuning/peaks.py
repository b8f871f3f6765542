"""A device's highest rates of arithmetic and of memory traffic, measured."""

import struct

from edgekit.compiler.grid import largest_group
from edgekit.compiler.targets import choose_target
from edgekit.devices import Device
from edgekit.files import bundled
from edgekit.plan import Dispatch, Memory, Plan, Program

STREAMED_BYTES = 2**26  # more than any phone's caches hold
ARITHMETIC_STEPS = 1024


def measure_peaks(device: Device) -> tuple[float, float]:
    """GFLOP/s in float32, and GB/s read plus written."""
    description = device.description
    target = choose_target(None, description)
    items = 2**10 if target.serial else 2**16
    steps = min(STREAMED_BYTES, description.max_allocation_bytes) // (4 * target.lanes * items)
    size_bytes = 4 * target.lanes * items * steps
    sizes = (items, 1, 1), (largest_group(target.group_size, description), 1, 1)

    def dispatch(kernel: str, *numbers: int) -> Dispatch:
        return Dispatch(0, kernel, (0, *(struct.pack("<i", number) for number in numbers)), *sizes)

    strides = (steps, 1) if target.serial else (1, items)
    dispatches = (dispatch("arithmetic", ARITHMETIC_STEPS), dispatch("transfer", steps, *strides))
    folder = bundled("cl_kernels") / "probes"
    kernels = tuple((each.kernel, (folder / f"{each.kernel}.cl").read_text(encoding="utf-8")) for each in dispatches)
    program = Program(f"#define T float{target.lanes}\n", kernels)
    plan = Plan(target.name, "fp32", (Memory("scratch", size_bytes),), (program,), dispatches, (), ())
    with device.load(plan) as session:
        session.run()
        arithmetic_s, transfer_s = (min(session.time(index, index + 1) for _ in range(8)) for index in range(2))
    return 20 * ARITHMETIC_STEPS * target.lanes * items / arithmetic_s / 1e9, 2 * size_bytes / transfer_s / 1e9
