"""Puts a model's inputs back as they were, after a run that has changed them.

A run may write into a tensor, or append to a cache that it was given, and the next would then do
other work. The objects are restored in place, since compiled code can depend on their identity.
"""

from __future__ import annotations

import copy
import sys
from types import ModuleType
from typing import Any


class Snapshot:
    def __init__(self, root: object) -> None:
        # Each list or dictionary, with a shallow copy of it.
        self.containers: list[tuple[Any, Any]] = []
        # Each tensor, with a copy of its values.
        self.tensors: list[tuple[Any, Any]] = []
        # Each of NumPy's arrays, with a copy.
        self.arrays: list[tuple[Any, Any]] = []
        self.has_seen_a_change = False
        self.collect(root)
        self.versions = self.present_versions()

    def collect(self, root: object) -> None:
        tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
        array_type = getattr(sys.modules.get("numpy"), "ndarray", ())
        pending: list[Any] = [root]
        seen = set()
        while pending:
            value = pending.pop()
            # Whatever can be called is a model or a tool, such as a tokeniser, and no data.
            if id(value) in seen or callable(value) or isinstance(value, ModuleType):
                continue
            seen.add(id(value))
            if isinstance(value, tensor_type):
                self.tensors.append((value, value.detach().clone()))
            elif isinstance(value, array_type):
                self.arrays.append((value, value.copy()))
            elif isinstance(value, (tuple, list, dict)):
                if type(value) in (list, dict):
                    self.containers.append((value, copy.copy(value)))
                pending += value.values() if isinstance(value, dict) else value
            elif hasattr(value, "__dict__"):
                pending.append(vars(value))

    def present_versions(self) -> list[int | None]:
        """PyTorch counts the writes to a tensor, unless it was made in inference mode."""
        return [None if it.is_inference() else it._version for it, _ in self.tensors]

    def restore(self) -> None:
        for container, saved in self.containers:
            if not has_same_items(container, saved):
                self.has_seen_a_change = True
                container.clear()
                (container.update if isinstance(container, dict) else container.extend)(saved)
        for array, saved in self.arrays:
            if array.tobytes() != saved.tobytes():
                self.has_seen_a_change = True
                array[...] = saved
        for (tensor, saved), version in zip(self.tensors, self.versions):
            is_unchanged = tensor.equal(saved) if version is None else tensor._version == version
            if is_unchanged:
                continue
            self.has_seen_a_change = True
            if tensor.shape == saved.shape:
                tensor.copy_(saved)
            else:
                tensor.set_(saved.clone())

    def accept_tensors(self) -> None:
        """Takes the writes so far for the harness's own."""
        self.versions = self.present_versions()


def has_same_items(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(one[key] is other[key] for key in one)
    return len(one) == len(other) and all(a is b for a, b in zip(one, other))
