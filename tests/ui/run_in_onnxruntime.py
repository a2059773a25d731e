"""Usage: run_in_onnxruntime.py MODEL [INPUT.npy ...] OUTPUT.npy, which gets the model's first output."""

import sys

import numpy as np
import onnx
import onnxruntime

model, *given, wanted = sys.argv[1:]
onnx.checker.check_model(model, full_check=True)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
inputs = {port.name: np.load(path) for port, path in zip(session.get_inputs(), given, strict=True)}
np.save(wanted, session.run(None, inputs)[0])
