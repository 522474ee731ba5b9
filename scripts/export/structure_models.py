"""Test models that differ in how they are put together and called."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(8, 8)
        self.act = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.fc(x)) + x


class Nested(nn.Module):
    """Containers, a loop, a layer called twice, one never called, and work of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Linear(4, 8), nn.Sequential(nn.Tanh(), nn.Linear(8, 8)))
        self.blocks = nn.ModuleList([Block(), Block()])
        self.twice = nn.Linear(8, 8)
        self.heads = nn.ModuleDict({"left": nn.Linear(8, 2), "right": nn.Linear(8, 3)})
        self.unused = nn.Linear(8, 8)
        self.mix = nn.Parameter(torch.randn(8, 8))

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        x = self.twice(self.twice(x) @ self.mix)
        return {"left": self.heads["left"](x), "right": self.heads["right"](x)}


class Branches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.positive = nn.Linear(4, 4)
        self.negative = nn.Linear(4, 2)
        self.step = nn.Linear(4, 4)

    def forward(self, x: Tensor, steps: int = 3) -> tuple[Tensor, list[Tensor]]:
        history = [x]
        for _ in range(steps):
            history.append(self.step(history[-1]))
        if bool(x.sum() > 0):
            return self.positive(x), history
        return self.negative(x), history

    @torch.jit.export
    def encode(self, x: Tensor) -> Tensor:
        return self.step(x)


class Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.norm = nn.BatchNorm2d(8)
        self.relu = nn.ReLU(inplace=True)
        self.depthwise = nn.Conv2d(8, 8, 3, groups=8)
        self.up = nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.fc = nn.Linear(4, 5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.up(self.depthwise(self.relu(self.norm(self.conv(x)))).relu())
        scores = self.fc(x.mean((2, 3)))
        return scores @ scores.t()


class Repeated(nn.Module):
    def __init__(self, width: int, repeats: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(width))
        self.repeats = repeats

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.repeats):
            x = x @ self.weight
        return x


class Stack(nn.Module):
    """Equal siblings, of which `middle` can be made heavier."""

    def __init__(self, weight: int, extra: bool = False) -> None:
        super().__init__()
        self.first = Repeated(128, 1)
        self.middle = Repeated(128, weight)
        self.last = nn.Sequential(*(Repeated(128, 1) for _ in range(1 + extra)))

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.middle(self.first(x)))


class BusyParent(nn.Module):
    """Nearly all of its time is its own, spent between two small children."""

    def __init__(self) -> None:
        super().__init__()
        self.before = nn.ReLU()
        self.after = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        y = x
        for _ in range(50):
            # Each product feeds the next, or TorchScript would drop all but the last.
            y = y @ x / 11
        return self.after(y)


class ChangesItsInput(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        assert float(x.max()) < 50, "the input was not restored"
        return x.add_(100)


class NestedInputs(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(
        self,
        items: list[Tensor],
        pair: tuple[Tensor, Tensor],
        named: dict[str, Tensor],
        scale: float,
        mode: str,
        flip: bool,
    ) -> Tensor:
        x = self.fc(torch.cat(items)) + pair[0] - 2 * pair[1] + named["a"] * named["b"].exp()
        return (x.flip(0) if flip else x) * scale + len(mode)


class Stateful(nn.Module):
    """Buffers, a constant, tied weights, and mutation of a buffer and of the input."""

    steps: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(4, 4, bias=False)
        self.second = nn.Linear(4, 4, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("steps", torch.ones(1))
        self.register_buffer("scale", torch.full((4,), 0.5), persistent=False)
        self.offset = torch.arange(8.0)[::2]

    def forward(self, x: Tensor) -> Tensor:
        self.steps.add_(1)
        x.mul_(2)
        return self.second(self.first(x)) * self.scale + self.offset + self.steps


class Symbolic(nn.Module):
    """Arithmetic on the sizes of dynamic dimensions, and on a value read from a tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x: Tensor, longer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = x.shape[0]
        pairs = self.fc(x).reshape(rows // 2, 8) / rows
        ramp = torch.arange(torch.sym_max(rows * 3 - 1, 5), device=x.device) + (-rows) % 5
        count = (x > 0).sum().item()
        return pairs * rows**0.5, ramp * (rows / 4), longer[1:] + x + count


class Wrapped(nn.Module):
    """The higher-order operators: cond, and the grad-mode and autocast wrappers."""

    def __init__(self) -> None:
        super().__init__()
        self.quiet = nn.Linear(4, 4)
        self.half_precision = nn.Linear(4, 4)
        self.yes = nn.Linear(4, 4)
        self.no = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 4))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            y = self.quiet(x)
        with torch.autocast("cpu", torch.bfloat16):
            low = self.half_precision(y)
        return torch.cond(x.sum() > 0, self.yes, self.no, (y,)), low


class Forks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> Tensor:
        return torch.jit.wait(torch.jit.fork(self.fc, x)) + x


class Inverts(nn.Module):
    """Holds an operator that does real arithmetic and has no formula."""

    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> Tensor:
        return torch.linalg.inv(self.fc(x))


class Misbehaves(nn.Module):
    def forward(self, x: Tensor, how: str) -> Tensor:
        if how == "throw":
            raise ValueError("the model gave up")
        if how == "print":
            print("chatter from the model")
        while how == "spin":
            x = x.cos()
        return x / 0 if how == "overflow" else x
