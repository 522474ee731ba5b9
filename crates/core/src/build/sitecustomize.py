"""Makes Python's imports ask for files by name, while the harness traces a build.

Python lists every folder that it imports from. To a tracer, an export would then seem to depend on
the name of each file beside it, and adding an unrelated one would have the model made again. If a
future Python ignores this file's changes, that is all that happens.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.metadata
import os
import sys
from typing import Any

# The tracer passes over a folder that is opened with this at the end of its path.
ONLY_FOR_METADATA = "/./."
# The tracer forgets one listing of a folder that is asked about with this at the end of its path.
WAS_FOR_IMPORTS = "//."


class NamesIn:
    """Stands in for the listing of a folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder or "."

    def __contains__(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self.folder, name))


def ask_by_name(finder: Any) -> None:
    finder._path_cache = NamesIn(finder.path)


def patch_imports() -> None:
    """Makes each import test for the file that it wants, in place of listing the folder."""
    setattr(importlib.machinery.FileFinder, "_fill_cache", ask_by_name)  # noqa: B010
    # Python has listed some folders already, to import its own modules.
    for finder in list(sys.path_importer_cache.values()):
        if getattr(finder, "_path_cache", None):
            os.path.exists(f"{getattr(finder, 'path', '')}{WAS_FOR_IMPORTS}")
    importlib.invalidate_caches()


def patch_search_for_metadata() -> None:
    """Marks the listings that `importlib.metadata` makes, so that the tracer passes over them."""
    searched_folder = getattr(importlib.metadata, "FastPath", None)
    if searched_folder is None:
        return
    list_plainly = searched_folder.children

    def children(folder: Any) -> Any:
        try:
            return os.listdir(f"{folder.root or '.'}{ONLY_FOR_METADATA}")
        except OSError:
            return list_plainly(folder)

    searched_folder.children = children


def run_the_users_own() -> None:
    """Imports the `sitecustomize` that this file hides, if the user has one."""
    sys.path.remove(os.path.dirname(__file__))
    this_module = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


patch_imports()
patch_search_for_metadata()
run_the_users_own()
