"""The models behind the shipped profiles. Run this file to write them into models/."""

from __future__ import annotations

import torch
from saving import ROOT, Example, save, shrink
from torch import Tensor, nn


class SkipMlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer1 = nn.Linear(5, 4)
        self.layer2 = nn.Linear(4, 3)
        self.layer3 = nn.Linear(3, 2)
        self.layerM = nn.Linear(4, 2)
        self.layer4 = nn.Linear(2, 1)

    def forward(self, x: Tensor) -> Tensor:
        first = self.layer1(x)
        return self.layer4(self.layer3(self.layer2(first)) + self.layerM(first))


class ResidualBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(64, 128, 3, stride=2, padding=2, dilation=2)
        self.bn1 = nn.BatchNorm2d(128)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(128, 128, 3, padding=2, dilation=2)
        self.bn2 = nn.BatchNorm2d(128)
        self.residual = nn.Sequential(nn.Conv2d(64, 128, 1, stride=2), nn.BatchNorm2d(128))

    def forward(self, x: Tensor) -> Tensor:
        main = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(main + self.residual(x))


class NarrowAlexNet(nn.Module):
    """AlexNet's layout with an eighth of its channels and small fully connected layers."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 8, 11, stride=4, padding=2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2),
            nn.Conv2d(8, 24, 5, padding=2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2),
            nn.Conv2d(24, 48, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(48, 32, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2),
        )
        self.fc1 = nn.Linear(32 * 6 * 6, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x).flatten(1)
        return self.fc3(self.fc2(self.fc1(features).relu()).relu())


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(256, 32)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(32, 4, 64, batch_first=True) for _ in range(2)
        )
        self.head = nn.Linear(32, 2)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        x = self.embedding(input_ids)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=attention_mask == 0)
        return self.head(x[:, 0])


def encoder() -> Example:
    length = {1: torch.export.Dim("length", min=2, max=512)}
    return Example(
        Encoder(),
        kwargs={
            "input_ids": torch.randint(256, (1, 16)),
            "attention_mask": torch.ones(1, 16, dtype=torch.int64),
        },
        dynamic_shapes={"input_ids": length, "attention_mask": length},
    )


def main() -> None:
    # This is imported late, since other_versions.py uses this module where ONNX is not installed.
    import onnx_saving

    torch.manual_seed(0)
    for name, form, example in [
        ("skip_mlp", "scripted", Example(SkipMlp())),
        ("residual_block", "traced", Example(ResidualBlock(), (torch.randn(1, 64, 8, 8),))),
        ("narrow_alexnet", "scripted", Example(NarrowAlexNet())),
        ("encoder", "exported", encoder()),
    ]:
        shrink(save(example, form, ROOT / "models" / name))
    onnx_saving.tidy(onnx_saving.export(encoder(), ROOT / "models" / "encoder.onnx", apart=False))


if __name__ == "__main__":
    main()
