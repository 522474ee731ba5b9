"""Sets a worker's process up, and makes copies of it.

Importing torch and transformers takes seconds, and a comparison needs many processes. So one idle
worker imports the installed packages that the model uses, and forks the others. It never imports
the repository's code, so that it can serve both the candidate and the baseline.
"""

from __future__ import annotations

import functools
import gc
import os
import signal
import tempfile
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from . import compiler_log, imports
from .errors import Refusal
from .locations import is_installed

# These threads of libraries do without a fork, or start again after one.
HARMLESS_THREADS = {"jemalloc_bg_thd"}


def configure() -> None:
    """Does what every worker needs before anything is imported."""
    # Whatever a worker prints is shown to the user, and these would only be noise there.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    # The report quotes the last line, which would otherwise be a warning's line of code.
    warnings.formatwarning = on_one_line
    compiler_log.start()
    write_no_bytecode_in_the_repository()


def on_one_line(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    line: str | None = None,
) -> str:
    text = " ".join(str(message).split())
    return f"{category.__name__}: {text} ({os.path.basename(filename)}:{lineno})\n"


def write_no_bytecode_in_the_repository() -> None:
    write = SourceFileLoader.set_data

    def write_if_installed(loader: SourceFileLoader, path: str, data: Any, **mode: Any) -> None:
        if is_installed(path):
            write(loader, path, data, **mode)

    setattr(SourceFileLoader, "set_data", write_if_installed)  # noqa: B010


@functools.cache
def get_ready_to_fork(steps: tuple[imports.Step, ...]) -> bool:
    """Imports the model's packages, and returns whether this process may be copied."""
    # Otherwise a package that asks whether there is a GPU would start its driver, which a copy
    # cannot use.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    has_only_installed_modules = imports.replay(steps)
    # The collector would write to every object, and each copy would stall to get its own pages.
    gc.freeze()
    return has_only_installed_modules


def other_threads() -> set[str]:
    tasks = [task for task in Path("/proc/self/task").iterdir() if task.name != str(os.getpid())]
    return {(task / "comm").read_text().strip() for task in tasks} - HARMLESS_THREADS


def fork(scratch: str | None, steps: list[dict[str, Any]]) -> int:
    """Returns the copy's process id, or 0 in the copy. `scratch` is its temporary folder."""
    is_ready = get_ready_to_fork(tuple(item for step in steps for item in step.items()))
    if not is_ready or not os.path.exists("/proc/self/task"):
        raise Refusal("this process cannot be copied")
    copy = os.fork()
    if copy == 0:
        if scratch:
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
        return 0
    # A library that is prepared for a fork has stopped its threads by now. The copy would wait for
    # ever on any others, such as those of an OpenMP team.
    if other_threads():
        os.kill(copy, signal.SIGKILL)
        os.waitpid(copy, 0)
        raise Refusal("a package has started threads")
    return copy
