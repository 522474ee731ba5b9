"""Turns a Python process into a worker. The harness runs this file by its path.

Usage: start.py EXTENSION [--trial JOB]

The interpreter is the user's, and may not have this package installed, or may have another version
of it. So the package and its extension module are loaded from where the harness has them.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

OLDEST_PYTHON = (3, 9)


def load(spec: ModuleSpec | None) -> ModuleType:
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_package(extension: str) -> None:
    initialiser = Path(__file__).parent.parent / "__init__.py"
    package = load(importlib.util.spec_from_file_location("latency_budget", initialiser))
    loader = ExtensionFileLoader("latency_budget._native", extension)
    native = load(importlib.util.spec_from_file_location(loader.name, extension, loader=loader))
    vars(package)["_native"] = native


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"Python 3.9 or later is needed, and {sys.executable} is {sys.version.split()[0]}")
    extension, *arguments = sys.argv[1:]
    # The user's code must find neither these arguments nor the modules beside this file.
    del sys.argv[1:]
    own_folder = os.path.realpath(os.path.dirname(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != own_folder]
    load_package(extension)

    from latency_budget import _native
    from latency_budget._worker import process

    process.configure()
    status = 0
    if arguments[:1] == ["--trial"]:
        _native.make_trial_run(arguments[1])
    else:
        status = _native.serve()
    # An orderly exit would wait for any thread that the user's code has left running.
    os._exit(status)


if __name__ == "__main__":
    main()
