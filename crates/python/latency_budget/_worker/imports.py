"""Records what a model imports, so that the worker which is copied can import it in advance.

A *step* is the import of an installed module, or a variable that the user's code sets. The order is
kept, because many packages read variables as they are imported. `ImportStep` is the Rust side.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

from .locations import HARNESS, is_installed, is_the_users

# This is the name of a variant of `ImportStep`, and its contents.
Step = tuple[str, Any]

# The steps are cached, and a CI job may publish its cache. No package needs these to be imported.
SECRET_NAME = re.compile(r"TOKEN$|KEY|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


def file_of(name: str) -> str | None:
    """Returns a loaded module's file, without waking a module that loads its contents lazily."""
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType):
        return None
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else None


def running_code() -> list[CodeType]:
    return [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]


def is_a_packages_top_level(code: CodeType) -> bool:
    file = code.co_filename
    return code.co_name == "<module>" and is_installed(file) and not file.startswith(HARNESS)


def hides_an_installed_package(name: str) -> bool:
    """Whether the module `name` is the repository's, although one of that name is installed."""
    sites = [folder for folder in sys.path if is_installed(folder + os.sep)]
    file = file_of(name)
    return bool(file and is_the_users(file) and PathFinder.find_spec(name, sites))


class Recorder:
    """Notes the steps of this process from now on. It is a finder that finds nothing."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        # The number of steps before one that cannot be kept, if there is such a step.
        self.steps_that_hold: int | None = None
        sys.meta_path.insert(0, self)
        sys.addaudithook(self.on_event)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.steps.append(("Import", name))

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "os.putenv":
            return
        name, value = map(os.fsdecode, arguments)
        stack = running_code()
        # A package that sets a variable while it is imported will do so again.
        is_set_again = any(map(is_a_packages_top_level, stack))
        if is_set_again or os.environ.get(name) == value or SECRET_NAME.search(name):
            return
        is_a_small_number = value.isdigit() and len(value) <= 4
        if is_a_small_number or any(value in code.co_consts for code in stack):
            self.steps.append(("SetVariable", (name, value)))
        elif self.steps_that_hold is None:
            # A value that is not written in the code may be private, or differ in another checkout.
            self.steps_that_hold = len(self.steps)

    def finish(self) -> list[dict[str, Any]]:
        """Returns the steps that can be taken in advance."""
        modules = {subject for kind, subject in self.steps if kind == "Import"}
        hiding = (name for name in modules if "." not in name and hides_an_installed_package(name))
        return [{"Shadow": name} for name in sorted(hiding)] + [
            {kind: subject}
            for kind, subject in self.steps[: self.steps_that_hold]
            if kind == "SetVariable" or is_installed(file_of(subject) or "")
        ]


def replay(steps: Sequence[Step]) -> bool:
    """Takes the recorded steps. Returns false if they loaded code that the repository has."""
    modules_before, variables_before = set(sys.modules), dict(os.environ)
    for kind, subject in steps:
        if kind == "SetVariable":
            os.environ.update([subject])
        elif kind == "Import":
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
    hidden = (subject for kind, subject in steps if kind == "Shadow")
    return not any(map(is_the_users, on_disk)) and sys.modules.keys().isdisjoint(hidden)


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
