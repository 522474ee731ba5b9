"""Describes Python values in the form of Rust's `Operand`, and turns such descriptions back.

A description has tuples throughout, so that it can be the key of a dictionary.
"""

from __future__ import annotations

import dataclasses
import io
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Union

# The name of a variant of `Operand`, alone or with its contents.
Description = Union[str, tuple[str, Any]]

LARGEST_INTEGER = 2**63 - 1
# What is nested deeper than this is not looked into.
DEEPEST = 12


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # Objects such as a decoder's cache keep their tensors in attributes.
    if hasattr(value, "__dict__") and not callable(value):
        return {
            name: item for name, item in vars(value).items() if not name.startswith("_")
        } or None
    return None


def describe(value: Any, elements: list[bytes] | None = None) -> Description:
    """If `elements` is given, each tensor's numbers are appended to it, as float64."""
    return describe_part(value, elements, 0, {})


def describe_part(
    value: Any, elements: list[bytes] | None, depth: int, seen: dict[int, object]
) -> Description:
    """`seen` has the objects that have been opened, since they may refer to each other."""
    if value is None:
        return "None"
    if isinstance(value, bool):
        return "Bool", value
    if isinstance(value, int) and abs(value) <= LARGEST_INTEGER:
        return "Int", int(value)
    if isinstance(value, float):
        return "Float", float(value)
    if isinstance(value, (int, str, bytes)):
        return "Text", ascii(value) if isinstance(value, bytes) else str(value)
    if type(value).__module__.partition(".")[0] == "torch" or is_tensor(value):
        from .pytorch import tensors

        if (described := tensors.describe(value, elements, describe)) is not None:
            return described
    if hasattr(value, "__array_interface__") and getattr(value, "dtype", None) is not None:
        return describe_array(value, elements)

    def inner(item: Any) -> Description:
        return describe_part(item, elements, depth + 1, seen) if depth < DEEPEST else "Opaque"

    if isinstance(value, (list, tuple, deque)):
        return "List", tuple(map(inner, value))
    if id(value) in seen:
        return "Text", "(as above)"
    if (fields := fields_of(value)) is None:
        return "Opaque"
    seen[id(value)] = value
    return "Dict", tuple((str(key), inner(item)) for key, item in fields.items())


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def describe_array(value: Any, elements: list[bytes] | None) -> Description:
    """Describes one of NumPy's arrays or numbers."""
    if value.dtype.kind not in "biuf":
        return describe(value.tolist(), elements)
    if elements is not None:
        elements.append(value.astype("float64").tobytes())
    return "Tensor", (tuple(value.shape), value.dtype.name, "Contiguous")


def as_operand(description: Description) -> Any:
    """Returns a description as serde reads an `Operand`."""
    if isinstance(description, str):
        return description
    kind, contents = description
    if kind == "Tensor":
        contents = dict(zip(("shape", "dtype", "layout"), contents))
    elif kind == "List":
        contents = [as_operand(item) for item in contents]
    elif kind == "Dict":
        contents = [(key, as_operand(item)) for key, item in contents]
    return {kind: contents}


def with_contents(value: Any) -> dict[str, Any]:
    """Returns a value as serde reads Rust's `Values`."""
    elements: list[bytes] = []
    return {"layout": as_operand(describe(value, elements)), "tensors": elements}


def is_plain(value: Any) -> bool:
    """Whether another process could make `value` again from its description."""
    if type(value) in (list, tuple, dict):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, (bool, int, float, str)) or is_tensor(value)


def unfinished_work(value: Any, depth: int = 0) -> str | None:
    """Returns the type of anything in a result that has yet to do its work, such as a generator."""
    if isinstance(value, (list, tuple, dict)) and depth < DEEPEST:
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, (unfinished_work(item, depth + 1) for item in items)), None)
    is_lazy = isinstance(value, (Iterator, AsyncIterator, Awaitable, Future))
    return type(value).__name__ if is_lazy and not isinstance(value, io.IOBase) else None
