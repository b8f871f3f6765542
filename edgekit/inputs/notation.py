"""The text of `--shape`, `--constant`, `--state`, `--mean` and `--std`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgekit.errors import UsageError
from edgekit.files import user_path
from edgekit.inputs.tensors import read_tensors
from edgekit.ir import Array, Shape

BRACKETS = "[]() \t"


def parse_shapes(texts: Sequence[str]) -> dict[str, list[Shape]]:
    """From `[NAME=]SHAPE` each. The name "" stands for the only input."""
    shapes: dict[str, list[Shape]] = {}
    for text in texts:
        name, _, shape = text.rpartition("=")
        shapes.setdefault(name, []).append(parse_shape(shape))
    return shapes


def parse_shape(text: str) -> Shape:
    """`1x3x224x224`, `1,3,224,224` or `[1, 3, 224, 224]`. A scalar is `[]`."""
    if text.strip() in ("[]", "()", "scalar"):
        return ()
    sizes = re.split(r"\s*[,xX\N{MULTIPLICATION SIGN}]\s*|\s+", text.strip(BRACKETS).removesuffix(","))
    if not all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes):
        raise UsageError(f"--shape takes whole numbers, as in 1x3x224x224 or NAME=1,3,224,224, not {text!r}")
    return tuple(map(int, sizes))


def parse_numbers(flag: str, text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        return tuple(map(float, re.split(r"\s*,\s*|\s+", text.strip(BRACKETS))))
    except ValueError:
        raise UsageError(f"{flag} takes one number, or one for each channel as in 0.5,0.5,0.5, not {text!r}") from None


def parse_pairs(flag: str, form: str, texts: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        left, _, right = text.partition("=")
        if not left or not right:
            raise UsageError(f"{flag} takes {form}, not {text!r}")
        if pairs.setdefault(left, right) != right:
            raise UsageError(f"{flag} names {left!r} twice")
    return pairs


def parse_constants(texts: Sequence[str]) -> dict[str, Array]:
    """From `NAME=VALUE_OR_FILE` each, a value being a number, true or false, or a list of them."""
    pairs = parse_pairs("--constant", "NAME=VALUE or NAME=FILE", texts)
    return {name: _constant(name, text) for name, text in pairs.items()}


def _constant(name: str, text: str) -> Array:
    spelt = {"True": "true", "False": "false"}.get(text, text)
    for parse in (json.loads, float, lambda items: json.loads(f"[{items}]")):
        try:
            return np.array(parse(spelt))
        except (ValueError, RecursionError):
            continue
    if not Path(text).suffix:
        raise UsageError(f"--constant {name} takes a number, a list such as [1, 2], or a file, not {text!r}")
    tensors = read_tensors(user_path(text))
    if name not in tensors and len(tensors) != 1:
        raise UsageError(f"{text} has no array named {name!r}, only {', '.join(tensors)}")
    return tensors[name] if name in tensors else next(iter(tensors.values()))
