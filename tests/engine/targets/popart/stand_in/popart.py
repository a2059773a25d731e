"""Stands in for Graphcore's popart module: it refuses what PopART documents as wrong, and computes with NumPy.

It takes no gradients. STAND_IN_IPUS says how many IPUs are free, and STAND_IN_BYTES how large a model fits.
"""

import enum
import math
import os
import shutil
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

VirtualGraphMode = enum.Enum("VirtualGraphMode", "Off Manual Auto ExecutionPhases")
RecomputationType = enum.Enum("RecomputationType", "NoRecompute Standard NormOnly Pipeline RecomputeAll")
ReductionType = enum.Enum("ReductionType", "Sum Mean NoReduction")
TensorStorage = enum.Enum("TensorStorage", "OnChip OffChip")
DataType = enum.Enum("DataType", "FLOAT FLOAT16 UNDEFINED")
WeightDecayMode = enum.Enum("WeightDecayMode", "Decay L2Regularization")

ATTRIBUTE_TYPES = {
    "__ipu_number": onnx.AttributeProto.INT,
    "__pipeline_stage": onnx.AttributeProto.INT,
    "__execution_phase": onnx.AttributeProto.INT,
    "__recompute_output_in_backward_pass": onnx.AttributeProto.INT,
    "__schedule_priority": onnx.AttributeProto.FLOAT,
    "__available_memory": onnx.AttributeProto.FLOAT,
    "__partials_type": onnx.AttributeProto.STRING,
}


class popart_exception(Exception):
    pass


class OutOfMemoryException(popart_exception):
    def getSummaryReport(self) -> str:
        return "a summary"


def require(condition: object, message: str) -> None:
    if not condition:
        raise popart_exception(message)


class Record:
    """Takes only the fields that it starts with, each in its own type."""

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        require(type(value) is type(getattr(self, name)), f"{name} has the wrong type")
        self.__dict__[name] = value


def SessionOptions() -> Record:
    return Record(
        enableOutlining=True,
        enableStochasticRounding=False,
        constantWeights=True,
        virtualGraphMode=VirtualGraphMode.Off,
        enablePipelining=False,
        enableGradientAccumulation=False,
        accumulationFactor=1,
        accumulationAndReplicationReductionType=ReductionType.Sum,
        enableReplicatedGraphs=False,
        replicatedGraphCount=1,
        autoRecomputation=RecomputationType.NoRecompute,
        batchSerializationSettings=Record(factor=0),
        executionPhaseSettings=Record(phases=1, stages=2),
        weightTensorLocationSettings=Record(location=Record(storage=TensorStorage.OnChip)),
        optimizerStateTensorLocationSettings=Record(location=Record(storage=TensorStorage.OnChip)),
    )


class DeviceManager:
    def createIpuModelDevice(self, options: dict[str, Any]) -> Record:
        require(set(options) <= {"numIPUs", "tilesPerIPU", "ipuVersion", "compileIPUCode"}, "unknown device option")
        return Record(ipus=options.get("numIPUs", 1))

    def acquireAvailableDevice(self, numIpus: int = 1) -> Record | None:
        require(numIpus & (numIpus - 1) == 0, "the number of IPUs must be a power of two")
        return Record(ipus=numIpus) if numIpus <= int(os.environ.get("STAND_IN_IPUS", "16")) else None


def AnchorReturnType(name: str) -> Record:
    require(name == "All", "the stand-in returns only All")
    return Record(name=name)


def DataFlow(batchesPerStep: int, anchorTensors: dict[str, Record]) -> Record:
    require(batchesPerStep >= 1 and anchorTensors, "a data flow needs batches and anchors")
    return Record(batches=batchesPerStep, anchors=list(anchorTensors))


def PyStepIO(inputs: dict[str, Any], outputs: dict[str, Any]) -> Record:
    require(all(array.flags.c_contiguous for array in inputs.values()), "inputs must be contiguous")
    return Record(inputs=inputs, outputs=outputs)


def optimiser(values: dict[str, tuple[float, bool]], names: str) -> Record:
    require(set(values) <= {"default" + name for name in names.split()}, "unknown optimiser value")
    require(all(isinstance(is_constant, bool) for _, is_constant in values.values()), "a value must be a pair")
    return Record(values=values)


def SGD(values: dict[str, tuple[float, bool]]) -> Record:
    return optimiser(values, "LearningRate Momentum WeightDecay Dampening VelocityScaling")


def Adam(
    values: dict[str, tuple[float, bool]],
    weight_decay_mode: WeightDecayMode = WeightDecayMode.Decay,
    accum_type: DataType = DataType.UNDEFINED,
) -> Record:
    return optimiser(values, "LearningRate Beta1 Beta2 Eps WeightDecay")


class GraphcoreOp(OpRun):
    """The evaluator also passes the defaults of a standard op that has the same name."""

    op_domain = "ai.graphcore"


class Nop(GraphcoreOp):
    def _run(self, x: Any) -> Any:
        return (x,)


class Gelu(GraphcoreOp):
    def _run(self, x: Any, **_: Any) -> Any:
        return (x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),)


class GroupNormalization(GraphcoreOp):
    def _run(self, x: Any, scale: Any, bias: Any, num_groups: int = 0, epsilon: float = 1e-5, **_: Any) -> Any:
        require(len(self.onnx_node.output) == 3, "GroupNormalization has three outputs")
        rows = x.reshape(len(x) * num_groups, -1)
        mean, factor = rows.mean(1), 1 / np.sqrt(rows.var(1) + epsilon)
        by_channel = (-1,) + (1,) * (x.ndim - 2)
        standard = ((rows - mean[:, None]) * factor[:, None]).reshape(x.shape)
        return standard * scale.reshape(by_channel) + bias.reshape(by_channel), mean, factor


