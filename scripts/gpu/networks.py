"""ResNet-18 and a BERT-sized encoder, with nothing but torch. Their children are the layers."""

from __future__ import annotations

from collections import OrderedDict

from torch import Tensor, nn

PLANTED_LAYER = "block1"


def convolution(source: int, target: int, kernel: int, stride: int) -> nn.Sequential:
    layer = nn.Conv2d(source, target, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(target))


class Residual(nn.Module):
    def __init__(self, source: int, target: int, repeats: int) -> None:
        super().__init__()
        self.first = convolution(source, target, 3, target // source)
        self.second = convolution(target, target, 3, 1)
        self.shortcut = nn.Identity() if source == target else convolution(source, target, 1, 2)
        self.repeats = repeats

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x).relu_())
        for _ in range(1, self.repeats):
            y = self.second(y)
        y += self.shortcut(x)
        return y.relu_()


def resnet(repeats: int = 1) -> nn.Module:
    """With `repeats`, one convolution of PLANTED_LAYER runs that often."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers["stem"] = nn.Sequential(*convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
    for index in range(8):
        name = f"block{index}"
        source, target = widths[index : index + 2]
        layers[name] = Residual(source, target, repeats if name == PLANTED_LAYER else 1)
    layers["head"] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
    return nn.Sequential(layers).eval()


class Attending(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(x).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        x = self.first_norm(x + self.mix(attended.transpose(1, 2).flatten(2)))
        return self.second_norm(x + self.feed(x))


def encoder(depth: int, width: int) -> nn.Module:
    layers = OrderedDict((f"block{index}", Attending(width)) for index in range(depth))
    return nn.Sequential(layers).eval()
