"""What graphs are made of: all that the engine matches or fuses, and near misses of it.

A block takes a sketch and a tensor, and returns the tensor that it makes. It returns None, before it has added any op,
where the tensor does not suit it.
"""

import itertools

import numpy as np
from onnx import TensorProto, helper
from sketch import Sketch, Wire

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
BLOCKS, ANY_SHAPE = [], []


def block(weight=1, any_shape=False):
    def register(function):
        BLOCKS.extend([function] * weight)
        ANY_SHAPE.extend([function] * any_shape)
        return function

    return register


def broadcast_weights(s, x):
    kept = x.shape[s.pick(0, max(x.rank - 1, 0), min(1, x.rank)) :]
    return s.weights(*(size if s.chance(0.7) and (axis or len(kept) < x.rank) else 1 for axis, size in enumerate(kept)))


def swapped(s, *operands):
    return operands[:: s.pick(1, -1)]


# Element-wise


@block(3, any_shape=True)
def activation(s, x):
    newer = ["HardSwish"] * (s.opset >= 14) + ["Mish"] * (s.opset >= 18) + ["Gelu"] * (s.opset >= 20)
    op = s.pick(
        "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "HardSigmoid", "Softplus", "Clip", *newer
    )
    if op == "Clip":
        return s.op(op, x, s.constant(s.pick(0, -1, -0.5)) if s.chance(0.8) else "", s.constant(s.pick(6, 0.5)))
    alpha = s.pick(None, 0.25, 1.5) if op in ("LeakyRelu", "Elu", "HardSigmoid") else None
    return s.op(op, x, alpha=alpha, approximate=s.pick(None, "tanh") if op == "Gelu" else None)


@block(2, any_shape=True)
def unary(s, x):
    op = s.pick(
        "Neg", "Abs", "Sin", "Cos", "Erf", "Softsign", "Exp", "Log", "Sqrt", "Reciprocal", "Pow", "Round", "Floor"
    )
    if op in ("Log", "Sqrt", "Reciprocal"):
        x = s.op("Add", s.op("Mul", x, x), s.number(0.5))
    if op == "Exp":
        x = s.op("Tanh", x)
    return s.op(op, x, s.number(s.pick(1, 2, 3))) if op == "Pow" else s.op(op, x)


@block(2, any_shape=True)
def with_number(s, x):
    op = s.pick("Add", "Sub", "Mul", "Div", "Max", "Min")
    number = s.number(s.pick(1, 2, 0.5) if op == "Div" else s.pick(0, 1, 2, -0.5))
    return s.op(op, x, number) if op == "Div" else s.op(op, *swapped(s, x, number))


@block(3)
def binary(s, x):
    other = s.like(x) if s.chance(0.5) else broadcast_weights(s, x)
    op = s.pick("Add", "Add", "Mul", "Sub", "Div", "Max", "Min", "Sum", "Mean", "Where", "PRelu")
    if op == "Div":
        return s.op(op, x, s.op("Add", s.op("Abs", other), s.number(1)))
    if op == "Where":
        return s.op(op, s.add(s.pick("Less", "Greater"), x, s.constant(0.1)), *swapped(s, x, other))
    if op in ("Sum", "Mean"):
        return s.op(op, x, s.like(x), s.like(x))
    return s.op(op, x, other) if op == "PRelu" else s.op(op, *swapped(s, x, other))


@block()
def neutral_tensor(s, x):
    """Adding zeros or multiplying by ones, which may add axes."""
    op, shape = s.pick("Add", "Mul"), s.pick((1,), (1,) * (x.rank + 1), (2,) + (1,) * x.rank, x.shape[-1:])
    return s.op(op, *swapped(s, x, Wire(s.constant(np.full(shape, op == "Mul")), shape)))


@block()
def sum_with_constants(s, x):
    """Instances of it differ in whether they read one constant twice."""
    first = s.number(s.shared.values.integers(1, 3))
    return s.op("Sum", x, first, first if s.shared.values.random() < 0.5 else s.number(s.shared.values.integers(1, 4)))


