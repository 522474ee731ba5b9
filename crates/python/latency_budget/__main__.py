"""The command `latency-budget`, which is written in Rust. This file can also be run by its path."""

from __future__ import annotations

import importlib.util
import os
import signal
import sys
import sysconfig

from latency_budget import _native


def put_own_environment_on_the_path() -> None:
    """Models run in the Python on the PATH. One that has PyTorch is meant even if not activated.

    A tool's own environment, as pipx makes, has no PyTorch and so stays off the PATH.
    """
    scripts = sysconfig.get_path("scripts")
    if importlib.util.find_spec("torch") and scripts not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])


def main() -> int:
    # Python's own handler would wait until Rust returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    put_own_environment_on_the_path()
    return _native.command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
