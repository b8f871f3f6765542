"""Exports small, randomly initialised versions of ordinary architectures with both of PyTorch's exporters.

    python scripts/onnx_exports.py FOLDER [NAME...]      needs torch, transformers and onnxscript

Writes NAME_{script,dynamo}.onnx and NAME.npz, for `edgekit verify FOLDER/NAME_script.onnx -i FOLDER/NAME.npz`.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import nn
from torch.nn import functional

SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
ENCODER_DECODER = {
    "d_model": 64,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 128 for side in ("encoder", "decoder")},
}


class Named(nn.Module):
    """Calls a transformers model with keywords, and gives some of its outputs."""

    def __init__(self, model, inputs, outputs):
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *arrays):
        result = self.model(**dict(zip(self.inputs, arrays, strict=True)))
        return tuple(result[name] for name in self.outputs)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(4, 16), nn.SiLU()
        )
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(16, 32, 3, padding=1), nn.InstanceNorm2d(32), nn.PReLU(32))
        self.up, self.last = nn.ConvTranspose2d(32, 16, 2, 2), nn.Sequential(nn.Conv2d(64, 8, 1), nn.PixelShuffle(2))

    def forward(self, x):
        skip = self.first(x)
        low = self.down(skip)
        return self.last(
            torch.cat([skip, self.up(low), functional.interpolate(low, scale_factor=2, mode="bilinear")], 1)
        )


def halving(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.SiLU())


class Yolo(nn.Module):
    """A feature pyramid with anchor-free heads, box distributions and a top-k in place of suppression."""

    def __init__(self):
        super().__init__()
        near, far = 32, 64
        self.backbone, self.last = nn.Sequential(halving(3, 8), halving(8, 16), halving(16, near)), halving(near, far)
        self.heads = nn.ModuleList([nn.Conv2d(near + far, 4 * 8 + 5, 3, padding=1), nn.Conv2d(far, 4 * 8 + 5, 1)])

    def forward(self, x):
        near = self.backbone(x)
        far = self.last(near)
        levels = [
            torch.cat([near, functional.interpolate(far, scale_factor=2.0)], 1),
            far + functional.max_pool2d(far, 5, 1, 2),
        ]
        grids = [
            torch.stack(torch.meshgrid(*map(torch.arange, each.shape[2:]), indexing="ij")).flatten(1) for each in levels
        ]
        sides, classes = torch.cat(
            [head(each).flatten(2) for head, each in zip(self.heads, levels, strict=True)], 2
        ).split([32, 5], 1)
        before, after = (sides.view(1, 4, 8, -1).softmax(2) * torch.arange(8.0).view(8, 1)).sum(2).chunk(2, 1)
        centers = torch.cat(grids, 1) + 0.5
        boxes = torch.cat([centers - before, centers + after], 1).transpose(1, 2)
        scores, best = classes.sigmoid().amax(1).topk(10)
        return boxes.gather(1, best[..., None].expand(-1, -1, 4)), scores


class Crnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.lstm, self.gru = nn.Conv1d(20, 32, 5, 2), nn.LSTM(32, 24, 2, bidirectional=True), nn.GRU(48, 16)

    def forward(self, x):
        return self.gru(self.lstm(self.conv(x).relu().permute(2, 0, 1))[0])[0].log_softmax(-1)


def image(size):
    return torch.randn(1, 3, size, size)


def from_transformers(kind, inputs, outputs=("last_hidden_state",), **options):
    def build():
        model_class = getattr(transformers, kind)
        return Named(model_class(model_class.config_class(**options)), list(inputs), outputs), inputs

    return build


torch.manual_seed(0)
TOKENS = {"input_ids": torch.randint(3, 200, (1, 12)), "attention_mask": (torch.arange(12) < 10).long()[None]}
TEXT = {"vocab_size": 256, "use_cache": False}
ARCHITECTURES = {
    "vit": from_transformers("ViTModel", {"pixel_values": image(64)}, image_size=64, **SMALL),
    "wav2vec2": from_transformers("Wav2Vec2Model", {"input_values": torch.randn(1, 4000)}, conv_dim=[32] * 7, **SMALL),
    "gpt2": from_transformers("GPT2LMHeadModel", TOKENS, ["logits"], n_embd=64, n_layer=2, n_head=4, **TEXT),
    "llama": from_transformers("LlamaForCausalLM", TOKENS, ["logits"], num_key_value_heads=2, **SMALL, **TEXT),
    "deberta": from_transformers(
        "DebertaV2Model",
        TOKENS,
        relative_attention=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=8,
        vocab_size=256,
        **SMALL,
    ),
    "t5": from_transformers("T5EncoderModel", TOKENS, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4, **TEXT),
    "whisper": from_transformers(
        "WhisperModel",
        {"input_features": torch.randn(1, 80, 100), "decoder_input_ids": TOKENS["input_ids"]},
        max_source_positions=50,
        pad_token_id=0,
        **ENCODER_DECODER,
        **TEXT,
    ),
    "rtdetr": from_transformers(
        "RTDetrForObjectDetection",
        {"pixel_values": image(96)},
        ["logits", "pred_boxes"],
        backbone_config=transformers.RTDetrResNetConfig(
            hidden_sizes=[16, 32, 48, 64], depths=[1] * 4, embedding_size=16, out_indices=[2, 3, 4]
        ),
        encoder_in_channels=[32, 48, 64],
        decoder_in_channels=[64] * 3,
        encoder_hidden_dim=64,
        num_queries=10,
        **ENCODER_DECODER,
    ),
    "segformer": from_transformers(
        "SegformerForSemanticSegmentation", {"pixel_values": image(64)}, ["logits"], depths=[1] * 4
    ),
    "convnext": from_transformers(
        "ConvNextV2Model", {"pixel_values": image(64)}, hidden_sizes=[24, 48, 96, 192], depths=[1] * 4
    ),
    "swin": from_transformers(
        "SwinModel",
        {"pixel_values": image(64)},
        image_size=64,
        window_size=4,
        embed_dim=24,
        depths=[2, 2],
        num_heads=[2, 4],
    ),
    "efficientnet": from_transformers(
        "EfficientNetModel", {"pixel_values": image(128)}, width_coefficient=0.5, depth_coefficient=0.5, hidden_dim=640
    ),
    "mobilevit": from_transformers("MobileViTModel", {"pixel_values": image(128)}, hidden_sizes=[32, 48, 64]),
    "unet": lambda: (UNet(), {"image": image(48)}),
    "yolo": lambda: (Yolo(), {"image": image(96)}),
    "crnn": lambda: (Crnn(), {"features": torch.randn(2, 20, 30)}),
}


def settle_statistics(model, inputs):
    """Untrained batch statistics make a deep network's activations vanish, and its outputs would prove nothing."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train().momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.0)
    model(*inputs)
    model.eval()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or ARCHITECTURES:
        torch.manual_seed(0)
        model, inputs = ARCHITECTURES[name]()
        arrays = tuple(inputs.values())
        settle_statistics(model.eval(), arrays)
        np.savez(folder / f"{name}.npz", **{key: array.numpy() for key, array in inputs.items()})
        for exporter in ("script", "dynamo"):
            path = folder / f"{name}_{exporter}.onnx"
            try:
                torch.onnx.export(
                    model, arrays, path, input_names=list(inputs), dynamo=exporter == "dynamo", verbose=False
                )
            except Exception as error:
                print(f"PyTorch cannot export {path.name}: {str(error)[:200]}", flush=True)
