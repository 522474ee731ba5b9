"""What Rust tells Python of a profile."""

from __future__ import annotations

from dataclasses import dataclass

from .errors import Refusal


@dataclass
class Settings:
    """`Settings`, in backend.rs, fills these in."""

    device: str
    threads: int
    dtype: str | None
    method: str
    tf32: bool | None
    cudnn_benchmark: bool | None
    custom_ops: list[str]
    # The first seed makes the weights, and the second whatever the runs draw at random.
    seed: int
    runtime_seed: int


@dataclass
class Call:
    """The set-up to call. `PythonCall`, in the core's profile/python.rs, describes the fields."""

    name: str
    folder: str
    point: dict[str, int]
    must_read: list[str]
    own_keys: list[str]
    import_roots: list[str]
    variables: list[tuple[str, str | None]]

    def refuse(self, key: str, reason: str) -> None:
        """Fails if the profile itself has this key. One from `[defaults]` is for other models."""
        if key in self.own_keys:
            raise Refusal(f"`{key}` cannot apply, because {reason}")