@block(2, any_shape=True)
def spelled_out_activation(s, x):
    kind, other = s.pick("gelu", "tanh", "silu"), x if s.is_function or s.chance(0.8) else s.like(x)
    if kind == "silu":
        return s.op("Mul", *swapped(s, x, s.op("Sigmoid", other)))
    if kind == "gelu":
        scaled = s.op("Div", other, s.number(s.pick(2**0.5, 2**0.5, 1.4)))
        squashed = s.op("Erf", scaled if s.chance(0.7) else s.op("Mul", other, s.number(0.5**0.5)))
    else:
        cube = s.op("Pow", x, s.number(s.pick(3, 3, 2))) if s.chance(0.5) else s.op("Mul", s.op("Mul", x, x), other)
        inner = s.op("Add", other, s.op("Mul", cube, s.number(s.pick(0.044715, 0.044715, 0.04))))
        squashed = s.op("Tanh", s.op("Mul", inner, s.number((2 / np.pi) ** 0.5)))
    gate = s.op("Add", *swapped(s, squashed, s.number(s.pick(1, 1, 1, 2))))
    half = Wire(s.constant([0.5] if s.chance(0.2) and not s.is_function else s.pick(0.5, 0.5, 0.25)), ())
    first, second, third = s.pick(*itertools.permutations([x, gate, half]))
    return s.op("Mul", s.op("Mul", first, second), third) if x.rank else s.op("Mul", x, gate)


@block(any_shape=True)
def idle(s, x):
    op = s.pick("Identity", "Dropout", "Cast", "Sum", "Half")
    if op == "Half":
        return s.op(
            "Cast", s.add("Cast", x, to=s.pick(TensorProto.FLOAT16, TensorProto.DOUBLE)), shape=x.shape, to=FLOAT
        )
    if op == "Dropout":
        return s.op(op, x, s.constant(0)) if s.opset >= 12 else s.op(op, x, ratio=0.0)
    return s.op(op, x, to=FLOAT if op == "Cast" else None)


@block()
def twice(s, x):
    """Equal ops on equal operands, or ops that differ in an attribute."""
    return s.op("Sub", s.op("Mul", s.op("Elu", x, alpha=0.5), s.number(3)), s.op("Elu", x, alpha=s.pick(0.5, 1.0)))


@block()
def computed_weights(s, x):
    made = s.pick(activation, with_number, unary)(s, broadcast_weights(s, x))
    return s.op(s.pick("Add", "Mul"), x, made)


@block()
def quantised(s, x):
    is_of_weights = s.chance(0.5)
    source = broadcast_weights(s, x) if is_of_weights else x
    settings = s.constant(s.pick(0.03, 0.0625)), s.constant(*s.pick((0, np.int8), (128, np.uint8)))
    rounded = s.op("DequantizeLinear", s.add("QuantizeLinear", source, *settings), *settings, shape=source.shape)
    return s.op("Mul", x, s.op("Neg", rounded)) if is_of_weights else rounded


# Products


def epilogue(s, x):
    for _ in range(s.pick(0, 1, 2, 3)):
        kind = s.pick("bias", "bias", "scale", "residual", "activation", "reshape")
        if kind == "activation":
            x = activation(s, x)
        elif kind == "reshape":
            x = reshape(s, x) or x
        else:
            other = s.like(x) if kind == "residual" else broadcast_weights(s, x)
            x = s.op("Mul" if kind == "scale" else "Add", *swapped(s, x, other))
    return x


