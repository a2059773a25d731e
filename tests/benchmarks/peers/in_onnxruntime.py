"""Runs MODEL.onnx in ONNX Runtime, on the .npy files beside it. Usage: in_onnxruntime.py MODEL THREADS RUNS"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime


def main() -> None:
    model, threads, runs = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    idle_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    inputs = {path.stem: np.load(path) for path in model.parent.glob("*.npy")}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    session.run(None, inputs)
    first_result = time.perf_counter() - start
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(None, inputs)
        seconds.append(time.perf_counter() - start)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle_kib
    print(json.dumps({"seconds": seconds, "first_result": first_result, "peak_kib": peak_kib}))


if __name__ == "__main__":
    main()
