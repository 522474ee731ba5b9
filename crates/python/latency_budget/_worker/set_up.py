"""Finds the function that a profile names, such as `bench.py:encoder`, and calls it."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import Refusal, where_modules_are_sought
from .settings import Call


def import_by_name(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Refusal(f"there is no module `{error.name}`: {where_modules_are_sought()}") from None


def import_file(path: Path) -> ModuleType:
    """Imports a file as part of its package if it has one, and otherwise as a script would be."""
    if not path.is_file():
        raise Refusal(f"there is no file {path}")
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    if root != path.parent:
        sys.path.append(str(path.parent))
        return import_by_name(".".join(path.relative_to(root).with_suffix("").parts))
    name = f"_{path.stem}_of_the_profile" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def set_variables(variables: list[tuple[str, str | None]]) -> None:
    for name, value in variables:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    # transformers has read this one already, if it was imported in advance.
    if cache := dict(variables).get("HF_MODULES_CACHE"):
        for module in ["transformers.utils", "transformers.dynamic_module_utils"]:
            if module in sys.modules:
                vars(sys.modules[module])["HF_MODULES_CACHE"] = cache


class SetUp:
    """The user's function that makes the model. Finding it runs the top level of its module."""

    def __init__(self, call: Call) -> None:
        self.refuse = call.refuse
        place, _, self.name = call.name.rpartition(":")
        os.chdir(call.folder)
        sys.path[:0] = [os.getcwd(), *call.import_roots]
        set_variables(call.variables)
        is_file = place.endswith(".py")
        module = import_file(Path(os.path.abspath(place))) if is_file else import_by_name(place)
        self.function = self.function_in(module)
        self.parameters = inspect.signature(self.function).parameters
        self.check_takes(call.must_read)

    def function_in(self, module: ModuleType) -> Callable[..., Any]:
        file = getattr(module, "__file__", None) or module.__name__
        if not hasattr(module, self.name):
            nearest = difflib.get_close_matches(self.name, vars(module), n=1)
            hint = "".join(f"; did you mean `{name}`?" for name in nearest)
            raise Refusal(f"{file} has no function `{self.name}`{hint}")
        function: Callable[..., Any] = getattr(module, self.name)
        if not callable(function) or (
            hasattr(function, "forward") and not isinstance(function, type)
        ):
            raise Refusal(
                f"`{self.name}` in {file} is a {type(function).__name__}; "
                "name a function that returns the model"
            )
        return function

    def takes(self, name: str) -> bool:
        return name in self.parameters

    def check_takes(self, variables: list[str]) -> None:
        """Each value of a variable that nothing reads would measure the same thing."""
        for variable in variables:
            if not self.takes(variable):
                raise Refusal(
                    f"the variable `{variable}` changes nothing: no input names it, "
                    f"and `{self.name}` has no parameter of that name"
                )

    def call(self, offered: dict[str, Any]) -> Any:
        """Calls the function with those of the `offered` values that it has a parameter for."""
        arguments = {name: value for name, value in offered.items() if self.takes(name)}
        try:
            inspect.signature(self.function).bind(**arguments)
        except TypeError as error:
            advice = "give it a default, or a `sweep` variable of that name"
            raise Refusal(f"cannot call `{self.name}`: {error}; {advice}") from None
        return self.function(**arguments)
