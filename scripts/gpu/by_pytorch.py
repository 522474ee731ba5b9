"""What PyTorch itself measures of a model."""

from __future__ import annotations

import statistics
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import ProfilerActivity, profile, record_function
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

WARM_UP_RUNS, TIMED_RUNS, PROFILED_RUNS = 5, 21, 5


def nanoseconds_of_a_run(model: nn.Module, x: Tensor) -> float:
    if not x.is_cuda:
        began = time.thread_time_ns()
        model(x)
        return time.thread_time_ns() - began
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    model(x)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e6


@torch.inference_mode()
def total(model: nn.Module, x: Tensor) -> float:
    times = [nanoseconds_of_a_run(model, x) for _ in range(WARM_UP_RUNS + TIMED_RUNS)]
    return statistics.median(times[WARM_UP_RUNS:])


@torch.inference_mode()
def layer_times(model: nn.Module, x: Tensor) -> dict[str, float]:
    """Each child's median in nanoseconds. On a GPU it is that of the kernels that it launched."""
    if not x.is_cuda:
        # The profiler reads the wall clock, which on a busy machine includes waits for a CPU.
        times = {}
        for name, layer in model.named_children():
            times[name] = total(layer, x)
            x = layer(x)
        return times
    model(x)
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        for _ in range(PROFILED_RUNS):
            y = x
            for name, layer in model.named_children():
                with record_function(name):
                    y = layer(y)
        y.cpu()
    on_host = [it for it in profiler.events() if it.device_type == torch.autograd.DeviceType.CPU]

    def median(name: str) -> float:
        calls = [event for event in on_host if event.name == name]
        micros = [it.device_time_total for it in calls]
        return float(statistics.median(micros)) * 1e3

    return {name: median(name) for name, _ in model.named_children()}


@torch.no_grad()
def counts(model: nn.Module, x: Tensor) -> dict[str, tuple[int, int]]:
    """The MACs and the parameters of each child."""
    found = {}
    for name, layer in model.named_children():
        # The counter has no formula for the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            x = layer(x)
        found[name] = counter.get_total_flops() // 2, sum(it.numel() for it in layer.parameters())
    return found


class TensorMeter(TorchDispatchMode):
    """Notes each storage that an operator makes, and its end."""

    def __init__(self) -> None:
        super().__init__()
        self.changes = [0]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def storages(values: Any) -> dict[int, Any]:
            tensors = [it for it in tree_leaves(values) if isinstance(it, Tensor)]
            return {it.untyped_storage().data_ptr(): it.untyped_storage() for it in tensors}

        result, given = func(*args, **(kwargs or {})), storages((args, kwargs))
        for address, storage in storages(result).items():
            if address not in given:
                self.changes.append(storage.nbytes())
                weakref.finalize(storage, self.changes.append, -storage.nbytes())
        return result


@contextmanager
def allocators_peak(on_gpu: bool, found: list[int]) -> Iterator[None]:
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        yield
        found.append(torch.cuda.max_memory_allocated() - before)
        return
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        yield
    events = [it for it in profiler.profiler.kineto_results.events() if it.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    found.append(max(accumulate(event.nbytes() for event in events)))


@torch.no_grad()
def memory(model: nn.Module, x: Tensor) -> list[int]:
    """The peak of the operators' results, and that of the allocator, which has workspaces too."""
    with torch.jit.optimized_execution(False):
        with TensorMeter() as meter:
            model(x)
        peaks = [max(accumulate(meter.changes))]
        with allocators_peak(x.is_cuda, peaks):
            model(x)
    return peaks
