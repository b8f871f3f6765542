"""Turns a picture into what an input takes, and says what it did."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from edgekit.conversion.pixels import CHANNEL_COUNTS, Numbers, describe_normalization, holds_channels, on_pixel_scale
from edgekit.conversion.shapes import describe_shape
from edgekit.errors import InputError, UsageError
from edgekit.inputs.slots import Slot
from edgekit.ir import Array

Sizes = tuple[int | str, ...]

MODES = {1: "L", 3: "RGB", 4: "RGBA"}
FITS: dict[str, tuple[Callable[..., Image.Image], str]] = {
    "stretch": (Image.Image.resize, "resized"),
    "crop": (ImageOps.fit, "resized and cropped at the centre"),
    "pad": (ImageOps.pad, "resized and padded with black"),
}
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Preprocessing:
    """What was asked for. `mean` and `std` are in the model's order, as `on_pixel_scale` reads them."""

    mean: Numbers = ()
    std: Numbers = ()
    bgr: bool = False
    fit: str = "stretch"

    def with_imagenet(self) -> Self:
        if self.mean or self.std:
            raise UsageError("--preset imagenet sets --mean and --std. Give one or the other")
        mean, std = (each[::-1] if self.bgr else each for each in (IMAGENET_MEAN, IMAGENET_STD))
        return replace(self, mean=mean, std=std)


def is_picture(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN


def read_picture(path: Path, slot: Slot, preprocessing: Preprocessing) -> tuple[Array, list[str]]:
    """The array, and the steps that made it."""
    image, steps = _decode(path)
    shape = min(slot.shapes, key=lambda each: _misfit(image, slot, each)) if slot.shapes else slot.declared.shape
    layout, channels, height, width = _geometry(slot, shape)
    if channels < 4 and image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        steps.append("put on white")
    image = _resized(image.convert(MODES[channels]), width, height, preprocessing.fit, steps)
    pixels = np.asarray(image).reshape(image.height, image.width, channels)
    if preprocessing.bgr and channels > 1:
        pixels = pixels[..., [2, 1, 0, 3][:channels]]
    steps.append("grey" if channels == 1 else image.mode.replace("RGB", "BGR") if preprocessing.bgr else image.mode)
    array = _scaled(pixels, slot, preprocessing, steps)
    array = array.transpose(2, 0, 1) if layout.endswith("CHW") else array
    steps.append(f"{array.dtype} {layout}")
    return array[None] if layout[0] == "N" else array, steps


def _decode(path: Path) -> tuple[Image.Image, list[str]]:
    try:
        with Image.open(path) as stored:
            turned = stored.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
            image = ImageOps.exif_transpose(stored)
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a picture or a tensor file (.npy, .npz, .pb, or raw .bin)") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the picture {path}: {error}") from None
    steps = ["turned upright by its EXIF tag"] * turned
    if image.mode.startswith("I;16"):  # Pillow would clip it
        return Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8)), [*steps, "16 bits scaled to 8"]
    if image.mode in ("I", "F", "LAB"):
        raise InputError(f"{path} has pixels of no known range (mode {image.mode}). Save what the model takes as .npy")
    return image, steps


def _geometry(slot: Slot, shape: Sizes | None) -> tuple[str, int, int | None, int | None]:
    """The layout, the channels, and the height and width unless they are open."""
    declared = ("",) * 4 if shape is None else shape
    sizes = [size if isinstance(size, int) else None for size in declared]
    if len(sizes) in (3, 4) and sizes[:-3] in ([], [1], [None]):
        first, middle, last = sizes[-3:]
        batch = "N" * (len(sizes) - 3)
        if holds_channels(declared[-1]) and not holds_channels(declared[-3]):
            return f"{batch}HWC", last or 3, first, middle
        if first is None or first in CHANNEL_COUNTS:
            return f"{batch}CHW", first or (3 if batch else 1), middle, last
    takes = "x".join(map(str, slot.shapes[0])) if slot.shapes else describe_shape(slot.declared)
    raise InputError(f"input {slot.declared.name!r} is {takes}, which is not the shape of one picture. Give an .npy")


def _misfit(image: Image.Image, slot: Slot, shape: Sizes) -> tuple[float, float]:
    """How far a shape is from the picture's proportions, and then from its size."""
    height, width = (size or 1 for size in _geometry(slot, shape)[2:])
    return abs(math.log(width * image.height / (height * image.width))), abs(width - image.width)


def _resized(image: Image.Image, width: int | None, height: int | None, fit: str, steps: list[str]) -> Image.Image:
    """An open side follows the proportions of the picture."""
    scale = height / image.height if height else width / image.width if width else 1
    size = (width or max(1, round(image.width * scale)), height or max(1, round(image.height * scale)))
    if size == image.size:
        return image
    sides = f"{height}x{width}" if width and height else f"a height of {height}" if height else f"a width of {width}"
    resize, verb = FITS[fit if width and height else "stretch"]
    steps.append(f"{verb} to {sides} (bicubic)")
    return resize(image, size, Image.Resampling.BICUBIC)


def _scaled(pixels: Array, slot: Slot, preprocessing: Preprocessing, steps: list[str]) -> Array:
    name, dtype = slot.declared.name, slot.declared.dtype
    if dtype.kind == "f":
        mean, std = on_pixel_scale(preprocessing.mean, preprocessing.std)
        if {len(mean), len(std)} - {1, pixels.shape[2]}:
            raise UsageError(
                f"--mean and --std take one number, or {pixels.shape[2]}: one for each channel of {name!r}"
            )
        steps.append(describe_normalization(mean, std))
        return np.asarray((pixels - np.array(mean)) / np.array(std), dtype)
    if preprocessing.mean or preprocessing.std:
        raise UsageError(
            f"input {name!r} is {dtype} and takes pixels as they are. Leave out --mean, --std and --preset"
        )
    if dtype == np.bool_:
        raise InputError(f"input {name!r} is bool, and a picture is not. Give an .npy")
    steps.append("pixel - 128" if dtype == np.int8 else "pixels as they are")
    return (pixels.astype(np.int16) - (128 if dtype == np.int8 else 0)).astype(dtype)
