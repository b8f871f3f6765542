"""The files are written here byte by byte, from the formats' specifications: Pillow cannot write most of them."""

import struct
import zlib

import numpy as np
import pytest

from edgekit.errors import InputError
from edgekit.frontends.request import DeclaredInput
from edgekit.inputs import Preprocessing, Slot
from edgekit.inputs.images import read_picture

RGBA = np.random.default_rng(0).integers(0, 2**16, (6, 8, 4), np.uint16)
GREY, RGB = RGBA[..., :1], RGBA[..., :3]


def png(samples, **chunks):
    height, width, channels = samples.shape
    rows = samples.astype(">u2").reshape(height, -1).view(np.uint8)
    above = np.vstack([0 * rows[:1], rows[:-1]])
    filtered = b"".join(b"\x02" + row.tobytes() for row in rows - above)  # the filter Up
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    parts = [
        name.encode() + body
        for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(filtered), "IEND": b""}.items()
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts
    )


def tiff(samples, order="<", deflate=False, tags=None):
    height, width, channels = samples.shape
    data = samples.astype(f"{order}{samples.dtype.kind}2").tobytes()
    data = zlib.compress(data) if deflate else data
    data += bytes(len(data) % 2)
    fields = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: 2 if channels > 1 else 1, 273: 8}
    fields |= {277: channels, 278: height, 279: len(data), 339: 1 + (samples.dtype.kind == "i"), **(tags or {})}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in sorted(fields.items()))
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    return head + data + struct.pack(f"{order}H", len(fields)) + entries + bytes(4)


def netpbm(samples, white=65535):
    height, width, channels = samples.shape
    return f"P{5 + channels // 3} {width} {height} {white}\n".encode() + samples.astype(">u2").tobytes()


@pytest.fixture
def read(tmp_path):
    def read(contents, shape, dtype, **options):
        (tmp_path / "picture").write_bytes(contents)
        slot = Slot(DeclaredInput("x", np.dtype(dtype), shape))
        array, _ = read_picture(tmp_path / "picture", slot, Preprocessing(**options))
        assert array.dtype == dtype
        return array

    return read


FILES = {
    "grey png": (png(GREY), GREY),
    "colour png": (png(RGB), RGB),
    "png with alpha": (png(RGBA), RGBA),
    "grey png with alpha": (png(RGBA[..., :2]), RGBA[..., [0, 0, 0, 1]]),
    "grey png as colour": (png(GREY), GREY.repeat(3, 2)),
    "pgm": (netpbm(GREY), GREY),
    "turned tiff": (tiff(np.rot90(RGB), tags={274: 6}), RGB),
    "turned png": (png(np.rot90(RGB), eXIf=tiff(GREY, tags={274: 6})), RGB),
    **{
        f"tiff {samples.shape[2]} {order} {deflate}": (tiff(samples, order, deflate), samples)
        for samples in (GREY, RGB)
        for order in "<>"
        for deflate in (False, True)
    },
}


@pytest.mark.parametrize("name", FILES)
def test_every_bit_arrives_where_the_input_can_hold_it(read, name):
    contents, expected = FILES[name]
    for dtype in ("uint16", "int32"):
        np.testing.assert_array_equal(read(contents, expected.shape, dtype), expected)
    np.testing.assert_allclose(read(contents, expected.shape, "float32"), expected / 65535, rtol=1e-6)
    np.testing.assert_array_equal(read(contents, expected.shape, "uint8"), np.rint(expected / 257))
    np.testing.assert_array_equal(read(contents, expected.shape, "int8"), np.rint(expected / 257) - 128)


def test_a_pgm_of_ten_bits_keeps_its_values_and_its_range(read):
    np.testing.assert_array_equal(read(netpbm(GREY >> 6, 1023), GREY.shape, "uint16"), GREY >> 6)
    np.testing.assert_allclose(read(netpbm(GREY >> 6, 1023), GREY.shape, "float32"), (GREY >> 6) / 1023, rtol=1e-6)


def test_a_signed_tiff_fits_a_signed_input(read):
    signed = GREY.view(np.int16)
    np.testing.assert_array_equal(read(tiff(signed), GREY.shape, "int16"), signed)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"mean": (127.5,), "std": (127.5,)}, GREY / 32767.5 - 1), ({"std": (1000,)}, GREY / 1000)],
)
def test_mean_and_std_are_of_8_bits_unless_they_are_too_large_for_that(read, options, expected):
    np.testing.assert_allclose(read(png(GREY), GREY.shape, "float32", **options), expected, rtol=1e-6, atol=1e-6)


def test_fitting_and_changing_channels_keep_the_depth(read):
    np.testing.assert_array_equal(read(png(RGB), (6, 6, 3), "uint16", fit="crop", bgr=True), RGB[:, 1:7, ::-1])
    np.testing.assert_array_equal(read(png(GREY), (8, 8, 1), "uint16", fit="pad")[1:7], GREY)
    np.testing.assert_array_equal(read(png(GREY.repeat(3, 2)), GREY.shape, "uint16"), GREY)
    edge = np.uint16([[[0]] * 4 + [[65535]] * 4] * 6)
    assert (np.diff(read(png(edge), (12, 16, 1), "uint16")[0, :, 0].astype(int)) >= 0).all()  # no overshoot wraps
    assert (read(png(0 * GREY + 1234), (3, 5, 1), "uint16") == 1234).all()


def test_what_is_transparent_is_white(read):
    np.testing.assert_array_equal(read(png(np.uint16([[[7, 0], [7, 65535]]])), (1, 1, 1, 2), "uint16").flat, [65535, 7])
    keyed = png(np.uint16([[[300], [301]]]), tRNS=struct.pack(">H", 300))
    np.testing.assert_array_equal(read(keyed, (1, 1, 1, 2), "uint16").flat, [65535, 301])


@pytest.mark.parametrize(
    ("contents", "dtype", "words"),
    [
        (png(RGB), "int16", "the int16 input 'x' cannot hold"),
        (tiff(GREY.view(np.int16)), "uint16", "the value -"),
        (tiff(GREY.view(np.int16)), "float32", "signed pixels"),
        (netpbm(RGB), "uint16", "16-bit PPM picture"),
        (tiff(RGBA, tags={262: 5}), "float32", "16-bit TIFF picture"),
        (tiff(RGB, deflate=True, tags={284: 2}), "uint8", "16-bit TIFF picture"),
        (png(RGB)[:-40], "uint16", "truncated"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_would_lose_bits_is_refused(read, contents, dtype, words):
    with pytest.raises(InputError, match=words):
        read(contents, RGB.shape, dtype)
