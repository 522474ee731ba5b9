"""Finds the lines of the user's own Python that take most of each layer's time.

When a layer has become slower between its operators, these say where. Tracing slows Python down
severalfold, so the times only rank the lines, and no budget rests on them.
"""

from __future__ import annotations

import contextlib
import linecache
import sys
from collections import Counter
from collections.abc import Iterator
from time import perf_counter_ns
from types import FrameType
from typing import Any

from latency_budget import _native

from .locations import is_the_users, source_line

# Tracing ends after this many events, so that a long loop cannot make the run take minutes.
MOST_EVENTS = 1_000_000

# The number of a layer, a file and a line number.
Line = tuple[int, str, int]


class LineClock:
    def __init__(self) -> None:
        self.times: Counter[Line] = Counter()
        # The line that each of the user's running functions is at, outermost first.
        self.stack: list[Line] = []
        # The line that gets the time from `since` to the next event, if any does.
        self.running: Line | None = None
        self.since = 0
        self.events = 0

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(self.on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def pause(self) -> None:
        if self.running:
            self.times[self.running] += perf_counter_ns() - self.since
        self.running = None

    def resume(self) -> None:
        """A line gets no time while a layer that it has called is running."""
        if self.stack and self.stack[-1][0] == _native.current_layer():
            self.running, self.since = self.stack[-1], perf_counter_ns()

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if is_the_users(frame.f_code.co_filename):
            return self.on_event(frame, event, argument)
        if self.running and self.running[0] != _native.current_layer():
            self.pause()
        return None

    def on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        self.pause()
        self.events += 1
        if self.events > MOST_EVENTS:
            self.stack.clear()
            sys.settrace(None)
            return None
        if event != "call":
            del self.stack[-1:]
        if event != "return":
            self.stack.append((_native.current_layer(), frame.f_code.co_filename, frame.f_lineno))
        self.resume()
        return self.on_event

    def lines(self) -> list[dict[str, Any]]:
        """Returns every line that ran, the slowest first."""
        return [
            {
                "layer": layer,
                "source": source_line(file, line),
                "text": linecache.getline(file, line).strip(),
                "nanos": time,
            }
            for (layer, file, line), time in self.times.most_common()
        ]
