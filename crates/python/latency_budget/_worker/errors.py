"""The exceptions that a worker raises on purpose, and the words for any exception."""

from __future__ import annotations

import sys
import traceback

from .locations import HARNESS


class Refusal(Exception):
    """The profile cannot be measured as it is. The message says why, and needs no traceback."""


class DeviceMissing(Refusal):
    """This machine lacks the device that the profile asks for."""


def where_modules_are_sought() -> str:
    return f"{sys.executable} looked in {', '.join(filter(None, sys.path))}"


def describe(error: BaseException) -> str:
    """Returns the error's last line, and below it the traceback of the user's code."""
    if isinstance(error, Refusal):
        return str(error)
    details = traceback.TracebackException.from_exception(error)
    of_others = [it for it in details.stack if not it.filename.startswith((HARNESS, "<frozen "))]
    # An error that only the harness's own frames show is probably a fault of the harness.
    if of_others or isinstance(error, (SyntaxError, ImportError)):
        details.stack[:] = of_others
    first_line = str(error).strip().partition("\n")[0]
    lines = [f"{type(error).__name__}: {first_line}".rstrip(": ")]
    lines += "".join(details.format()).splitlines()
    if isinstance(error, ModuleNotFoundError):
        lines.append(where_modules_are_sought())
    return "\n    ".join(lines)