@block(4)
def dense(s, x):
    if not x.rank:
        return None
    depth, width = x.shape[-1], s.pick(x.shape[-1], x.shape[-1], 1, 5, 17)
    shape, is_flipped = (*x.shape[:-1], width), s.chance(0.4)
    weights = s.weights(*[depth, width][:: -1 if is_flipped else 1], fan=depth)
    if x.rank == 2 and s.chance(0.6):
        bias = [s.weights(*s.pick((width,), (1, width), (1,), (x.shape[0], 1)))] if s.chance(0.7) else []
        transposes = s.chance(0.2)
        left = s.transpose(x, 1, 0) if transposes else x
        settings = {"alpha": s.pick(None, None, 0.5), "beta": s.pick(None, None, 2.0, 0.0), "transA": int(transposes)}
        if not depth:  # ONNX Runtime then overlooks beta
            settings["beta"] = None
        return epilogue(s, s.op("Gemm", left, weights, *bias, shape=shape, transB=int(is_flipped), **settings))
    return epilogue(s, s.op("MatMul", x, s.transpose(weights, 1, 0) if is_flipped else weights, shape=shape))


@block()
def other_product(s, x):
    if x.rank < 2 or 0 in x.shape[-2:]:  # ONNX Runtime leaves some sums of nothing unwritten
        return None
    kind, rows = s.pick("vector", "left", "self", "einsum" if s.opset >= 12 else "self"), x.shape[-2]
    if kind == "vector":
        return epilogue(s, s.op("MatMul", x, s.weights(x.shape[-1], fan=x.shape[-1]), shape=x.shape[:-1]))
    if kind == "left":
        return s.op("MatMul", s.weights(3, rows, fan=rows), x, shape=(*x.shape[:-2], 3, x.shape[-1]))
    squashed, shape = s.op("Tanh", x), (*x.shape[:-1], rows)
    if kind == "einsum":
        return s.op("Einsum", squashed, s.like(x), shape=shape, equation="...ik,...jk->...ij")
    return s.op("MatMul", x, s.transpose(squashed, *range(x.rank - 2), x.rank - 1, x.rank - 2), shape=shape)


@block(3)
def attention(s, x):
    if x.rank not in (3, 4) or not x.size:
        return None
    length, width = x.shape[-2:]
    queries, keys, values = (
        s.op("MatMul", x, s.weights(width, width, fan=width), shape=x.shape) if s.chance(0.7) else x for _ in range(3)
    )
    causal = np.triu(np.full((length, length), s.pick(-np.inf, -1e4)), s.pick(1, 1, 1, 0))
    mask = s.pick(lambda: None, lambda: s.weights(length), lambda: Wire(s.constant(causal), causal.shape))()
    if s.opset >= 23 and x.rank == 4 and s.chance(0.5):
        return s.op("Attention", queries, keys, values, shape=x.shape, is_causal=s.pick(0, 1), scale=s.pick(None, 0.5))
    if s.chance(0.3):
        queries = s.op("Mul", queries, s.number(0.5))
    scores = s.op(
        "MatMul", queries, s.transpose(keys, *range(x.rank - 2), x.rank - 1, x.rank - 2), shape=(*x.shape[:-1], length)
    )
    if s.chance(0.7):
        scores = s.op(s.pick("Div", "Mul"), scores, s.number(s.pick(2, 0.5, -1)))
    if mask:
        scores = s.op("Add", *swapped(s, scores, mask))
    odds = s.op("Softmax", scores, axis=s.pick(-1, -1, x.rank - 1, -2))
    if s.chance(0.3):
        odds = s.op("Where", s.add("IsNaN", odds), s.number(s.pick(0, 0, 0.5)), odds)
    elif mask and mask.rank == 2 and np.isinf(causal[0, 0]):
        s.shared.makes_nan = True
    return epilogue(s, s.op("MatMul", odds, values, shape=x.shape))