class Nll(GraphcoreOp):
    def _run(self, x: Any, labels: Any, reduction: str = "", inputIsLogProbability: int = 0) -> Any:
        require(labels.dtype == np.int32 and reduction == "Mean" and inputIsLogProbability, "unexpected Nll")
        return (np.asarray(-x[np.arange(len(x)), labels].mean()),)


def numbers_of(model: onnx.ModelProto, name: str) -> list[int]:
    """One for each node, or none."""
    numbers = [attribute.i for node in model.graph.node for attribute in node.attribute if attribute.name == name]
    require(len(numbers) in (0, len(model.graph.node)), f"{name} must be on all ops or on none")
    return numbers


def check_pipeline(model: onnx.ModelProto, ipus: list[int], depth: int, trains: bool) -> None:
    stages = numbers_of(model, "__pipeline_stage") or ipus
    count = len(set(stages))
    require(len(set(ipus)) >= 2, "a pipeline needs two IPUs")
    require(set(stages) == set(range(count)), "stages must run from 0 without gaps")
    require(len(set(zip(stages, ipus, strict=True))) == count, "a stage must be on one IPU")
    require(depth >= (2 * count - 1 if trains else count), "the pipeline is not deep enough")
    for value in model.graph.input:
        readers = {ipu for node, ipu in zip(model.graph.node, ipus, strict=True) if value.name in node.input}
        require(len(readers) <= 1, f"{value.name} is streamed to more than one IPU")


class InferenceSession:
    trains = False

    def __init__(self, fnModel: str, dataFlow: Record, deviceInfo: Record, userOptions: Record) -> None:
        self.path, self.flow, self.calls = fnModel, dataFlow, set[str]()
        self.model = model = onnx.load(fnModel)
        onnx.checker.check_model(model)
        opsets = {opset.domain: opset.version for opset in model.opset_import}
        require(model.ir_version == 4 and opsets.items() <= {"": 11, "ai.graphcore": 1}.items(), "wrong versions")
        options = userOptions
        replicas = options.replicatedGraphCount if options.enableReplicatedGraphs else 1
        accumulation = options.accumulationFactor if options.enableGradientAccumulation else 1
        require(self.trains or accumulation == 1, "only training accumulates")
        self.leading = [size for size in (dataFlow.batches, accumulation, replicas) if size != 1]

        ipus = numbers_of(model, "__ipu_number")
        require(
            bool(ipus) == (options.virtualGraphMode != VirtualGraphMode.Off) or numbers_of(model, "__execution_phase"),
            "sharding does not match the ops",
        )
        require((max(ipus, default=0) + 1) * replicas <= deviceInfo.ipus, "the device has too few IPUs")
        if options.enablePipelining:
            check_pipeline(model, ipus, accumulation if accumulation > 1 else dataFlow.batches, self.trains)
        for node in model.graph.node:
            for attribute in [attribute for attribute in node.attribute if attribute.name.startswith("__")]:
                require(attribute.type == ATTRIBUTE_TYPES[attribute.name], f"{attribute.name} has the wrong type")
                node.attribute.remove(attribute)
        self.outputs = {value.name: value.type.tensor_type for value in model.graph.output}
        require(set(dataFlow.anchors) <= set(self.outputs), "unknown anchor")

    def prepareDevice(self) -> None:
        if self.model.ByteSize() > float(os.environ.get("STAND_IN_BYTES", "inf")):
            raise OutOfMemoryException("Out of memory on tile 0")
        self.calls.add("prepareDevice")

    def weightsFromHost(self) -> None:
        require("prepareDevice" in self.calls, "prepareDevice must come first")
        self.calls.add("weightsFromHost")

    def initAnchorArrays(self) -> dict[str, Any]:
        arrays = {}
        for name in self.flow.anchors:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(self.outputs[name].elem_type)
            shape = [dim.dim_value for dim in self.outputs[name].shape.dim]
            arrays[name] = np.empty(self.leading + shape, np.int32 if dtype == np.int64 else dtype)
        return arrays

    def run(self, stepio: Record) -> None:
        require("weightsFromHost" in self.calls, "weightsFromHost must come first")
        for value in self.model.graph.input:
            shape = self.leading + [dim.dim_value for dim in value.type.tensor_type.shape.dim]
            require(list(stepio.inputs[value.name].shape) == shape, f"{value.name} must have the shape {shape}")
        evaluator = ReferenceEvaluator(self.model, new_ops=[Nop, Gelu, GroupNormalization, Nll])
        for index in np.ndindex(*self.leading):
            results = evaluator.run(self.flow.anchors, {name: array[index] for name, array in stepio.inputs.items()})
            for name, result in zip(self.flow.anchors, results, strict=True):
                stepio.outputs[name][index] = result

    def modelToHost(self, fileName: str) -> None:
        shutil.copy(self.path, fileName)


class TrainingSession(InferenceSession):
    trains = True

    def __init__(
        self, fnModel: str, dataFlow: Record, loss: str, optimizer: Record, deviceInfo: Record, userOptions: Record
    ) -> None:
        super().__init__(fnModel, dataFlow, deviceInfo, userOptions)
        require(optimizer.values and not self.outputs[loss].shape.dim, "training needs an optimiser and a scalar loss")
