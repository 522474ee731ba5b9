"""Says whose code a file holds: the user's, an installed package's, PyTorch's or the harness's."""

from __future__ import annotations

import functools
import os
import sys
from types import FrameType
from typing import TypedDict

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
HARNESS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class SourceLine(TypedDict):
    file: str
    line: int
    in_repository: bool


def source_line(file: str, line: int) -> SourceLine:
    return {"file": file, "line": line, "in_repository": False}


@functools.cache
def is_installed(file: str) -> bool:
    """Whether `file` is part of Python, or of a package that was installed into it."""
    in_a_site = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return in_a_site or file.startswith((STANDARD_LIBRARY, "<frozen "))


@functools.cache
def is_the_users(file: str) -> bool:
    return not (is_installed(file) or file.startswith((HARNESS, "<")))


@functools.cache
def is_model_code(file: str) -> bool:
    """Whether `file` is the user's, or is a library's other than PyTorch, such as transformers."""
    pytorch = tuple(folder + os.sep for folder in getattr(sys.modules.get("torch"), "__path__", []))
    is_standard = file.startswith(STANDARD_LIBRARY) and "-packages" not in file
    return not (is_standard or file.startswith((HARNESS, "<", *pytorch)))


def innermost_model_line(frame: FrameType | None) -> SourceLine | None:
    while frame and not is_model_code(frame.f_code.co_filename):
        frame = frame.f_back
    return source_line(frame.f_code.co_filename, frame.f_lineno) if frame else None
