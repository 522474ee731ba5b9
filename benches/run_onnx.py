"""For each line of input, run an ONNX model once and print the nanoseconds of CPU time."""

import os
import sys
import time

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
shape = [int(size) for size in sys.argv[2].split("x")]
feeds = {
    it.name: np.ones(shape, np.float32 if it.type == "tensor(float)" else np.int64)
    for it in session.get_inputs()
}
for _ in sys.stdin:
    start = time.thread_time_ns()
    session.run(None, feeds)
    print(time.thread_time_ns() - start, flush=True)
