"""Collects the graph breaks and the recompilations of `torch.compile`, from PyTorch's own log.

Reading the log changes nothing that is compiled. It is switched on before torch is imported, so
that it also covers what a set-up compiles.
"""

from __future__ import annotations

import logging
import os
import re
import sys
from typing import TypedDict

from . import imports
from .locations import SourceLine, source_line

GRAPH_BREAK = re.compile(
    r"Graph break[^\n]* in user code at (?P<file>[^\n]+):(?P<line>\d+)\s*"
    r"(?:Graph Break )?Reason: (?P<reason>[^\n]*)"
)
# The first line may only say what PyTorch was doing. The real reason is then the one it explains.
EXPLAINED_REASON = re.compile(r"^(?:Graph Break Reason: )?(.+)\n\s*Explanation:", re.MULTILINE)
RECOMPILATION = re.compile(
    r"Recompiling function [^\n]*? in (?P<file>[^\n]+):(?P<line>\d+)\s*"
    r"triggered by[^\n]*\s*- (?:[\d/_]+: )?(?P<reason>[^\n]*)"
)


class Event(TypedDict):
    reason: str
    source: SourceLine | None


# A break is counted once for each line, however often that line is traced.
graph_breaks: dict[str, Event] = {}
recompiles: list[Event] = []


def event_in(message: str, pattern: re.Pattern[str]) -> Event:
    found = pattern.search(message)
    if not found:
        return {"reason": message.strip().partition("\n")[0], "source": None}
    reason = [*EXPLAINED_REASON.findall(message), found["reason"]][0]
    return {"reason": reason, "source": source_line(found["file"], int(found["line"]))}


def keep(record: logging.LogRecord) -> None:
    message = record.getMessage()
    if message.startswith("Recompiling function"):
        recompiles.append(event_in(message, RECOMPILATION))
    elif GRAPH_BREAK.search(message):
        event = event_in(message, GRAPH_BREAK)
        graph_breaks.setdefault(str(event["source"]), event)


def take_over_the_loggers() -> None:
    """Has each record kept and not printed, however the user's code sets up or silences logging."""
    # Several of PyTorch's modules have such a logger, and they differ between its releases.
    for name, logger in logging.root.manager.loggerDict.items():
        if name.endswith((".__graph_breaks", ".__recompiles")):
            vars(logger).update(isEnabledFor=lambda level: True, handle=keep)


def start() -> None:
    logs = [os.environ.get("TORCH_LOGS"), "graph_breaks", "recompiles"]
    os.environ["TORCH_LOGS"] = ",".join(filter(None, logs))
    imports.once_imported("torch._dynamo", take_over_the_loggers)


def counter(name: str) -> dict[str, int]:
    utilities = sys.modules.get("torch._dynamo.utils")
    return utilities.counters.get(name, {}) if utilities else {}


def has_compiled() -> bool:
    """Whether `torch.compile` has been given any code so far."""
    return bool(counter("frames").get("total") or counter("stats").get("unique_graphs"))


def all_graph_breaks() -> list[Event]:
    """PyTorch also counts its breaks, without their lines. That serves if the log showed none."""
    counted = (event_in(reason, GRAPH_BREAK) for reason in counter("graph_break"))
    return list(graph_breaks.values() or counted)


def all_recompiles() -> list[Event]:
    """`torch._logging.set_logs` can turn the log off, so PyTorch's own count is the least."""
    compilations = sys.modules["torch._dynamo.convert_frame"].FRAME_COMPILE_COUNTER.values()
    unlogged: Event = {"reason": "PyTorch's log does not say why", "source": None}
    return recompiles + [unlogged] * (sum(count - 1 for count in compilations) - len(recompiles))


def events() -> dict[str, list[Event]] | None:
    """Returns the core's `Compilation`, or `None` if nothing has been compiled."""
    if not has_compiled():
        return None
    return {"graph_breaks": all_graph_breaks(), "recompiles": all_recompiles()}
