"""One small model for each seed, with its inputs."""

from dataclasses import dataclass

import numpy as np
import onnx
from blocks import BLOCKS
from onnx import TensorProto, helper, numpy_helper
from sketch import Choices, Shared, Sketch

MOST_ELEMENTS = 6000
SHAPES = [(4, 6), (5, 5), (6,), (), (1, 1), (4, 3, 8), (2, 4, 4), (3, 1, 5), (1, 3, 6), (4, 20)]
IMAGES = [(2, 3, 6, 5), (4, 2, 4, 4), (1, 16, 8, 8), (2, 16, 7, 6), (3, 4, 1, 5), (2, 2, 3, 4)]


@dataclass
class Case:
    seed: int
    model: onnx.ModelProto
    inputs: dict
    shapes: dict  # of the main graph's float tensors
    parameters: list
    batch: int | None  # where it is a symbol
    is_finite: bool


def add_blocks(s, x, count):
    for _ in range(count):
        for _ in range(8):
            if x.size <= MOST_ELEMENTS and (made := s.pick(*BLOCKS)(s, x)):
                x = made
                break
    return x


def add_repeats(s, x, dice):
    """The same blocks several times, in a row or side by side. One instance may differ in a single choice."""
    seed, count, source, ends = dice.fraction(), dice.pick(1, 2), x, []
    is_parallel = dice.chance(0.4)
    for _ in range(dice.pick(2, 3, 4)):
        s.choices = Choices(seed, slip=dice.pick(*range(2, 14)) if dice.chance(0.2) else None)
        x = add_blocks(s, source if is_parallel else x, count)
        ends.append(x)
    s.choices = dice
    return s.op("Sum", *(end for end in ends if end.shape == x.shape)) if is_parallel else x


def make_case(seed):
    dice, values = Choices(seed), np.random.default_rng(seed)
    s = Sketch(Shared(dice.pick(11, 13, 17, 18, 21, 23, 23), values), dice)
    shape = list(dice.pick(*dice.pick(SHAPES, IMAGES)))
    if shape and dice.chance(0.05):
        shape[dice.pick(0, 0, -1)] = 0
    batch = shape[0] if len(shape) > 1 and shape[0] and dice.chance(0.5) else None
    inputs = {name: np.asarray(values.normal(size=shape), np.float32) for name in ["x", "y"][: dice.pick(1, 1, 2)]}
    if inputs["x"].size and dice.chance(0.12):
        inputs["x"].flat[values.integers(inputs["x"].size)] = dice.pick(np.nan, np.inf, -np.inf)
    x = [s.wire(name, shape) for name in reversed(inputs)][-1]
    for _ in range(dice.pick(1, 2, 3)):
        x = add_repeats(s, x, dice) if dice.chance(0.3) else add_blocks(s, x, dice.pick(1, 2))

    inner = s.wires[len(inputs) :] or [s.op("Identity", x)]
    outputs = {inner[-1] if x.name in inputs else x, *(dice.pick(*inner) for _ in range(dice.pick(0, 0, 1, 2)))}
    declared = ["N", *shape[1:]] if batch else shape
    graph = helper.make_graph(
        s.nodes,
        f"seed{seed}",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, declared) for name in inputs],
        [helper.make_tensor_value_info(w.name, TensorProto.FLOAT, [None] * w.rank) for w in sorted(outputs, key=str)],
        [numpy_helper.from_array(value, name) for name, value in s.shared.weights.items()],
    )
    opsets = [helper.make_opsetid("", s.opset)] + [helper.make_opsetid("local", 1)] * bool(s.shared.functions)
    model = helper.make_model(graph, opset_imports=opsets, functions=s.shared.functions, ir_version=11)
    parameters = [name for name in s.shared.parameters if s.shared.weights[name].shape]
    is_finite = not s.shared.makes_nan and all(np.isfinite(value).all() for value in inputs.values())
    return Case(seed, model, inputs, {wire.name: wire.shape for wire in inner}, parameters, batch, is_finite)
