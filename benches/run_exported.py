"""For each line of input, run a .pt2 archive once and print the nanoseconds of CPU time."""

import sys
import time

import torch

torch.set_num_threads(1)
program = torch.export.load(sys.argv[1])
module = program.module()
args, kwargs = program.example_inputs
with torch.inference_mode():
    for _ in sys.stdin:
        start = time.thread_time_ns()
        module(*args, **kwargs)
        print(time.thread_time_ns() - start, flush=True)
