"""Pictures with more than 8 bits a sample. Pillow clips grey ones when it converts them, and cuts colour ones to 8."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from edgekit.errors import InputError
from edgekit.ir import Array

LUMA = (0.299, 0.587, 0.114)  # as Pillow makes grey
COLOUR_16 = re.compile(r"(RGB[AX]?;16)([BLN])")
J2K_DEPTH = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)  # the first component's, in the SIZ marker
TAG = ExifTags.Base


@dataclass(frozen=True)
class DeepPicture:
    samples: Array
    """Height by width by channels, as stored. With two or four channels, the last is alpha."""
    white: int
    signed: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.samples.shape[1], self.samples.shape[0]

    def bands(self, channels: int, steps: list[str]) -> list[Image.Image]:
        """Grey, RGB or RGBA, as a float image for each channel."""
        colour, alpha = self.samples.astype(np.float64), np.full((*self.samples.shape[:2], 1), float(self.white))
        if colour.shape[2] in (2, 4):
            colour, alpha = colour[..., :-1], colour[..., -1:]
            if channels < 4:
                colour = self.white - (self.white - colour) * alpha / self.white
                steps.append("put on white")
        if channels == 1:
            planes = [colour @ LUMA if colour.shape[2] == 3 else colour[..., 0]]
        else:
            planes = [*(colour[..., index % colour.shape[2]] for index in range(3)), alpha[..., 0]][:channels]
        return [Image.fromarray(plane.astype(np.float32)) for plane in planes]


def read_deep(path: Path, stored: ImageFile.ImageFile, eight_bits_do: bool) -> DeepPicture | None:
    """Upright. None where Pillow's own reading of `stored`, which is not loaded yet, is right for the input."""
    white, tags = _white(path, stored), getattr(stored, "tag_v2", {})
    if white <= 255 or white >= 2**16:
        return None
    raw_modes = {_raw_mode(tile.args) for tile in stored.tile}
    is_plain = tags.get(TAG.PhotometricInterpretation) != 0 and (
        tags.get(TAG.PlanarConfiguration) != 2 or len(stored.getbands()) == 1
    )
    if is_plain and stored.mode.startswith("I") and (stored.format != "JPEG2000" or white == 2**16 - 1):
        samples = _decoded(path).astype(np.int64)
        if stored.format == "PPM":  # Pillow has stretched them to 16 bits
            samples = np.rint(samples * white / 65535)
    elif stored.format == "PNG" and raw_modes == {"LA;16B"}:
        samples = _decoded(path, "RGBA").view(">u2")
    elif is_plain and stored.format in ("PNG", "TIFF") and (colour := COLOUR_16.fullmatch("".join(raw_modes))):
        # Pillow keeps the high byte of each sample. Told the other byte order, it keeps the low one.
        is_little = colour[2] == "L" or (colour[2] == "N" and sys.byteorder == "little")
        samples = _decoded(path).astype(np.uint16) << 8 | _decoded(path, colour[1] + "LB"[is_little])
    elif is_plain and eight_bits_do and not stored.mode.startswith("I"):
        return None
    else:
        raise InputError(
            f"{path} is a {white.bit_length()}-bit {stored.format} picture of a kind that cannot be read at its full "
            "depth. Save it as a 16-bit PNG, or save what the model takes as .npy"
        )
    if (key := stored.info.get("transparency")) is not None:
        samples = np.dstack([samples, white * (samples != key).any(axis=2)])
    return DeepPicture(samples, white, signed=2 in tags.get(TAG.SampleFormat, ()))


def _white(path: Path, stored: ImageFile.ImageFile) -> int:
    """The largest value that a sample can have. Pillow's mode does not tell."""
    if stored.format in ("TIFF", "MIC"):
        return int(2 ** max(getattr(stored, "tag_v2", {}).get(TAG.BitsPerSample, (1,))) - 1)
    if stored.format == "JPEG2000" and (depth := J2K_DEPTH.search(path.read_bytes())):
        return int(2 ** (depth[1][0] % 128 + 1) - 1)
    for decoder, _, _, arguments in stored.tile:
        if decoder.startswith("ppm") and isinstance(arguments, tuple) and isinstance(arguments[-1], int):
            return arguments[-1]
        # In BMP and TGA, "BGR;16" is 16 bits for the whole pixel.
        if decoder == "SGI16" or re.search(r";16[BL]$", _raw_mode(arguments)):
            return 2**16 - 1
    return 2**16 - 1 if stored.mode.startswith("I;16") else 255


def _raw_mode(arguments: object) -> str:
    """How a decoder is told that the file lays out its pixels."""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _decoded(path: Path, raw_mode: str = "") -> Array:
    with Image.open(path) as stored:
        if raw_mode:
            stored.tile = [
                tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
                for tile in stored.tile
            ]
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(stored)))