@block()
def recurrent(s, x):
    if x.rank != 3 or not x.size:
        return None
    op, gates = s.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = s.pick("forward", "forward", "reverse", "bidirectional")
    count, steps = 1 + (direction == "bidirectional"), s.transpose(x, 1, 0, 2) if s.chance(0.7) else x
    length, batch, width = steps.shape
    operands = [s.weights(count, 3 * gates, width, fan=width), s.weights(count, 3 * gates, 3, fan=3)]
    operands.append(s.weights(count, 6 * gates) if s.chance(0.5) else "")
    operands.append(s.constant([1 + each % length for each in range(batch)], np.int32) if s.chance(0.2) else "")
    operands += ["", "", s.weights(count, 9)] if op == "LSTM" and s.chance(0.2) else []
    while operands[-1] == "":
        operands.pop()
    settings = {"hidden_size": 3, "direction": direction, "linear_before_reset": s.pick(0, 1) if op == "GRU" else None}
    return s.transpose(s.op(op, steps, *operands, shape=(length, count, batch, 3), **settings), 2, 0, 1, 3)


# Windows


def window(s, x, may_dilate=True):
    """Attributes of a window over the spatial axes, and the sizes that it gives. Nothing where it does not fit."""
    axes, padding = x.rank - 2, s.pick("same", "same", "none", "uneven", "SAME_UPPER", "SAME_LOWER")
    kernel = [s.pick(3, 3, 3, 1, 2)] * axes if s.chance(0.8) else [s.pick(1, 2, 3) for _ in range(axes)]
    stride, is_automatic = s.pick(1, 1, 1, 2), padding.startswith("SAME")
    dilation = s.pick(1, 1, 1, 2) if may_dilate and not is_automatic else 1
    before = [(taps - 1) // 2 * (padding == "same") for taps in kernel]
    after = [taps // 2 * (padding != "none") for taps in kernel]
    rooms = [n + b + a - (k - 1) * dilation - 1 for n, b, a, k in zip(x.shape[2:], before, after, kernel, strict=True)]
    settings = {"kernel_shape": kernel, "strides": [stride] * axes, "dilations": [2] * axes if dilation > 1 else None}
    if is_automatic:
        return settings | {"auto_pad": padding}, [-(-size // stride) for size in x.shape[2:]]
    return (
        (settings | {"pads": before + after}, [room // stride + 1 for room in rooms])
        if min(rooms) >= 0
        else (None, None)
    )


@block(2)
def batch_norm(s, x):
    if x.rank < 2 or x.size <= x.shape[1]:
        return None
    channels, is_fresh = x.shape[1], s.chance(0.3)
    statistics = []
    for first in (0, 1):
        drawn = np.full(channels, first) if is_fresh else s.shared.values.uniform(0.5, 1.5, channels)
        statistics.append(s.name("statistic"))
        s.shared.weights[statistics[-1]] = drawn.astype(np.float32)
    operands = s.weights(channels), s.weights(channels), *statistics
    return s.op("BatchNormalization", x, *operands, shape=x.shape, epsilon=s.pick(1e-2, 0.1))


@block(6)
def convolution(s, x):
    if x.rank not in (3, 4) or 0 in x.shape[1:]:
        return None
    channels = x.shape[1]
    groups, filters = s.pick(
        (1, channels), (1, channels), (1, 16), (1, 3), (channels, channels), (channels, 2 * channels)
    )
    settings, sizes = window(s, x)
    if not settings:
        return None
    kernel = settings["kernel_shape"]
    weights = s.weights(filters, channels // groups, *kernel, fan=channels // groups * np.prod(kernel))
    bias = [s.weights(filters)] if s.chance(0.6) else []
    y = s.op("Conv", x, weights, *bias, shape=(x.shape[0], filters, *sizes), group=groups, **settings)
    if s.chance(0.4):
        y = batch_norm(s, y) or y
    if s.chance(0.3):
        y = s.op(s.pick("Mul", "Add"), y, s.weights(filters, *[1] * (x.rank - 2)))
    return epilogue(s, y)


@block()
def transposed_convolution(s, x):
    if x.rank not in (3, 4) or not 0 < x.size < 400:
        return None
    axes, taps, stride, dilation = x.rank - 2, s.pick(2, 3, 4), s.pick(1, 2), s.pick(1, 1, 2)
    pad, extra, is_automatic = s.pick(0, 1), s.pick(0, stride - 1), dilation == 1 and s.chance(0.2)
    sizes = [(size - 1) * stride + (taps - 1) * dilation + 1 - pad + extra for size in x.shape[2:]]
    settings = {"pads": [pad] * axes + [0] * axes, "output_padding": [extra] * axes, "dilations": [dilation] * axes}
    if is_automatic:
        sizes, settings = [size * stride for size in x.shape[2:]], {"auto_pad": s.pick("SAME_UPPER", "SAME_LOWER")}
    operands = [s.weights(x.shape[1], 2, *[taps] * axes, fan=x.shape[1] * taps)] + [s.weights(2)] * s.pick(0, 1)
    return s.op("ConvTranspose", x, *operands, shape=(x.shape[0], 2, *sizes), strides=[stride] * axes, **settings)


@block(2)
def pool(s, x):
    if x.rank not in (3, 4) or 0 in x.shape[1:]:
        return None
    op = s.pick("MaxPool", "AveragePool", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
    if op.startswith("Global"):
        return s.op(op, x, shape=x.shape[:2] + (1,) * (x.rank - 2))
    settings, sizes = window(s, x, may_dilate=False)
    # ONNX Runtime lets automatic padding go below zero.
    if not settings or ("auto_pad" in settings and min(settings["kernel_shape"]) < settings["strides"][0]):
        return None
    if (
        settings["kernel_shape"][0] > 1
        and settings["strides"][0] == 2
        and not any(settings.get("pads", [1]))
        and s.chance(0.5)
    ):
        kernel = settings["kernel_shape"]
        if min(kernel) > 1:
            sizes = [-(-(size - taps) // 2) + 1 for size, taps in zip(x.shape[2:], kernel, strict=True)]
            return s.op(op, x, shape=(*x.shape[:2], *sizes), ceil_mode=1, **settings)
    counts_padding = s.pick(0, 1) if op == "AveragePool" else None
    return s.op(op, x, shape=(*x.shape[:2], *sizes), count_include_pad=counts_padding, **settings)


@block()
def resize(s, x):
    if x.rank != 4 or not 0 < x.size < 600:
        return None
    mode, factors = s.pick("nearest", "nearest", "linear", "cubic"), (1, 1, s.pick(1, 2, 3), s.pick(2, 2, 3))
    shape = [size * factor for size, factor in zip(x.shape, factors, strict=True)]
    settings = {"mode": mode, "coordinate_transformation_mode": s.pick("half_pixel", "asymmetric")}
    settings["nearest_mode"] = (
        s.pick(None, "floor") if settings["coordinate_transformation_mode"] == "asymmetric" else None
    )
    unused = s.constant([]) if s.opset < 13 else ""
    operands = [unused, unused, s.integers(shape)] if s.chance(0.3) else [unused, s.constant(factors)]
    return s.op("Resize", x, *operands, shape=shape, **settings)


# Norms and reductions


@block(3)
def layer_norm(s, x):
    if not x.rank or not x.size:
        return None
    axis = s.pick(-1, -1, s.axis(x))
    row = x.shape[axis:]
    whole = ["LayerNormalization"] * (s.opset >= 17) + ["RMSNormalization"] * (s.opset >= 23)
    if whole and s.chance(0.6):
        op = s.pick(*whole)
        bias = [s.weights(*row)] if op == "LayerNormalization" and s.chance(0.7) else []
        return epilogue(s, s.op(op, x, s.weights(*row), *bias, shape=x.shape, axis=axis, epsilon=1e-2))
    axes = list(range(axis % x.rank, x.rank))
    centred = x
    if s.chance(0.6):
        centred = s.op(
            "Sub", x, s.reduce("ReduceMean", x if s.chance(0.9) else s.like(x), axes if s.chance(0.8) else [s.axis(x)])
        )
    squares = s.op("Pow", centred, s.number(2)) if s.chance(0.6) else s.op("Mul", centred, centred)
    mean = s.reduce(s.pick(*["ReduceMean"] * 5, "ReduceSum"), squares, axes if s.chance(0.8) else [s.axis(x)])
    spread = s.op("Sqrt", s.op("Add", mean, s.number(1e-2)))
    top = centred if s.chance(0.9) else x
    y = s.op("Div", top, spread) if s.chance(0.6) else s.op("Mul", top, s.op("Reciprocal", spread))
    return epilogue(s, s.op("Mul", y, s.weights(*row)) if s.chance(0.7) else y)


@block()
def other_norm(s, x):
    if x.rank < 3 or not x.size:
        return None
    channels = x.shape[1]
    if x.rank == 4 and s.chance(0.25):
        return s.op("LRN", x, size=3, alpha=0.5)
    operands = x, s.weights(channels), s.weights(channels)
    if s.opset >= 21 and s.chance(0.5):
        groups = s.pick(*(count for count in (1, 2, channels) if channels % count == 0))
        return s.op("GroupNormalization", *operands, shape=x.shape, num_groups=groups, epsilon=1e-2)
    return s.op("InstanceNormalization", *operands, shape=x.shape, epsilon=1e-2)


@block(2, any_shape=True)
def softmax(s, x):
    if x.rank < (2 if s.is_function else 1):
        return None
    axis = s.pick(None, -1, 1, -2, 0) if s.is_function else s.pick(None if x.rank > 1 else 0, s.axis(x), -1)
    return s.op(s.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)


@block(2)
def reduction(s, x):
    if not x.rank:
        return None
    op = s.pick("ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp")
    if not x.size and op not in ("ReduceSum", "ReduceSumSquare"):
        return None
    first = s.axis(x)
    axes = [first] + [axis for axis in [s.axis(x)] if (axis - first) % x.rank and s.chance(0.5)]
    if not x.size:  # ONNX Runtime then overlooks an axis that counts from the end
        axes = [axis % x.rank for axis in axes]
    if s.chance(0.5):
        return s.op(s.pick("Sub", "Mul"), x, s.reduce(op, x, axes))
    return s.reduce(op, x, axes, keeps=s.chance(0.5))


@block(any_shape=True)
def by_its_size(s, x):
    """Scales by a size that the graph reads off the tensor."""
    if not x.rank or not x.size:
        return None
    place = s.pick(-1, 0)
    if s.opset >= 15 and s.chance(0.6):
        size = s.add("Shape", x, start=place, end=1 if place == 0 else None)
    else:
        size = s.add("Gather", s.add("Shape", x), s.integers([place]))
    return s.op("Div", x, s.add("Cast", size, to=FLOAT), shape=x.shape)


@block()
def along_an_axis(s, x):
    if not x.rank or not x.size:
        return None
    axis = s.axis(x)
    if s.chance(0.6):
        return s.op("CumSum", x, s.integers(axis), exclusive=s.pick(0, 1), reverse=s.pick(0, 1))
    shape = list(x.shape)
    shape[axis] = min(2, shape[axis])
    return s.wire(s.add("TopK", x, s.integers([shape[axis]]), results=2, axis=axis, largest=s.pick(0, 1))[0], shape)


# Movement


@block(3)
def transpose(s, x):
    if x.rank < 2:
        return None
    orders = list(itertools.permutations(range(x.rank)))
    y = s.transpose(x, *(order := s.pick(*orders)))
    return s.transpose(y, *s.pick(np.argsort(order).tolist(), s.pick(*orders))) if s.chance(0.4) else y


@block(3)
def reshape(s, x):
    if not x.rank or (not x.size and s.opset < 14):
        return None
    kind, axis = s.pick("merge", "split", "flatten", "unsqueeze", "squeeze", "computed"), s.axis(x) % x.rank
    head, size, tail = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if kind == "merge" and tail:
        return s.reshape(x, *head, size * tail[0], *tail[1:])
    if kind == "split" and size % 2 == 0 and x.rank < 5:
        return s.reshape(x, *head, *s.pick((2, size // 2), (size // 2, 2)), *tail)
    if kind == "unsqueeze" and x.rank < 5:
        return s.unsqueeze(x, s.pick(axis, -1))
    if kind == "squeeze" and size == 1:
        return s.with_axes("Squeeze", x, [axis - s.pick(0, x.rank)], 13, head + tail)
    if kind == "computed" and x.size:
        first = s.add("Gather", s.add("Shape", x), s.integers([0]))
        return s.op(
            "Reshape", x, s.add("Concat", first, s.integers([-1]), axis=0), shape=(x.shape[0], x.size // x.shape[0])
        )
    return s.op("Flatten", x, axis=axis, shape=(np.prod(head), size * np.prod(tail)))


@block(3)
def cut(s, x):
    if not x.rank or not x.size:
        return None
    kind, axis = s.pick("slice", "slice", "gather", "split", "elements"), s.axis(x)
    size, zeros = x.shape[axis], np.zeros(x.shape)
    if kind == "slice":
        start, end, step = s.pick(
            (0, 2**62, 1), (1, 2**62, 1), (0, -1, 1), (-1, -(2**62), -1), (0, size, 2), (99, 0, -2)
        )
        shape = np.take(zeros, np.arange(size)[start:end:step], axis).shape
        return s.op("Slice", x, *(s.integers([value]) for value in (start, end, axis, step)), shape=shape)
    if kind == "gather":
        places = s.pick(-1, 0, [size - 1, 0, -1], [[0], [-size]])
        return s.op("Gather", x, s.integers(places), axis=axis, shape=np.take(zeros, places, axis).shape)
    if kind == "elements":
        places = s.shared.values.integers(-size, size, x.shape)
        return s.op("GatherElements", x, s.integers(places), axis=axis, shape=x.shape)
    if size % 2:
        return None
    halves = s.add("Split", x, results=2, axis=axis, num_outputs=2 if s.opset >= 18 else None)
    first, second = (s.wire(name, np.split(zeros, 2, axis)[0].shape) for name in halves)
    return (
        s.op("Concat", s.op("Neg", second), first, axis=axis, shape=x.shape)
        if s.chance(0.5)
        else s.op("Mul", first, second)
    )


@block(2)
def grow(s, x):
    if not x.rank or x.size > 600:
        return None
    kind, axis, shape = s.pick("concat", "concat", "tile", "expand", "pad", "pad"), s.axis(x), list(x.shape)
    if kind == "concat":
        others = [s.like(x) for _ in range(s.pick(0, 1, 1, 2))]
        shape[axis] *= 1 + len(others)
        return s.op("Concat", x, *others, axis=axis, shape=shape)
    counts = [1] * x.rank
    counts[axis] = s.pick(1, 2)
    if kind == "tile":
        return s.op("Tile", x, s.integers(counts), shape=np.multiply(shape, counts))
    if kind == "expand":
        target = [count if size == 1 else 1 for size, count in zip(shape, counts, strict=True)]
        target = s.pick([], [1], [2])[: 5 - x.rank] + target
        return s.op("Expand", x, s.integers(target), shape=np.broadcast_shapes(x.shape, target))
    mode = s.pick("constant", "edge", "reflect") if shape[axis] > 1 and x.size else "constant"
    before, after = s.pick((0, 0), (1, 0), (1, 1), (-1, 1) if mode == "constant" and shape[axis] > 1 else (0, 1))
    pads = np.zeros((2, x.rank), int)
    pads[:, axis] = before, after
    shape[axis] += before + after
    return s.op("Pad", x, s.integers(pads.ravel()), *[s.constant(0.5)] * s.pick(0, 1), mode=mode, shape=shape)


# Bodies and calls


def shape_keeping(s, x, count=2):
    for _ in range(count):
        x = s.pick(*ANY_SHAPE)(s, x) or x
    return x


def with_weights(s, x):
    return s.op("Tanh", s.op("Mul", shape_keeping(s, x, 1), broadcast_weights(s, x)))


@block()
def branch(s, x):
    bodies = {}
    for name in ("then_branch", "else_branch"):
        body = s.inner(x)
        made = batch_norm(body, x) if s.chance(0.15) else None
        bodies[name] = body.as_body([], [((made or with_weights(body, s.like(x))).name, FLOAT)])
    if s.chance(0.5):
        condition = s.constant(s.pick(True, False), bool)
    else:
        condition = s.add("Greater", s.add("ReduceSum", x, keepdims=0), s.constant(0.3))
    return s.op("If", condition, shape=x.shape, **bodies)


@block()
def loop(s, x):
    body, trips = s.inner(x), s.pick(0, 1, 3)
    state, goes_on = body.wire(s.name("state"), x.shape), s.name("goes_on")
    made = body.op("Add", with_weights(body, state), x) if s.chance(0.5) else with_weights(body, state)
    graph = body.as_body(
        [(s.name("trip"), INT64), (goes_on, BOOL), (state.name, FLOAT)], [(goes_on, BOOL), (made.name, FLOAT)]
    )
    count = s.integers(trips)
    if s.chance(0.5):  # a count that is known only during the run
        nothing = s.add(
            "Cast", s.add("Greater", s.add("ReduceSum", s.add("Sign", x), keepdims=0), s.constant(1e9)), to=INT64
        )
        count = s.add("Add", count, nothing)
    return s.op("Loop", count, s.pick(lambda: "", lambda: s.constant(True, bool))(), x, shape=x.shape, body=graph)


@block()
def scan(s, x):
    if x.rank < 2 or not x.size or min(x.shape) > 6:
        return None
    axis, body = int(np.argmin(x.shape)), s.inner()
    first = s.reduce("ReduceMean", x, [axis], keeps=False)
    state, item = (body.wire(s.name(stem), first.shape) for stem in ("state", "item"))
    made = with_weights(body, body.op("Add", state, item))
    graph = body.as_body([(state.name, FLOAT), (item.name, FLOAT)], [(made.name, FLOAT)] * 2)
    settings = {"scan_input_axes": [axis], "scan_output_axes": [axis], "scan_input_directions": [s.pick(0, 1)]}
    last, stacked = s.add("Scan", first, x, results=2, body=graph, num_scan_inputs=1, **settings)
    return s.wire(last, first.shape) if s.chance(0.3) else s.wire(stacked, x.shape)


@block(3)
def calls(s, x):
    """A function that is called at two ranks, and may take an attribute from its call."""
    if x.rank < 2 or not x.size or x.rank > 4:
        return None
    body = Sketch(s.shared, s.choices, is_function=True)
    first, second = (body.wire(s.name("operand"), x.shape) for _ in range(2))
    made = body.op("Mul", shape_keeping(body, first, s.pick(1, 2, 3)), second)
    has_attribute = s.chance(0.3)
    if has_attribute:
        made = body.op("LeakyRelu", made)
        body.nodes[-1].attribute.append(helper.make_attribute_ref("alpha", helper.AttributeProto.FLOAT))
        body.nodes[-1].attribute[-1].ref_attr_name = "slope"
    name, opsets = s.name("Function"), [helper.make_opsetid("", s.opset)]
    ports = [first.name, second.name], [made.name]
    s.shared.functions.append(
        helper.make_function("local", name, *ports, body.nodes, opsets, ["slope"] * has_attribute)
    )

    def call(operand):
        slope = s.pick(0.1, 0.6) if has_attribute else None
        return s.op(name, operand, s.pick(operand, broadcast_weights(s, operand)), domain="local", slope=slope)

    y = call(x)
    return call(s.unsqueeze(y, s.pick(1, -1))) if s.chance(0.7) else call(y)
