"""Prints this interpreter and its installed packages as JSON.

The harness runs it with the Python that a profile's `build` command would use, to learn whether a
cached export was made with the same packages. The type `Python` in installed.rs reads the output.
"""

from __future__ import annotations

import csv
import hashlib
import json
import os
import platform
import re
import sys
import sysconfig
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


def holds_packages(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def source_folder(package: Distribution) -> str | None:
    """Returns the local folder that a package was copied from. An editable package is no copy."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "dir_info" not in origin or origin["dir_info"].get("editable"):
        return None
    return os.path.realpath(unquote(urlparse(origin["url"]).path))


def describe(metadata: Path) -> tuple[str, dict[str, Any]]:
    """Returns the canonical name and the description of the package with this metadata folder."""
    package = Distribution.at(metadata)
    name, _, version = metadata.stem.partition("-")
    version = version.partition("-")[0] or package.version
    rows = csv.reader((package.read_text("RECORD") or "").splitlines())
    # Scripts, metadata and compiled files depend on the installer, and not on the package.
    files = sorted(
        (row[0], row[1])
        for row in rows
        if len(row) > 1
        and not row[0].startswith(("..", metadata.name))
        and "__pycache__" not in row[0]
    )
    top_level = {path.partition("/")[0] for path, _ in files}
    entry_points = list(package.entry_points)
    return re.sub(r"[-_.]+", "-", name).lower(), {
        "version": version,
        "metadata": str(metadata),
        "top_level": sorted(top_level or (package.read_text("top_level.txt") or "").split()),
        "fingerprint": hashlib.sha256(repr((version, files)).encode()).hexdigest(),
        "scripts": [entry.name for entry in entry_points if entry.group in SCRIPT_GROUPS],
        "is_plugin": any(entry.group not in SCRIPT_GROUPS for entry in entry_points)
        or any(name.endswith(".pth") for name in top_level),
        "source_folder": source_folder(package),
    }


def main() -> None:
    # The first entry is this script's own folder.
    search_path = [Path(entry) for entry in sys.path[1:] if os.path.isdir(entry)]
    sites = [folder for folder in search_path if holds_packages(folder)]
    packages: dict[str, dict[str, Any]] = {}
    for site in sites:
        for metadata in sorted([*site.glob("*.dist-info"), *site.glob("*.egg-info")]):
            packages.setdefault(*describe(metadata))
    description = {
        "executable": sys.executable,
        "version": platform.python_version(),
        "scripts": sysconfig.get_path("scripts"),
        "sites": [str(site) for site in sites],
        "search_path": [str(folder) for folder in search_path],
        "packages": packages,
    }
    print("\n" + json.dumps(description))


if __name__ == "__main__":
    main()
