"""Usage: run_in_onnxruntime.py MODEL INPUT.npy OUTPUT.npy, for a model with one input and one output."""

import sys

import numpy as np
import onnx
import onnxruntime

model, given, wanted = sys.argv[1:]
onnx.checker.check_model(model, full_check=True)
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
np.save(wanted, session.run(None, {session.get_inputs()[0].name: np.load(given)})[0])
