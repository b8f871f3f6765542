"""Plans written by hand, so that devices are tested without the compiler."""

import struct
from dataclasses import replace

import numpy as np

from edgekit.plan import Binding, Dispatch, Image, Memory, Packing, Plan, Program

FLOAT = np.dtype("float32")
X, WEIGHTS, IMAGE, TOTAL, Y = range(5)

TO_IMAGE = """
kernel void to_image(global const float4 *x, global const float4 *weights, float offset, write_only image2d_t image) {
  int i = get_global_id(0);
  if (i < COUNT / 4) write_imagef(image, (int2)(i % 2, i / 2), x[i] * weights[i] + (float4)(offset));
}
"""
ACCUMULATE = """
kernel void accumulate(read_only image2d_t image, global float4 *total, global float4 *y) {
  const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
  int i = get_global_id(0);
  if (i < COUNT / 4) y[i] = total[i] += read_imagef(image, nearest, (int2)(i % 2, i / 2));
}
"""
RAMP = np.arange(16, dtype=FLOAT)


def running_total(offset=0.5, ballast=b"", salt=""):
    """y is the sum of x * RAMP + offset over the predictions since a reset, plus 100. It passes through an image.

    `ballast` makes the plan large, and `salt` gives it a program that no cache holds.
    """
    memories = (
        Memory("scratch", 64),
        Memory("constant", 64, data=RAMP.tobytes()),
        Memory("scratch", 64, Image(2, 2, half=False)),
        Memory("state", 64, data=np.full(16, 100, FLOAT).tobytes()),
        Memory("scratch", 64),
        *([Memory("constant", len(ballast), data=ballast)] if ballast else []),
    )
    program = Program(f"// {salt}\n", (("to_image", TO_IMAGE), ("accumulate", ACCUMULATE)), "-DCOUNT=16")
    dispatches = (
        Dispatch(0, "to_image", (X, WEIGHTS, struct.pack("<f", offset), IMAGE), (8, 1, 1), (8, 1, 1)),
        Dispatch(0, "accumulate", (IMAGE, TOTAL, Y), (4, 1, 1), (2, 1, 1)),
    )
    inputs, outputs = (Binding("x", FLOAT, (16,), X),), (Binding("y", FLOAT, (16,), Y),)
    return Plan("portable", "fp32", memories, (program,), dispatches, inputs, outputs, flush_interval=1)


def named(plan, name):
    """With this name on its state."""
    memories = (replace(each, name=name) if each.role == "state" else each for each in plan.memories)
    return replace(plan, memories=tuple(memories))


REVERSE = """
kernel void reverse(global const float *source, global float *packed, float scale) {
  int i = get_global_id(0);
  packed[i] = scale * source[15 - i];
}
"""
PAINT = """
kernel void paint(global const float4 *source, write_only image2d_t packed) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(packed, at, source[2 * at.x + at.y]);
}
"""


def with_packed_weights(plan, scale=1.0):
    """The weights are `scale * RAMP`, made from their reverse. A last constant is an image of RAMP, transposed."""
    reverse = Packing(RAMP[::-1].tobytes(), 1, "reverse", (struct.pack("<f", scale),), (16, 1, 1), (4, 1, 1))
    paint = Packing(RAMP.tobytes(), 1, "paint", (), (2, 2, 1), (1, 1, 1))
    memories = [*plan.memories, Memory("constant", 64, Image(2, 2, half=False), packing=paint)]
    memories[WEIGHTS] = Memory("constant", 64, packing=reverse)
    programs = (*plan.programs, Program("", (("reverse", REVERSE), ("paint", PAINT))))
    return replace(plan, memories=tuple(memories), programs=programs)


def predict(session, x):
    (y,) = session.predict({X: np.full(16, x, FLOAT).tobytes()}, [(Y, 64)])
    return np.frombuffer(y, FLOAT)


def assert_works(session, offset=0.5):
    session.reset()
    np.testing.assert_array_equal(predict(session, 2), 2 * RAMP + offset + 100)
