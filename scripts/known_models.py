"""How the public test models are converted, and which inputs they get, for the scripts that measure the verdict."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edgekit.conversion import Model, convert
from edgekit.ir import Array, Port
from edgekit.verification import generate_inputs

PHOTO = "grace_hopper.bmp"
SENTENCE = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (1, 32))
SMOLLM_PAST = {f"past_key_values.{layer}.{part}": (1, 3, 5, 64) for layer in range(30) for part in ("key", "value")}
SMOLLM = {"shapes": {"input_ids": (1, 1), **SMOLLM_PAST}, "constants": {"attention_mask": np.ones((1, 6), np.int64)}}
WHISPER_PAST = {
    f"past_key_values.{layer}.{side}.{part}": (1, 6, 4 if side == "decoder" else 100, 64)
    for layer in range(4)
    for side in ("decoder", "encoder")
    for part in ("key", "value")
}
OPTIONS: dict[str, dict[str, Any]] = {
    "minilm.onnx": {"shapes": SENTENCE},
    "minilm_int8.onnx": {"shapes": SENTENCE},
    **{name: {"shapes": {"x": (1, 3, 160, 160)}} for name in ("ppocr_det", "ppocr_det.onnx")},
    **{name: {"shapes": {"x": (1, 3, 48, 160)}} for name in ("ppocr_rec", "ppocr_rec.onnx")},
    "silero_vad.onnx": {
        "shapes": {"input": (1, 576), "state": (2, 1, 128)},
        "constants": {"sr": np.array(16000)},
        "state": {"stateN": "state"},
    },
    "yolo.onnx": {"shapes": {"images": (1, 3, 160, 160)}},
    "piper.onnx": {"shapes": {"input": (1, 16)}},
    "whisper/encoder_model.onnx": {"shapes": {"input_features": (1, 80, 3000)}},
    "whisper/decoder_model_merged.onnx": {
        "shapes": {"input_ids": (1, 4), "encoder_hidden_states": (1, 100, 384), **WHISPER_PAST},
        "constants": {"use_cache_branch": np.array([False])},
    },
    "smollm_fp32/model.onnx": SMOLLM,
    "smollm_int4/model.onnx": SMOLLM,
}


def load(path: str) -> Model:
    return convert(path, **next((options for name, options in OPTIONS.items() if Path(path).match(name)), {}))


def input_sets(model: Model, seed: int) -> list[dict[str, Array]]:
    """The generated sets. For a picture, the last is a crop of the photo that lies beside the model."""
    graph = model.entry().graph
    sets = list(generate_inputs(graph, seed))
    photo = model.source.path.parent / PHOTO if model.source else None
    for port in filter(_is_picture, graph.inputs if photo and photo.exists() else ()):
        sets[-1][port.name] = _crop(Image.open(photo), port, seed)
    return sets


def _is_picture(port: Port) -> bool:
    return port.value.rank == 4 and 3 in port.value.shape[1::2] and port.value.shape[2] >= 32


def _crop(photo: Image.Image, port: Port, seed: int) -> Array:
    shape = port.value.shape
    channels_first = shape[1] == 3
    left, top, right, bottom = 0.2 * np.random.default_rng(seed).random(4)
    box = left * photo.width, top * photo.height, (1 - right) * photo.width, (1 - bottom) * photo.height
    pixels = np.asarray(photo.resize((shape[2:] if channels_first else shape[1:3])[::-1], box=box), np.float32)[None]
    pixels = pixels.transpose(0, 3, 1, 2) if channels_first else pixels
    return (pixels / 255 if port.value.is_float else pixels + np.iinfo(port.dtype).min).astype(port.dtype)
