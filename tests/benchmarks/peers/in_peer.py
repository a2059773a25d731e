"""Runs MODEL.onnx on the .npy files beside it. Usage: in_peer.py onnxruntime|openvino MODEL THREADS RUNS"""

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def in_onnxruntime(peer: Any, model: Path, threads: int) -> Callable[[dict], object]:
    options = peer.SessionOptions()
    options.intra_op_num_threads = threads
    # At the default level, it fails to load MiniLM in float16.
    if model.parent.name == "minilm_float16":
        options.graph_optimization_level = peer.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    session = peer.InferenceSession(model, options)
    return lambda inputs: session.run(None, inputs)


def in_openvino(peer: Any, model: Path, threads: int) -> Callable[[dict], object]:
    options = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = peer.Core().compile_model(model, "CPU", options).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)


def main() -> None:
    name, model, threads, runs = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
    peer = importlib.import_module(name)
    idle_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    inputs = {path.stem: np.load(path) for path in model.parent.glob("*.npy")}
    run = (in_openvino if name == "openvino" else in_onnxruntime)(peer, model, threads)
    run(inputs)
    first_result = time.perf_counter() - start
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        run(inputs)
        seconds.append(time.perf_counter() - start)
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle_kib
    print(json.dumps({"seconds": seconds, "first_result": first_result, "peak_kib": peak_kib}))


if __name__ == "__main__":
    main()
