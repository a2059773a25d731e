"""Puts one case through all that claims to keep its meaning. ONNX Runtime and finite differences are the judges."""

import json
import random
import subprocess
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

TOLERANCE = 3e-4  # of a tensor's largest magnitude, or of 1
LARGEST = 1e8  # beyond it, float32 leaves nothing of a finite difference
# ONNX does not say what these make of a NaN or an infinity, or ONNX Runtime's answer depends on where it stands.
VAGUE_AT_NAN = {"MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceLogSumExp", "TopK", "Sign", "QuantizeLinear", "Resize",
                "Softmax", "LogSoftmax", "Attention", "RNN", "GRU", "LSTM", "Selu", "Mish", "Gelu", "PRelu", "Relu",
                "Erf", "LRN", "Clip"}  # fmt: skip

onnxruntime.set_default_logger_severity(4)


class Finding(Exception):
    pass


class Refusal(Exception):
    pass


class Engine:
    """The worker process, which starts again after a crash."""

    def __init__(self, program, folder):
        self.program, self.folder, self.process = program, folder, None

    def ask(self, do, model, **request):
        if not self.process or self.process.poll() is not None:
            self.process = subprocess.Popen([self.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        (self.folder / "in.onnx").write_bytes(model.SerializeToString())
        request |= {"do": do, "model": str(self.folder / "in.onnx"), "output": str(self.folder / "out.onnx")}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise Finding(f"the engine crashed with status {self.process.wait()}")
        if "refusal" in (answer := json.loads(line)):
            raise Refusal(answer["refusal"])
        return answer["made"]

    def rewrite(self, do, model, **request):
        return onnx.load(self.ask(do, model, **request))

    def run(self, model, inputs, do="run", **request):
        for index, value in enumerate(inputs.values()):
            np.save(self.folder / f"{index}.npy", value)
        files = {name: str(self.folder / f"{index}.npy") for index, name in enumerate(inputs)}
        return {name: np.load(path) for name, path in self.ask(do, model, inputs=files, **request).items()}


def reference(model):
    """A function from inputs to outputs, by ONNX Runtime without its own rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_reuse = 1, False, False
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    taken, given = {port.name for port in model.graph.input}, [port.name for port in model.graph.output]
    return lambda inputs: dict(
        zip(given, session.run(given, {name: value for name, value in inputs.items() if name in taken}), strict=True)
    )


def distance(got, wanted):
    """As a share of the largest magnitude. One number that is not finite is as good as another."""
    if got.shape != wanted.shape or got.dtype != wanted.dtype or (np.isfinite(got) != np.isfinite(wanted)).any():
        return np.inf
    got, wanted = (each[np.isfinite(wanted)].astype(np.float64) for each in (got, wanted))
    return np.abs(got - wanted).max(initial=0) / np.abs(wanted).max(initial=1)


def all_nodes(nodes):
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def copied(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def weights_of(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def with_weights_as_inputs(model, names):
    model = copied(model)
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name in names]:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, TensorProto.FLOAT, tensor.dims))
        model.graph.initializer.remove(tensor)
    return model


def in_training_mode(model):
    """As `train` runs its BatchNormalization ops, with each new statistic as an output. None below opset 14."""
    model = copied(model)
    for node in [node for node in model.graph.node if node.op_type == "BatchNormalization"]:
        if model.opset_import[0].version < 14:
            return None
        node.attribute.append(helper.make_attribute("training_mode", 1))
        node.output.extend(f"{name}.new" for name in node.input[3:])
        model.graph.output.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in node.output[1:]
        )
    return model


class Trial:
    def __init__(self, case, engine, on_stage):
        self.case, self.model, self.inputs, self.engine, self.on_stage = case, case.model, case.inputs, engine, on_stage
        self.dice, self.values = random.Random(case.seed), np.random.default_rng(case.seed)
        self.tally, self.findings, self.stage = Counter(), [], ""
        bodies = [case.model.graph.node, *(function.node for function in case.model.functions)]
        self.ops = {node.op_type for nodes in bodies for node in all_nodes(nodes)}

    def judge(self):
        self.on_stage("reference")
        try:
            self.wanted = reference(self.model)(self.inputs)
        except Exception:
            self.tally["graph", "beyond the judge"] += 1
            return
        self.is_vague = bool(self.ops & VAGUE_AT_NAN) and not (
            self.case.is_finite and all(np.isfinite(value).all() for value in self.wanted.values())
        )
        self.own, self.outlined = self.wanted, None
        for stage in (self.op_by_op, self.fast_path, self.ipu, self.simplify, self.outline, self.inline, self.extract):
            self.attempt(stage)
        for stage in (self.opset, self.popart):
            self.attempt(stage, may_refuse=True)
        is_sound = self.case.is_finite and all((np.abs(value) < LARGEST).all() for value in self.wanted.values())
        if self.case.parameters and is_sound and self.attempt(self.gradients, may_refuse=True):
            self.attempt(self.training, may_refuse=True)
        self.tally["graph", "judged"] += 1

    def attempt(self, stage, may_refuse=False):
        self.stage = stage.__name__
        self.on_stage(self.stage)
        try:
            stage()
        except Refusal as refusal:
            self.tally[self.stage, "refused"] += 1
            if not may_refuse:
                self.findings.append(f"{self.stage}: refused: {refusal}")
        except Finding as finding:
            self.findings.append(f"{self.stage}: {finding}")
        else:
            self.tally[self.stage, "passed"] += 1
            return True
        return False

    def require(self, got, wanted, what="", tolerance=TOLERANCE, again=None):
        """`again` gives `wanted` for other inputs and weights, to tell a fault from a graph that is ill-conditioned."""
        if "LayerNormalization" in self.ops:  # ONNX Runtime takes the variance in one pass, which loses digits
            tolerance = max(tolerance, 2e-3)
        for name, value in wanted.items():
            if name not in got:
                raise Finding(f"{what} lacks {name}")
            if (error := distance(got[name], value)) <= tolerance:
                continue
            if got[name].shape != value.shape:
                raise Finding(f"{what} gives {name} the shape {got[name].shape}, not {value.shape}")
            if min(error, 1) > 30 * self.wobble(name, value, again or (lambda model, inputs: reference(model)(inputs))):
                raise Finding(f"{what} misses {name} by {error:.2g}")
            self.tally[self.stage, "ill-conditioned"] += 1

    def wobble(self, name, value, run):
        """How far rounding errors in the inputs and weights move a result."""

        def shaken(array):
            return np.asarray(array * (1 + 1e-6 * self.values.normal(size=array.shape)), np.float32)

        worst = 0
        for _ in range(12):
            model = copied(self.model)
            for tensor in model.graph.initializer:
                if tensor.name in self.case.parameters:
                    tensor.CopyFrom(numpy_helper.from_array(shaken(numpy_helper.to_array(tensor)), tensor.name))
            other = run(model, {key: shaken(array) for key, array in self.inputs.items()})
            worst = max(worst, distance(other[name], value) if name in other else 0)
        return worst

    def by_reference(self, model, inputs=None):
        """Of a file that the engine wrote. Nothing where the judge has no kernel for an old opset."""
        try:
            return reference(model)(inputs or self.inputs)
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            self.tally[self.stage, "run by the engine"] += 1
            return None
        except Exception as error:
            raise Finding(f"ONNX Runtime rejects the file: {str(error)[:300]}") from error

    def require_same(self, model, what=""):
        is_standard = all(each.domain != "ai.graphcore" for each in model.opset_import)
        got = self.by_reference(model) if is_standard else None
        if got is None or self.is_vague:
            self.require(self.engine.run(model, self.inputs, backend="op_by_op"), self.own, what)
        else:
            self.require(got, self.wanted, what)

    def op_by_op(self):
        self.own = self.engine.run(self.model, self.inputs, backend="op_by_op")
        if not self.is_vague:
            self.require(self.own, self.wanted)

    def fast_path(self):
        self.require(self.engine.run(self.model, self.inputs), self.own)

    def ipu_settings(self):
        cuts = [{"micro_batches": 2}, {"ipus": 2, "replicas": 2}, {"ipus": 2, "execution": 1, "micro_batches": 3}]
        return self.dice.choice(cuts if self.case.batch else [{}, {"ipus": 2}, {"outline": True}, {"execution": 2}])

    def on_ipu(self, model, **request):
        settings = self.ipu_settings()
        return self.engine.run(model, self.inputs, backend="ipu", ipu=settings, **request), f"with {settings}, it"

    def ipu(self):
        got, what = self.on_ipu(self.model)
        self.require(got, self.own, what)

    def simplify(self):
        self.require_same(self.engine.rewrite("simplify", self.model))

    def outline(self):
        self.for_device = self.dice.random() < 0.4
        outlined = self.engine.rewrite("outline", self.model, for_device=self.for_device)
        if len(outlined.functions) > len(self.model.functions):
            self.outlined = outlined
            self.tally["outline", "made a function"] += 1
            self.require_same(outlined)
            self.require(self.engine.run(outlined, self.inputs), self.own, "run, it")

    def inline(self):
        if (model := self.outlined or self.model).functions:
            self.require_same(self.engine.rewrite("inline", model))

    def extract(self):
        cut, end = (self.dice.choice(list(self.case.shapes)) for _ in range(2))
        probe = copied(self.model)
        del probe.graph.output[:]
        probe.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in {cut, end})
        try:
            values = reference(probe)(self.inputs)
        except Exception:  # without the outputs' ranks, it may not work out those of a Scan
            self.tally[self.stage, "beyond the judge"] += 1
            return
        part = self.engine.rewrite("extract", self.model, **{"from": [cut] * (cut != end), "to": [end]})
        if got := self.by_reference(part, self.inputs | {cut: values[cut]}):
            self.require(got, {end: values[end]})

    def opset(self):
        opset = self.dice.choice([7, 8, 9, 10, 11, 12, 13, 14, 17, 18, 19, 21, 23, 24])
        model = self.outlined if self.outlined and self.dice.random() < 0.5 else self.model
        self.require_same(self.engine.rewrite("export", model, opset=opset), f"at {opset}, it")

    def popart(self):
        sizes = {"N": self.case.batch} if self.case.batch else {}
        self.require_same(self.engine.rewrite("popart", self.model, sizes=sizes))

    def with_loss(self, model):
        """The outputs times `factors`, added up."""
        model, sums = copied(model), []
        for name, factor in self.factors.items():
            model.graph.node.extend(
                [
                    helper.make_node("Constant", [], [f"{name}.factor"], value=numpy_helper.from_array(factor)),
                    helper.make_node("Mul", [name, f"{name}.factor"], [f"{name}.weighed"]),
                    helper.make_node("ReduceSum", [f"{name}.weighed"], [f"{name}.sum"], keepdims=0),
                ]
            )
            sums.append(f"{name}.sum")
        model.graph.node.append(helper.make_node("Sum", sums, ["loss"]))
        model.graph.output.append(helper.make_tensor_value_info("loss", TensorProto.FLOAT, []))
        return model

    def require_slopes(self, model, gradients):
        """Along a random direction for each parameter. It has to miss at every step, and not at a kink or a jump."""
        run, weights = reference(with_weights_as_inputs(model, self.case.parameters)), weights_of(model)
        given = self.inputs | {name: weights[name] for name in self.case.parameters}

        def terms(changed):
            outputs = run(given | changed)
            return np.concatenate(
                [(outputs[name].astype(np.float64) * by).ravel() for name, by in self.factors.items()]
            )

        here = terms({})
        for name in self.dice.sample(self.case.parameters, min(len(self.case.parameters), 4)):
            direction = self.values.normal(size=weights[name].shape)
            parts = gradients.get(name, np.zeros(direction.shape)) * direction
            misses = []
            for step in (3e-3, 3e-4, 2e-2):
                up, down = (
                    terms({name: (weights[name] + sign * step * direction).astype(np.float32)}) for sign in (1, -1)
                )
                slope, bend = (up - down).sum() / (2 * step), np.abs(up + down - 2 * here).sum() / step
                noise = 1e-6 * (np.linalg.norm(here) + np.sqrt(here.size)) / step
                if (
                    not abs(slope - parts.sum()) > 0.01 * np.linalg.norm(parts) + bend + noise
                    and np.isfinite(parts).all()
                ):
                    break
                misses.append(f"{slope:.4g}")
            else:
                raise Finding(f"the slope along {name} is {parts.sum():.4g}, and differences give {', '.join(misses)}")

    def gradients(self):
        self.factors = {
            name: np.asarray(
                self.values.normal(size=self.factor_shape(value.shape)) / np.sqrt(value.size + 1), np.float32
            )
            for name, value in self.wanted.items()
        }
        self.written = self.engine.rewrite("grad", self.with_loss(self.model))
        got = self.by_reference(self.written) or self.engine.run(self.written, self.inputs, backend="op_by_op")
        self.slopes = {name.removesuffix(".grad"): value for name, value in got.items() if name.endswith(".grad")}
        if any(name.startswith("statistic") for name in self.slopes):
            raise Finding("a running statistic has a gradient")
        self.require_slopes(self.model, self.slopes)

    def factor_shape(self, shape):
        """Half of the losses weigh all examples alike, so that an IPU may cut their batch."""
        return shape[1:] if self.case.batch and self.case.seed % 2 else shape

    def training(self):
        def step(model, inputs=self.inputs, **request):
            return self.engine.run(self.with_loss(model), inputs, do="step", **request)

        after, before = step(self.model), weights_of(self.model)
        slopes = {name: before[name] - value for name, value in after.items() if name in self.case.parameters}
        if not any(node.op_type == "BatchNormalization" for node in self.model.graph.node):
            moved = {name: before[name] - self.slopes[name] for name in slopes}
            self.require(after, moved, "against grad, it", 2e-3, step)
        elif trained := in_training_mode(self.model):
            self.require_slopes(trained, slopes)
            updated = reference(trained)(self.inputs)
            self.require(
                after, {name: updated[f"{name}.new"] for name in after if f"{name}.new" in updated}, again=step
            )
        self.require(step(self.model, recomputes=True), after, "recomputed, it", 2e-3, step)
        if self.outlined:
            self.require(step(self.outlined), after, "outlined, it", 2e-3, step)
        got, what = self.on_ipu(self.with_loss(self.model), do="step")
        self.require(got, after, what, 2e-3, step)
