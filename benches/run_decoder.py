"""For each line of input, make one step of a greedy generation and print its CPU nanoseconds.

The arguments are the file, the prompt's length and the steps of one generation.
"""

import os
import sys
import time
from collections.abc import Iterator

import numpy as np

path, length, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
prompt = np.arange(length)[None]


def of_archive() -> Iterator[int]:
    import torch

    torch.set_num_threads(1)
    module = torch.export.load(path).module()
    with torch.inference_mode():
        while True:
            logits = module(input_ids=torch.from_numpy(prompt), cache_position=torch.arange(length))
            for position in range(length, length + steps):
                token, where = logits[:, -1:].argmax(-1), torch.tensor([position])
                start = time.thread_time_ns()
                logits = module(input_ids=token, cache_position=where)
                yield time.thread_time_ns() - start


def of_onnx() -> Iterator[int]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = session.get_inputs()
    empty = [np.zeros((1, it.shape[1], 0, it.shape[3]), np.float32) for it in inputs[3:]]
    while True:
        tokens, past = prompt, empty
        for end in range(length, length + steps + 1):
            given = [tokens, np.ones((1, end), np.int64), np.arange(end)[None, -tokens.shape[1] :]]
            feeds = {it.name: value for it, value in zip(inputs, given + past, strict=True)}
            start = time.thread_time_ns()
            logits, *present = session.run(None, feeds)
            if end > length:
                yield time.thread_time_ns() - start
            tokens, past = logits[:, -1:].argmax(-1), present


times = of_onnx() if path.endswith(".onnx") else of_archive()
for _ in sys.stdin:
    print(next(times), flush=True)
