"""Trains the bundled example and writes models/example: python models/train_example.py

Needs torch, onnx and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits"
(E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent / "example"
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
EPOCHS = 20


def block(inputs: int, outputs: int, window: int, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, window, padding=window // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class Digits(nn.Module):
    """One of each layer that phone networks are made of: general, depthwise and pointwise convolution, a residual."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(1, 16, 3)
        self.depthwise = block(16, 16, 3, groups=16)
        self.pointwise = block(16, 16, 1)
        self.head = block(16, 32, 3)
        self.classifier = nn.Linear(32, len(LABELS))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.stem(image)
        x = nn.functional.max_pool2d(x + self.pointwise(self.depthwise(x)), 2)
        return self.classifier(nn.functional.adaptive_avg_pool2d(self.head(x), 1).flatten(1))


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    parts = train_test_split(images, digits.target, test_size=0.2, random_state=0, stratify=digits.target)
    train_images, test_images, train_labels, test_labels = map(torch.from_numpy, parts)

    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(train_images)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(train_images[batch]), train_labels[batch]).backward()
            optimizer.step()
        schedule.step()
    correct = model.eval()(test_images).argmax(1) == test_labels
    print(f"{int(correct.sum())} of {len(correct)} held-out digits are right")

    names = {"input_names": ["image"], "output_names": ["logits"]}
    batch_axis = {name: {0: "batch"} for name in ("image", "logits")}
    path = FOLDER / "digits.onnx"
    torch.onnx.export(model, (test_images[:1],), path, **names, dynamic_axes=batch_axis, opset_version=17, dynamo=False)
    (FOLDER / "labels.txt").write_text("\n".join(LABELS) + "\n")
    for digit in range(len(LABELS)):
        np.save(FOLDER / "samples" / f"{digit}.npy", test_images[test_labels == digit][:1].numpy())


if __name__ == "__main__":
    main()
