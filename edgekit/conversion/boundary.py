"""Changes to what an imported graph takes: carried state, and images as raw pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgekit.conversion.shapes import describe_shape, input_name
from edgekit.errors import UsageError
from edgekit.frontends.request import DeclaredInput
from edgekit.ir import Array, Builder, Graph, State, Value
from edgekit.modelfile.contents import ImageInput

CHANNEL_COUNTS = (1, 3, 4)
NHWC_TO_NCHW = (0, 3, 1, 2)


def carry_state(graph: Graph, state: Mapping[str, str]) -> Graph:
    """Feeds each named output into its input on the next prediction. The first prediction sees zeros."""
    inputs, outputs = ({port.name: port for port in ports} for ports in (graph.inputs, graph.outputs))
    states = []
    for output, target in state.items():
        if output not in outputs:
            raise UsageError(f"--state: the model has no output '{output}'. Its outputs: {', '.join(outputs)}")
        current, following = inputs[input_name(target, inputs)].value, outputs[output].value
        if (current.dtype, current.shape) != (following.dtype, following.shape) or outputs[output].trim:
            raise UsageError(f"--state: output '{output}' ({following}) does not fit input '{target}' ({current})")
        states.append(State(current, following, Value.constant(np.zeros(current.shape, current.dtype))))
    if len({each.current for each in states}) < len(states):
        raise UsageError("--state: two outputs go to one input")
    return replace(graph, states=(*graph.states, *states))


def bind_image(inputs: Sequence[DeclaredInput], image: ImageInput) -> ImageInput:
    """The same request with its input's name, checked against the model."""
    images = {each.name: each for each in inputs if each.dtype.kind == "f" and len(each.shape or ()) == 4}
    if not images or (image.name and image.name not in images):
        described = ", ".join(f"'{each.name}' ({each.dtype}, {describe_shape(each)})" for each in inputs)
        raise UsageError(f"--image-input needs a float input with four axes. The model takes {described}")
    mean, std = (tuple(map(float, np.ravel(each))) for each in (image.mean, image.std))
    if not np.isfinite([*mean, *std]).all() or 0 in std:
        raise UsageError("--mean and --std must be finite, and --std must not be 0")
    return ImageInput(input_name(image.name, images), mean, std, image.bgr)


def image_axes(declared: DeclaredInput) -> tuple[int, ...]:
    """The permutation that takes NHWC pixels to the layout of this input."""
    shape = declared.shape or ()
    return (0, 1, 2, 3) if shape[3] in CHANNEL_COUNTS and shape[1] not in CHANNEL_COUNTS else NHWC_TO_NCHW


def take_pixels(graph: Graph, image: ImageInput, axes: Sequence[int]) -> Graph:
    """Puts the normalisation of uint8 NHWC pixels in front of the graph."""
    (port,) = (port for port in graph.inputs if port.name == image.name)
    shape = [port.value.shape[axis] for axis in np.argsort(axes)]
    if {len(image.mean), len(image.std)} - {1, shape[3]} or (image.bgr and shape[3] != 3):
        raise UsageError(f"--mean, --std or --bgr does not fit the {shape[3]} channel(s) of input '{image.name}'")
    builder = Builder()
    with builder.source(image.name):
        x = builder.input(image.name, np.uint8, shape)
        x = builder.slice(x, {3: slice(None, None, -1)}) if image.bgr else x
        x = builder.cast(builder.transpose(x, axes), np.float32)
        mean, std = (np.reshape(each, (1, 1, 1, -1)).transpose(axes) for each in (image.mean, image.std))
        builder.cast(builder.divide(builder.subtract(x, mean), std), port.value.dtype)
    *nodes, last = builder.nodes
    return replace(
        graph,
        inputs=tuple(builder.inputs[0] if each is port else each for each in graph.inputs),
        nodes=(*nodes, replace(last, outputs=(port.value,)), *graph.nodes),
    )


def normalize_pixels(pixels: Array, image: ImageInput, declared: DeclaredInput) -> Array:
    """What `take_pixels` computes, for the source model's own runtime."""
    ordered = pixels[..., ::-1] if image.bgr else pixels
    normal = (ordered.astype(np.float32) - np.array(image.mean, np.float32)) / np.array(image.std, np.float32)
    return np.ascontiguousarray(normal.transpose(image_axes(declared)), declared.dtype)
