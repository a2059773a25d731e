"""Writes ONNX graphs op by op, at any opset from 11 on, and keeps track of the shapes of their float tensors."""

import random
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Wire:
    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return int(np.prod(self.shape))


@dataclass
class Shared:
    """What all graphs of one model have in common."""

    opset: int
    values: np.random.Generator
    weights: dict = field(default_factory=dict)
    parameters: list = field(default_factory=list)
    functions: list = field(default_factory=list)
    names: int = 0
    makes_nan: bool = False  # from finite inputs


class Choices:
    """The dice that decide a block's structure. The same seed gives the same block, but for throw number `slip`."""

    def __init__(self, seed, slip=None):
        self.dice, self.slip, self.thrown = random.Random(seed), slip, 0

    def fraction(self):
        self.thrown += 1
        value = self.dice.random()
        return (value + 0.5) % 1 if self.thrown == self.slip else value

    def pick(self, *options):
        return options[int(self.fraction() * len(options))]

    def chance(self, share):
        return self.fraction() < share


class Sketch:
    def __init__(self, shared, choices, is_function=False):
        self.shared, self.choices, self.is_function = shared, choices, is_function
        self.opset, self.nodes, self.wires = shared.opset, [], []

    def pick(self, *options):
        return self.choices.pick(*options)

    def chance(self, share):
        return self.choices.chance(share)

    def axis(self, x, least=0):
        """One of its axes, counted from either end."""
        return self.pick(*range(least, x.rank)) - self.pick(0, x.rank)

    def name(self, stem):
        self.shared.names += 1
        return f"{stem}{self.shared.names}"

    def add(self, op, *operands, results=1, domain="", **attributes):
        """The names of a new op's results, or of its only one."""
        made = [self.name(op.lower()) for _ in range(results)]
        operands = [each.name if isinstance(each, Wire) else each for each in operands]
        attributes = {key: value for key, value in attributes.items() if value is not None}
        self.nodes.append(helper.make_node(op, operands, made, f"{made[0]}_op", domain=domain, **attributes))
        return made[0] if results == 1 else made

    def wire(self, name, shape):
        self.wires.append(Wire(name, tuple(int(size) for size in shape)))
        return self.wires[-1]

    def op(self, op, *operands, shape=None, **attributes):
        """An op with a float result, which has the operands' broadcast shape unless another is given."""
        if shape is None:
            shape = np.broadcast_shapes(*(each.shape for each in operands if isinstance(each, Wire)))
        return self.wire(self.add(op, *operands, **attributes), shape)

    def constant(self, value, dtype=np.float32):
        array = np.array(value, dtype)
        if self.is_function or self.shared.values.random() < 0.3:
            return self.add("Constant", value=numpy_helper.from_array(array))
        self.shared.weights[name := self.name("c")] = array
        return name

    def integers(self, value):
        return self.constant(value, np.int64)

    def number(self, value):
        return Wire(self.constant(value), ())

    def weights(self, *shape, fan=1, is_positive=False):
        """New weights, or now and then earlier ones of that shape."""
        shared = self.shared
        array = (shared.values.normal(size=shape) / np.sqrt(max(fan, 1))).astype(np.float32)
        array = np.abs(array) + np.float32(0.5) if is_positive else array
        if self.is_function:
            return Wire(self.constant(array), shape)
        alike = [name for name in shared.parameters if shared.weights[name].shape == shape]
        if alike and not is_positive and shared.values.random() < 0.15:
            return Wire(alike[-1], shape)
        shared.weights[name := self.name("w")] = np.asarray(array)
        shared.parameters.append(name)
        return Wire(name, shape)

    def like(self, x):
        """An earlier tensor of the same shape, which may be `x` itself."""
        return self.pick(*[x, *(wire for wire in self.wires[-12:] if wire.shape == x.shape)][-3:])

    def with_axes(self, op, x, axes, since, shape, **attributes):
        """An op whose axes became an operand at opset `since`."""
        if self.opset >= since:
            return self.op(op, x, self.integers(axes), shape=shape, **attributes)
        return self.op(op, x, shape=shape, axes=list(axes), **attributes)

    def reduce(self, op, x, axes, keeps=True):
        shape = np.zeros(x.shape).sum(tuple(axes), keepdims=keeps).shape
        return self.with_axes(op, x, axes, 13 if op == "ReduceSum" else 18, shape, keepdims=int(keeps))

    def unsqueeze(self, x, *axes):
        return self.with_axes("Unsqueeze", x, axes, 13, np.expand_dims(np.zeros(x.shape), axes).shape)

    def transpose(self, x, *order):
        return self.op("Transpose", x, perm=list(order), shape=[x.shape[axis] for axis in order])

    def reshape(self, x, *shape):
        """Leaves the first size open where it can, as an export with a free batch does."""
        target = list(shape)
        if x.size and shape:
            target[0] = self.pick(0, -1) if x.shape[:1] == shape[:1] else -1
        allows_zero = 1 if 0 in shape and self.opset >= 14 else None
        return self.op("Reshape", x, self.integers(target), shape=shape, allowzero=allows_zero)

    def inner(self, *outer):
        """For a body, which may read those tensors from outside."""
        body = Sketch(self.shared, self.choices, self.is_function)
        body.wires = list(outer)
        return body

    def as_body(self, inputs, outputs):
        """Each port is a name with its element type."""
        outputs = [(self.add("Identity", name), element) for name, element in outputs]
        inputs, outputs = (
            [helper.make_tensor_value_info(*port, None) for port in ports] for ports in (inputs, outputs)
        )
        for port in inputs:
            if port.type.tensor_type.elem_type != TensorProto.FLOAT:
                port.type.tensor_type.shape.SetInParent()
        return helper.make_graph(self.nodes, self.name("body"), inputs, outputs)
