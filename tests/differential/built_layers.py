"""Judges the layers that the editor builds by PyTorch's, in value and gradient. `./dev fuzz layers` runs it."""

import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

ACTIVATIONS = {
    None: lambda x: x,
    "ReLU": F.relu,
    "GELU": F.gelu,
    "SiLU": F.silu,
    "Tanh": torch.tanh,
    "Sigmoid": torch.sigmoid,
    "Leaky ReLU": F.leaky_relu,
    "ReLU6": F.relu6,
    "GELU (tanh)": lambda x: F.gelu(x, approximate="tanh"),
    "Quick GELU": lambda x: x * torch.sigmoid(1.702 * x),
    "Mish": F.mish,
    "Hardswish": F.hardswish,
    "Hardsigmoid": F.hardsigmoid,
    "Squared ReLU": lambda x: F.relu(x) ** 2,
    "ELU": F.elu,
    "SELU": F.selu,
    "Softplus": F.softplus,
}


class Case:
    """Each method is one kind of layer. It takes the weights in the order in which they were made."""

    def __init__(self, folder):
        self.folder = folder
        self.settings = dict(line.split("=") for line in (folder / "case.txt").read_text().splitlines())
        self.tensors = {name: self.load(name) for name in self.settings["tensors"].split()}
        self.weights = [name for name in self.tensors if name.startswith("layer")]
        for name, tensor in self.tensors.items():
            tensor.requires_grad = tensor.is_floating_point() and "mean" not in name and "variance" not in name

    def load(self, name):
        return torch.from_numpy(np.load(self.folder / f"{name}.npy"))

    def take(self):
        return self.tensors[self.weights.pop(0)]

    def bias(self):
        return self.take() if self.weights and ".bias" in self.weights[0] else None

    def count(self, name, default=None):
        return int(self.settings[name]) if name in self.settings else default

    def sizes(self, name):
        return [int(size) for size in self.settings.get(name, "1×1").split("×")]

    def activation(self, x, name="activation"):
        return ACTIVATIONS[self.settings.get(name)](x)

    def linear(self, x):
        return F.linear(x, self.take().T, self.bias())

    def normed(self, x, form, groups=None):
        if form is None:
            return x
        scale, bias = self.take().flatten(), self.take().flatten()
        if form == "BatchNorm":
            return F.batch_norm(x, self.take(), self.take(), scale, bias)
        if form == "InstanceNorm":
            return F.instance_norm(x, weight=scale, bias=bias)
        return F.group_norm(x, groups or math.gcd(x.shape[1], 8), scale, bias)

    def channel_norm(self, x):
        return self.activation(self.normed(x, self.settings["form"], self.count("groups")))

    def norm(self, x):
        epsilon = float(self.settings.get("epsilon", 1e-5))
        if self.settings["form"] == "RMSNorm":
            return F.rms_norm(x, x.shape[-1:], self.take(), epsilon)
        return F.layer_norm(x, x.shape[-1:], self.take(), self.take(), epsilon)

    def dense(self, x):
        return self.activation(self.normed(self.linear(x), self.settings.get("norm")))

    def mlp(self, x):
        inner = self.activation(self.linear(x))
        return self.linear(inner * self.linear(x) if "gated" in self.settings else inner)

    def filtered(self, x, groups):
        stride, dilation = self.sizes("stride"), self.sizes("dilation")
        if "transposed" not in self.settings:
            y = F.conv2d(x, self.take(), self.bias(), 1, self.settings["padding"], dilation, groups)
            return y[:, :, :: stride[0], :: stride[1]]
        y = F.conv_transpose2d(x, self.take(), self.bias(), stride, 0, 0, groups, dilation)
        for axis in (2, 3) if self.settings["padding"] == "same" else ():
            size = x.shape[axis] * stride[axis - 2]
            y = y.narrow(axis, (y.shape[axis] - size) // 2, size)
        return y

    def conv(self, x):
        return self.activation(self.normed(self.filtered(x, self.count("groups", 1)), self.settings.get("norm")))

    def separable_conv(self, x):
        x = self.activation(self.normed(self.filtered(x, x.shape[1]), self.settings.get("norm")))
        x = self.normed(F.conv2d(x, self.take(), self.bias()), self.settings.get("norm"))
        return self.activation(x, "last_activation")

    def squeeze_excite(self, x):
        squeezed = self.activation(F.conv2d(F.adaptive_avg_pool2d(x, 1), self.take(), self.take()))
        return x * self.activation(F.conv2d(squeezed, self.take(), self.take()), "gate")

    def patch_embedding(self, x):
        tokens = F.conv2d(x, self.take(), self.take(), self.sizes("kernel")).flatten(2).transpose(1, 2)
        return torch.cat([self.take().expand(len(x), -1, -1), tokens], 1) if self.weights else tokens

    def residual(self, x):
        def conv(y):
            return self.normed(F.conv2d(y, self.take(), padding="same"), "BatchNorm")

        change = conv(self.activation(conv(x)))
        return self.activation((conv(x) if self.weights else x) + change)

    def pooling(self, x):
        takes_max = self.settings["takes"] == "max"
        if "kernel" not in self.settings:
            return (F.adaptive_max_pool2d if takes_max else F.adaptive_avg_pool2d)(x, 1)
        kernel, stride = self.sizes("kernel"), self.sizes("stride")
        pads = [pad for k in reversed(kernel) for pad in ((k - 1) // 2, k // 2) if self.settings["padding"] == "same"]
        if takes_max:
            return F.max_pool2d(F.pad(x, pads, value=-math.inf), kernel, stride)
        counted = F.avg_pool2d(F.pad(torch.ones_like(x), pads), kernel, stride)
        return F.avg_pool2d(F.pad(x, pads), kernel, stride) / counted

    def upsampling(self, x):
        if self.settings["mode"] == "pixel shuffle":
            return F.pixel_shuffle(x, self.count("factor"))
        mode = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[self.settings["mode"]]
        return F.interpolate(x, scale_factor=self.count("factor"), mode=mode)

    def embedding(self, x):
        return F.embedding(x, self.take())

    def positions(self, x):
        _, length, width = x.shape
        if self.weights:
            return x + self.take()[:length]
        angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
        return x + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)

    def recurrent(self, x):
        cell, direction = self.settings["cell"], self.settings.get("direction")
        module = getattr(torch.nn, cell)(
            x.shape[-1], self.count("outputs"), batch_first=True, bidirectional=direction == "bidirectional"
        )
        gates = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}[cell]  # ONNX's, in PyTorch's order
        from_input, bias, from_state = self.take(), self.take(), self.take()
        parts = {"weight_ih": from_input, "weight_hh": from_state}
        parts["bias_ih"], parts["bias_hh"] = bias.chunk(2, 1)
        weights = {
            f"{name}_l0{ending}": torch.cat([part[way].chunk(len(gates))[gate] for gate in gates])
            for name, part in parts.items()
            for way, ending in enumerate(["", "_reverse"][: len(part)])
        }
        steps, state = torch.func.functional_call(module, weights, x.flip(1) if direction == "reverse" else x)
        if "last" in self.settings:
            return (state[0] if cell == "LSTM" else state).transpose(0, 1).flatten(1)
        return steps.flip(1) if direction == "reverse" else steps

    def attention(self, x):
        if "window" not in self.settings:
            return self.attend(x)
        side = self.sizes("window")[0]
        windows = x.unfold(1, side, side).unfold(2, side, side).movedim(3, -1)
        attended = self.attend(windows.reshape(-1, side * side, x.shape[-1]))
        return attended.reshape(windows.shape).transpose(2, 3).reshape(x.shape)

    def attend(self, x):
        size = self.count("head_size", x.shape[-1] // self.count("heads"))
        context = self.tensors.get("context", x)
        q, k, v = (self.linear(each).unflatten(-1, (-1, size)).transpose(1, 2) for each in (x, context, context))
        past = [self.tensors[name] for name in self.tensors if name.startswith("past")]
        places = torch.arange(q.shape[2]) + (past[0].shape[2] if past else 0)
        if self.settings.get("positions") == "rotary":
            turn = torch.polar(torch.ones(1), places[:, None] / 10000 ** (torch.arange(0, size, 2) / size))

            def rotated(y):
                turned = torch.complex(*y.chunk(2, -1)) * turn
                return torch.cat([turned.real, turned.imag], -1)

            q, k = rotated(q), rotated(k) if context is x else k
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        distance = torch.arange(k.shape[2]) - places[:, None]
        mask = torch.zeros(distance.shape)
        if self.settings.get("positions") == "relative":
            mask = self.take()[distance.clamp(-32, 32) + 32].permute(2, 0, 1)
        if "causal" in self.settings:
            mask = mask.masked_fill(distance > 0, -math.inf)
        return self.linear(F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True).transpose(1, 2).flatten(2))

    def transformer(self, x):
        x = x + self.attend(self.norm(x))
        return x + self.mlp(self.norm(x))

    def loss(self, x):
        if self.settings["form"] == "Cross-entropy":
            return F.cross_entropy(x, self.tensors["labels"])
        return (F.mse_loss if "squared" in self.settings["form"] else F.l1_loss)(x, self.tensors["target"])

    def detection(self, x):
        from torchvision.ops import box_convert, nms

        rows = []
        for picture, found in enumerate(x):
            corners = box_convert(found[:, :4], "cxcywh", "xyxy")
            for kind, scores in enumerate(found[:, 4:].sigmoid().T):
                kept = [box for box in nms(corners, scores, 0.45) if scores[box] > 0.25]
                rows += [[picture, kind, scores[box].item(), *found[box, :4].tolist()] for box in kept]
        return torch.tensor(rows)

    def differences(self):
        output = getattr(self, self.settings["kind"])(self.tensors["x"])
        pairs = {"output": output}
        if output.requires_grad:
            (output * self.load("probe")).sum().backward()
            pairs |= {f"{name}.grad": each.grad for name, each in self.tensors.items() if each.requires_grad}
        scale = max(1.0, *(wanted.abs().max().item() for wanted in pairs.values()))
        for name, wanted in pairs.items():
            got = self.load(name)
            if got.shape != wanted.shape or not torch.allclose(got, wanted.detach(), rtol=0, atol=2e-4 * scale):
                yield name


def main():
    agreeing, failing = Counter(), 0
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        case = Case(folder)
        if names := list(case.differences()):
            print(f"{folder}: {', '.join(names)} differ; {case.settings}")
            failing += 1
        else:
            agreeing[case.settings["kind"]] += 1
    print(f"{agreeing.total()} of {agreeing.total() + failing} layers of {len(agreeing)} kinds agree with PyTorch")
    return 1 if failing or not agreeing else 0


if __name__ == "__main__":
    sys.exit(main())
