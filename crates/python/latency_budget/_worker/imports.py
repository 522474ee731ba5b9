"""Records what a model imports, so that the worker which is copied can import it in advance.

A *step* is the import of an installed module, or a variable that the user's code sets. The order is
kept, because many packages read variables as they are imported. `ImportStep` is the Rust side.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from .locations import HARNESS, is_installed, is_the_users

# This is "Import" with a module's name, or "SetVariable" with a name and a value.
Step = tuple[str, Any]


def file_of(name: str) -> str | None:
    """Returns a loaded module's file, without waking a module that loads its contents lazily."""
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType):
        return None
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else None


def is_importing_a_package() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if frame.f_code.co_name == "<module>" and is_installed(file) and HARNESS not in file:
            return True
        frame = frame.f_back
    return False


class Recorder:
    """Notes the steps of this process from now on. It is a finder that finds nothing."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        sys.meta_path.insert(0, self)
        sys.addaudithook(self.on_event)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.steps.append(("Import", name))

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        # A package that sets a variable while it is imported will do so again.
        if event == "os.putenv" and not is_importing_a_package():
            name, value = map(os.fsdecode, arguments)
            if os.environ.get(name) != value:
                self.steps.append(("SetVariable", (name, value)))

    def finish(self) -> list[dict[str, Any]]:
        """Returns the steps that hold in any checkout of the repository."""
        here = Path.cwd()
        root = next((it for it in [here, *here.parents] if (it / ".git").exists()), here)
        steps = []
        for kind, subject in self.steps:
            if kind == "SetVariable" and str(root) in subject[1]:
                break
            if kind == "SetVariable" or is_installed(file_of(subject) or ""):
                steps.append({kind: subject})
        return steps


def replay(steps: Sequence[Step]) -> bool:
    """Takes the recorded steps. Returns false if a package imported the repository's own code."""
    modules_before, variables_before = set(sys.modules), dict(os.environ)
    for kind, subject in steps:
        if kind == "SetVariable":
            os.environ.update([subject])
        else:
            # A copy that needs the module tries again, and then reports the error.
            with contextlib.suppress(Exception):
                importlib.import_module(subject)
    # Each copy sets the variables again, at the point where the user's code does.
    for name in {subject[0] for kind, subject in steps if kind == "SetVariable"}:
        os.environ.pop(name, None)
        os.environ.update({name: variables_before[name]} if name in variables_before else {})
    files = filter(None, map(file_of, set(sys.modules) - modules_before))
    on_disk = (
        it for it in files if os.path.exists(it) and not it.startswith(tempfile.gettempdir())
    )
    return not any(map(is_the_users, on_disk))


class AfterImport:
    """A finder that runs `action` as soon as the module `name` has been imported."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self.name, self.action = name, action

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self.action()

            setattr(spec.loader, "exec_module", execute_and_act)  # noqa: B010
        return spec


def once_imported(name: str, action: Callable[[], None]) -> None:
    """Runs `action` now if the module `name` is loaded, and otherwise when it is."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, AfterImport(name, action))
