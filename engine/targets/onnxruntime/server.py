"""Runs one model in ONNX Runtime. Each line of input names a request, and each answer is a line that starts with @."""

import json
import sys
import time
from pathlib import Path
from typing import Any


def answer(**fields: object) -> None:
    print("\n@" + json.dumps(fields), flush=True)


def timed_steps(profile: Path) -> list[dict[str, Any]]:
    """Those of the last run."""
    events = json.loads(profile.read_text())
    start = max(event["ts"] for event in events if event["name"] == "model_run")
    return [
        {"name": event["name"], "kernel": event["args"]["op_name"], "seconds": event["dur"] * 1e-6}
        for event in events
        if event["cat"] == "Node" and event["name"].endswith("_kernel_time") and event["ts"] >= start
    ]


def serve(model: str, folder: Path, threads: int) -> None:
    import numpy
    import onnxruntime

    def open_session(profiles: bool) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_profiling = profiles
        options.profile_file_prefix = str(folder / "profile")
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    session = open_session(profiles=False)
    answer(version=onnxruntime.__version__)
    for line in sys.stdin:
        request = json.loads(line)
        inputs = {name: numpy.load(folder / f"input_{place}.npy") for place, name in enumerate(request["inputs"])}
        start = time.perf_counter()
        outputs = session.run(request["outputs"], inputs)
        seconds = time.perf_counter() - start
        for place, output in enumerate(outputs):
            numpy.save(folder / f"output_{place}.npy", output, allow_pickle=False)
        steps = []
        if request["profile"]:
            watched = open_session(profiles=True)
            for _ in range(3):
                watched.run(request["outputs"], inputs)
            steps = timed_steps(Path(watched.end_profiling()))
        answer(seconds=seconds, steps=steps)


if __name__ == "__main__":
    try:
        serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    except ImportError as error:
        answer(missing=str(error))
    except Exception as error:
        answer(error=str(error))
