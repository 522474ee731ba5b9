"""Opens the device that a profile asks for, and reads its clock and its memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch

from ..errors import DeviceMissing, Refusal
from ..settings import Settings


def choose(wanted: str) -> torch.device:
    if wanted == "auto":
        has_mps = torch.backends.mps.is_available()
        wanted = "cuda:0" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    device = torch.device(wanted)
    if device.type == "cuda" and device.index >= torch.cuda.device_count():
        raise DeviceMissing(f"PyTorch {torch.__version__} finds no {wanted} on this machine")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise DeviceMissing(f"PyTorch {torch.__version__} finds no mps on this machine")
    return device


class Device:
    def __init__(self, settings: Settings) -> None:
        self.device = choose(settings.device)
        self.name = str(self.device)
        self.threads = settings.threads
        # The module that has this device's functions, or `None` for the CPU.
        self.accelerator: Any = None if self.name == "cpu" else getattr(torch, self.device.type)
        # The first two events bound a run, and the others cut it into segments.
        self.events: list[Any] = []
        # The GPUs besides this one over which the model has spread itself.
        self.other_gpus: list[int] = []
        torch.set_num_threads(settings.threads)
        for library in settings.custom_ops:
            torch.ops.load_library(library)
        if self.device.type == "cuda":
            self.configure_cuda(settings)

    def configure_cuda(self, settings: Settings) -> None:
        torch.cuda.set_device(self.device)
        if settings.tf32 is not None:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = settings.tf32
        if settings.cudnn_benchmark is not None:
            torch.backends.cudnn.benchmark = settings.cudnn_benchmark

    def restore_threads(self) -> list[str]:
        """Undoes the set-up's own choice of threads, and returns a warning if it made one."""
        chosen = torch.get_num_threads()
        if chosen == self.threads:
            return []
        torch.set_num_threads(self.threads)
        return [f"the set-up asks for {chosen} threads, and gets the profile's {self.threads}"]

    def place_module(self, module: torch.nn.Module, dtype: torch.dtype | None) -> None:
        """A module that is already on this kind of device stays as the set-up has spread it."""
        tensors = itertools.chain(module.parameters(), module.buffers())
        elsewhere = {tensor.device.type for tensor in tensors} - {"cpu", "meta"}
        if elsewhere - {self.device.type}:
            raise self.used_another(elsewhere.pop())
        if self.accelerator and not elsewhere:
            module.to(self.device)
        if dtype:
            module.to(dtype)

    def used_another(self, kind: str) -> Refusal:
        return Refusal(f'it uses {kind}, but its `device` is {self.name}; set device = "{kind}"')

    def check_is_the_one_in_use(self) -> None:
        """The timer waits only for the profile's device, so work on another would go unseen."""
        if self.device.type != "mps" and torch.backends.mps.is_available():
            if torch.mps.current_allocated_memory():
                raise self.used_another("mps")
        gpus = self.gpus_in_use()
        uses_cuda = bool(gpus)
        self.other_gpus = [gpu for gpu in gpus if gpu != self.device.index]
        if uses_cuda and self.device.type != "cuda":
            raise self.used_another("cuda")
        if self.device.type == "cuda" and not uses_cuda:
            raise Refusal(
                f"its `device` is {self.name}, but it has put nothing there; "
                "a set-up that has a parameter `device` is told which to use"
            )

    def gpus_in_use(self) -> list[int]:
        gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        return [gpu for gpu in gpus if torch.cuda.memory_reserved(gpu)]

    def synchronize(self) -> None:
        if self.accelerator:
            self.accelerator.synchronize()
        for gpu in self.other_gpus:
            torch.cuda.synchronize(gpu)

    def empty_cache(self) -> None:
        if self.accelerator:
            self.accelerator.empty_cache()

    def record_event(self, index: int) -> None:
        """Has the device note its own clock when it gets this far."""
        while len(self.events) <= index:
            self.events.append(self.accelerator.Event(enable_timing=True))
        self.events[index].record()

    def nanos_between_events(self, first: int, last: int) -> list[float]:
        """Returns the time from each of these events to the next, once the device is idle."""
        events = self.events[first : last + 1]
        return [1e6 * start.elapsed_time(end) for start, end in zip(events, events[1:])]

    def peak_bytes(self, call: Callable[[], Any]) -> int | None:
        """Returns the most memory that the tensors which `call` allocates hold at once."""
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)
            before = torch.cuda.memory_allocated(self.device)
            call()
            return int(torch.cuda.max_memory_allocated(self.device) - before)
        if self.accelerator:
            return None
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            call()
        changes = [it for it in profile.kineto_results.events() if it.name() == "[memory]"]
        changes.sort(key=lambda change: change.start_ns())
        return int(max(itertools.accumulate((it.nbytes() for it in changes), initial=0)))
