"""Runs the ONNX file beside this script with PopART. Tensorloom wrote both, and neither has been tried on an IPU."""

from __future__ import annotations

import sys

# Python looks in this script's folder first, where a script named popart.py would hide the real module.
if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False) and __name__ == "__main__":
    del sys.path[0]

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import popart


class Port(NamedTuple):
    name: str
    dtype: str
    shape: list[int]  # of one micro-batch


# begin model
MODEL = "model.onnx"
INPUTS: list[Port] = []
OUTPUTS: list[Port] = []
TRAINS = False
IPUS = 1
CHIP = {"ipuVersion": "ipu2", "tilesPerIPU": 1472}
REPLICAS = 1
MICRO_BATCHES = 1
# end


def session_options() -> Any:
    options = popart.SessionOptions()
    # begin options
    # end
    return options


def optimiser() -> Any:
    # begin optimiser
    return popart.ConstSGD(0.01)
    # end


def open_device(is_simulated: bool) -> Any:
    manager = popart.DeviceManager()
    if is_simulated:
        return manager.createIpuModelDevice({"numIPUs": IPUS, **CHIP})
    device = manager.acquireAvailableDevice(numIpus=IPUS)
    if device is None:
        sys.exit(f"PopART found no free device with {IPUS} IPU(s).")
    return device


def start_session(device: Any) -> Any:
    anchors = {output.name: popart.AnchorReturnType("All") for output in OUTPUTS}
    common = {
        "fnModel": str(Path(__file__).resolve().with_name(MODEL)),
        "dataFlow": popart.DataFlow(1 if TRAINS else MICRO_BATCHES, anchors),
        "deviceInfo": device,
        "userOptions": session_options(),
    }
    if TRAINS:
        session = popart.TrainingSession(loss=OUTPUTS[-1].name, optimizer=optimiser(), **common)
    else:
        session = popart.InferenceSession(**common)
    try:
        session.prepareDevice()
    except popart.OutOfMemoryException as error:
        print(error.getSummaryReport(), file=sys.stderr)
        sys.exit(f"The model does not fit: {error}")
    session.weightsFromHost()
    return session


def micro_batches(port: Port, path: Path | None) -> Any:
    """The input's micro-batches along a new first axis. A file may hold several, end to end along its first axis."""
    array = np.load(path) if path else np.zeros(port.shape, port.dtype)
    if list(array.shape) == port.shape:
        return array.astype(port.dtype)[np.newaxis]
    if array.ndim == 0 or list(array.shape[1:]) != port.shape[1:] or len(array) % port.shape[0] or not len(array):
        sys.exit(f"{path} has the shape {list(array.shape)}, and {port.name!r} takes batches of {port.shape}.")
    return array.astype(port.dtype).reshape(-1, *port.shape)


def run_step(session: Any, inputs: list[Any], first: int) -> list[Any]:
    """Runs one step's worth of micro-batches from `first` on, starting over where they run out."""
    count = MICRO_BATCHES * REPLICAS
    leading = [size for size in (MICRO_BATCHES, REPLICAS) if size > 1]
    feed = {}
    for index, port in enumerate(INPUTS):
        chosen = inputs[index][np.arange(first, first + count) % len(inputs[index])]
        feed[port.name] = chosen.reshape(leading + port.shape)
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO(feed, anchors))
    return [anchors[port.name].astype(port.dtype).reshape(count, *port.shape) for port in OUTPUTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input-dir", type=Path, help="holds input_0.npy, input_1.npy, ...; zeros without it")
    parser.add_argument("--output-dir", type=Path, help="write output_0.npy, output_1.npy, ... here")
    parser.add_argument("--ipu-model", action="store_true", help="run on Poplar's simulator and not on IPUs")
    if TRAINS:
        parser.add_argument("--epochs", type=int, default=1, help="how often to go through the inputs")
        parser.add_argument("--save", help="write the trained model to this ONNX file")
    args = parser.parse_args()

    inputs = [
        micro_batches(port, args.input_dir / f"input_{index}.npy" if args.input_dir else None)
        for index, port in enumerate(INPUTS)
    ]
    count = max(map(len, inputs), default=1)
    session = start_session(open_device(args.ipu_model))
    for epoch in range(max(args.epochs, 1) if TRAINS else 1):
        steps = [run_step(session, inputs, first) for first in range(0, count, MICRO_BATCHES * REPLICAS)]
        outputs = [np.concatenate([step[index] for step in steps])[:count] for index in range(len(OUTPUTS))]
        if TRAINS:
            print(f"epoch {epoch + 1}: loss {outputs[-1].mean():.6g}")
    if TRAINS and args.save:
        session.modelToHost(args.save)

    for index, port in enumerate(OUTPUTS):
        output = outputs[index][0] if count == 1 else outputs[index].reshape(-1, *port.shape[1:])
        print(ascii(port.name), output.dtype, list(output.shape))
        if args.output_dir:
            args.output_dir.mkdir(parents=True, exist_ok=True)
            np.save(args.output_dir / f"output_{index}.npy", output)


if __name__ == "__main__":
    main()
