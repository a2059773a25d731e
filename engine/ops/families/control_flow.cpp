// Ops with bodies. In a run their rules see no body's facts, so kernels check what bodies return.

#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

const Graph& bodyGraph(const OpView& op, std::string_view name) {
    if (!op.body(name))
        fail("{} is empty.", name);
    return (*op.resolved().model)[op.body(name)];
}

void requireSignature(const OpView& op, std::string_view name, int64_t inputs, int64_t outputs) {
    const Graph& body = bodyGraph(op, name);
    if (std::ssize(body.inputs) != inputs || std::ssize(body.outputs) != outputs)
        fail("{} must take {} and give {}, but takes {} and gives {}.", name, counted(inputs, "input"),
             counted(outputs, "output"), body.inputs.size(), body.outputs.size());
}

std::vector<Facts> inferBody(ShapeContext& op, std::string_view name, std::span<const Facts> inputs, bool counts,
                             const Dim& repeats) {
    auto outputs = op.environment().inferBody(op.body(name), inputs, counts, repeats);
    if (!outputs)
        throw Undetermined{};
    return std::move(*outputs);
}

void inferIf(ShapeContext& op) {
    const Dim condition = op.single(0);
    requireSignature(op, "then_branch", 0, op.resultCount());
    requireSignature(op, "else_branch", 0, op.resultCount());
    // A branch that cannot be taken need not make sense for these shapes.
    const std::vector<Facts> ifTrue = inferBody(op, "then_branch", {}, condition != 0, 1);
    const std::vector<Facts> ifFalse = inferBody(op, "else_branch", {}, condition != 1, 1);
    for (int i = 0; i < op.resultCount(); ++i) {
        const ValueType& a = ifTrue[i].type;
        const ValueType& b = ifFalse[i].type;
        if (!condition.number() && a.isKnown() && b.isKnown() && (a.element != b.element || a.kind != b.kind))
            fail("The branches give different types for result {}: {} and {}.", i + 1, a.text(), b.text());
        op.result(i) = condition == 1 ? ifTrue[i] : condition == 0 ? ifFalse[i] : either(ifTrue[i], ifFalse[i]);
    }
}

void evaluateIf(KernelContext& op) {
    std::vector<Value> results =
        op.environment().runBody(op.body(op.single<bool>(0) ? "then_branch" : "else_branch"), {});
    for (int i = 0; i < op.resultCount(); ++i)
        op.setResult(i, std::move(results[i]));
}

// Widens the carried inputs until a pass through the body changes none; then makes the pass that counts.
// `count` inputs from `firstInput` on are carried, and come back as the outputs from `firstOutput` on.
std::vector<Facts> inferIterations(ShapeContext& op, std::vector<Facts>& inputs, int firstInput, int firstOutput,
                                   int count, const Dim& repeats) {
    for (bool hasWidened = true; hasWidened;) {
        hasWidened = false;
        const std::vector<Facts> outputs = inferBody(op, "body", inputs, false, 0);
        for (int i = 0; i < count; ++i) {
            ValueType& carried = inputs[firstInput + i].type;
            const ValueType& returned = outputs[firstOutput + i].type;
            if (!returned.isKnown())
                continue;
            if (returned.element != carried.element || returned.kind != carried.kind)
                fail("A carried value enters the body as {} and leaves it as {}.", carried.text(), returned.text());
            const ValueType wider = either(carried, returned);
            hasWidened = hasWidened || wider != carried;
            carried = wider;
        }
    }
    return inferBody(op, "body", inputs, true, repeats);
}

Facts stackedFacts(const Facts& item, const Dim& count, int64_t axis) {
    Facts stack{item.type};
    if (stack.type.dims)
        stack.type.dims->insert(stack.type.dims->begin() + normalAxis(axis, std::ssize(*item.type.dims) + 1), count);
    return stack;
}

// What a body gave in each iteration, along a new axis. After none, the body's declared type has to do.
Array stackIterations(const KernelContext& op, const std::vector<Array>& items, int64_t output, int64_t axis) {
    if (!items.empty())
        return stacked(items, normalAxis(axis, items.front().rank() + 1));
    const ValueType& declared = bodyGraph(op, "body").outputs[output].type;
    Shape shape;
    for (const Dim& size : declared.dims.value_or(Dims{}))
        shape.push_back(size.number().value_or(0));
    shape.insert(shape.begin() + normalAxis(axis, std::ssize(shape) + 1), 0);
    return {declared.isKnown() ? declared.element : ElementType::Float32, shape};
}

const Array& tensorFromBody(const Value& value) {
    if (value.kind() != Value::Kind::Tensor)
        fail("The body gives a sequence or an empty optional where a tensor is needed.");
    return value.array();
}

bool isAlwaysTrue(const ShapeContext& op, const Facts& returned) {
    const Model& model = *op.resolved().model;
    const Graph& body = bodyGraph(op, "body");
    TensorId source = body.outputs[0].tensor;
    if (const OpId producer = model[source].producer.op; producer && model[producer].is("Identity"))
        source = model[producer].operand(0);
    return source == body.inputs[1].tensor || (returned.constant && returned.constant->load() == Array::scalar(true));
}

void inferLoop(ShapeContext& op) {
    const int carried = std::max(op.operandCount() - 2, 0);
    if (op.resultCount() < carried)
        fail("It carries {}, and has only {}.", counted(carried, "value"), counted(op.resultCount(), "result"));
    requireSignature(op, "body", 2 + carried, 1 + op.resultCount());
    const Dim limit = op.has(0) ? maxOf(op.single(0), 0) : Dim{};
    const bool starts = !op.has(1) || op.single(1) == 1;

    std::vector<Facts> inputs{{{ElementType::Int64, Dims{}}}, {{ElementType::Bool, Dims{}}}};
    for (int i = 0; i < carried; ++i)
        inputs.push_back({op.type(2 + i)});
    const bool runsToLimit =
        limit.isKnown() && starts && (!op.has(1) || isAlwaysTrue(op, inferBody(op, "body", inputs, false, 0)[0]));
    const std::vector<Facts> outputs = inferIterations(op, inputs, 2, 1, carried, runsToLimit ? limit : Dim{});
    const Dim iterations = runsToLimit || op.resultCount() == carried ? limit : op.fresh("iterations", limit);
    for (int i = 0; i < op.resultCount(); ++i) {
        op.result(i) = i < carried ? inputs[2 + i] : stackedFacts(outputs[1 + i], iterations, 0);
        op.result(i).type.isOptional = outputs[1 + i].type.isOptional;
    }
}

void evaluateLoop(KernelContext& op) {
    const int carried = std::max(op.operandCount() - 2, 0);
    if (!op.has(0) && !op.has(1))
        fail("With neither a trip count nor a condition, it would never end.");
    std::vector<Value> state{Value{}, Array::scalar(op.single<bool>(1, true))};
    for (int i = 0; i < carried; ++i)
        state.push_back(op.value(2 + i));
    std::vector<std::vector<Array>> scans(op.resultCount() - carried);
    bool goesOn = op.single<bool>(1, true);
    for (int64_t iteration = 0; goesOn && iteration < op.single<int64_t>(0, INT64_MAX); ++iteration) {
        state[0] = Array::scalar(iteration);
        std::vector<Value> outputs = op.environment().runBody(op.body("body"), state);
        const Array& condition = tensorFromBody(outputs[0]);
        if (condition.size() != 1)
            fail("The body's condition must be one truth value, and has the shape {}.", shapeText(condition.shape()));
        goesOn = !op.has(1) || condition.toVector<bool>().front();
        std::move(outputs.begin(), outputs.begin() + 1 + carried, state.begin() + 1);
        for (size_t i = 0; i < scans.size(); ++i)
            scans[i].push_back(tensorFromBody(outputs[1 + carried + i]));
    }
    for (int i = 0; i < op.resultCount(); ++i)
        op.setResult(i, i < carried ? state[2 + i] : stackIterations(op, scans[i - carried], 1 + i, 0));
}

// At opset 8 the operands start with the sequence lengths, and every tensor has a batch axis in front.
struct ScanLayout {
    int first;
    int scanned;
    int carried;
    Shape inputAxes;
    Shape inputDirections;
    Shape outputAxes;
    Shape outputDirections;

    explicit ScanLayout(const OpView& op)
        : first(op.version() < 9 ? 1 : 0), scanned(static_cast<int>(op.integerAtLeast("num_scan_inputs", 1))),
          carried(op.operandCount() - first - scanned) {
        if (carried < 0 || op.resultCount() < carried)
            fail("num_scan_inputs is {}, which does not go with {} and {}.", scanned,
                 counted(op.operandCount() - first, "operand"), counted(op.resultCount(), "result"));
        const auto list = [&](std::string_view name, size_t count) {
            Shape values = op.integers(name, Shape(count, 0));
            if (values.size() != count)
                fail("{} needs {}, and has {}.", name, counted(count, "number"), values.size());
            return values;
        };
        inputAxes = list("scan_input_axes", scanned);
        inputDirections = list(first == 1 ? "directions" : "scan_input_directions", scanned);
        outputAxes = list("scan_output_axes", op.resultCount() - carried);
        outputDirections = list("scan_output_directions", op.resultCount() - carried);
    }
};

void inferScan(ShapeContext& op) {
    const ScanLayout layout(op);
    requireSignature(op, "body", layout.carried + layout.scanned, op.resultCount());
    std::vector<Facts> inputs;
    Dim batch;
    Dim steps;
    const auto takeAxis = [&](int operand, Dims& dims, int64_t axis, Dim& shared) {
        axis = normalAxis(axis, std::ssize(dims));
        const auto size = op.unify(shared, dims[axis]);
        if (!size)
            fail("{} has {} steps, but the operands before it have {}.", op.describe(operand), dims[axis].text(),
                 shared.text());
        shared = *size;
        dims.erase(dims.begin() + axis);
    };
    for (int i = 0; i < layout.carried + layout.scanned; ++i) {
        ValueType& type = inputs.emplace_back(op.type(layout.first + i)).type;
        if (type.dims && layout.first == 1)
            takeAxis(layout.first + i, *type.dims, 0, batch);
        if (type.dims && i >= layout.carried)
            takeAxis(layout.first + i, *type.dims, layout.inputAxes[i - layout.carried], steps);
    }
    const std::vector<Facts> outputs =
        inferIterations(op, inputs, 0, 0, layout.carried, layout.first == 1 ? steps * batch : steps);
    for (int i = 0; i < op.resultCount(); ++i) {
        const Facts result =
            i < layout.carried ? inputs[i] : stackedFacts(outputs[i], steps, layout.outputAxes[i - layout.carried]);
        op.result(i) = layout.first == 1 ? stackedFacts(result, batch, 0) : result;
    }
}

Array itemAt(const Array& array, int64_t axis, int64_t index) {
    return cut(array, axis, index, 1).reshaped(withoutAxis(array.shape(), axis));
}

std::vector<Array> scan(KernelContext& op, const ScanLayout& layout, const std::vector<Array>& operands) {
    std::vector<Value> state(operands.begin(), operands.end());
    std::vector<std::vector<Array>> scans(op.resultCount() - layout.carried);
    const auto axisOf = [&](int i) { return normalAxis(layout.inputAxes[i], operands[layout.carried + i].rank()); };
    const int64_t steps = operands[layout.carried].shape()[axisOf(0)];
    for (int64_t step = 0; step < steps; ++step) {
        for (int i = 0; i < layout.scanned; ++i)
            state[layout.carried + i] = itemAt(operands[layout.carried + i], axisOf(i),
                                               layout.inputDirections[i] != 0 ? steps - 1 - step : step);
        const std::vector<Value> outputs = op.environment().runBody(op.body("body"), state);
        std::copy_n(outputs.begin(), layout.carried, state.begin());
        for (size_t i = 0; i < scans.size(); ++i)
            scans[i].push_back(tensorFromBody(outputs[layout.carried + i]));
    }
    std::vector<Array> results;
    for (int i = 0; i < layout.carried; ++i)
        results.push_back(tensorFromBody(state[i]));
    for (size_t i = 0; i < scans.size(); ++i) {
        if (layout.outputDirections[i] != 0)
            std::ranges::reverse(scans[i]);
        results.push_back(stackIterations(op, scans[i], layout.carried + i, layout.outputAxes[i]));
    }
    return results;
}

// Opset 8: each item of the batch is scanned for its own length, and shorter results are padded with zeros.
std::vector<Array> scanBatch(KernelContext& op, const ScanLayout& layout, const std::vector<Array>& operands) {
    const int64_t batch = operands.front().shape()[0];
    const int64_t steps = operands.back().shape()[1];
    if (batch == 0 || (op.has(0) && op.operand(0).size() != batch))
        fail("It needs a batch that is not empty, and one sequence length for each item.");
    std::vector<std::vector<Array>> items(op.resultCount());
    for (int64_t item = 0; item < batch; ++item) {
        const int64_t length = op.has(0) ? checkedIndex(op.in<int64_t>(0)[item], steps + 1) : steps;
        std::vector<Array> own;
        for (int i = 0; i < std::ssize(operands); ++i)
            own.push_back(i < layout.carried ? itemAt(operands[i], 0, item)
                                             : cut(itemAt(operands[i], 0, item), 0, 0, length));
        const std::vector<Array> results = scan(op, layout, own);
        const Shape padded = concat(countingUpTo(length), Shape(steps - length, -1));
        for (int i = 0; i < op.resultCount(); ++i)
            items[i].push_back(i < layout.carried ? results[i]
                                                  : take(results[i], 0, padded, Array::zeros(results[i].type(), {})));
    }
    std::vector<Array> results;
    for (const std::vector<Array>& parts : items)
        results.push_back(stacked(parts, 0));
    return results;
}

void evaluateScan(KernelContext& op) {
    const ScanLayout layout(op);
    std::vector<Array> operands;
    for (int i = layout.first; i < op.operandCount(); ++i)
        operands.push_back(op.operand(i));
    const std::vector<Array> results = (layout.first == 1 ? scanBatch : scan)(op, layout, operands);
    for (int i = 0; i < op.resultCount(); ++i)
        op.setResult(i, results[i]);
}

void changeScan(VersionChange& op) {
    if (op.risesTo(9) || op.fallsBelow(9))
        op.refuse("the same Scan: only opset 8 gives it a batch axis");
}

bool isSequence(const ValueType& type) {
    return type.kind == ValueType::Kind::Sequence;
}

void inferSequenceMap(ShapeContext& op) {
    requireSignature(op, "body", op.operandCount(), op.resultCount());
    std::vector<Facts> inputs;
    for (int i = 0; i < op.operandCount(); ++i)
        inputs.push_back(isSequence(op.type(i)) ? Facts{{op.element(i), op.type(i).dims}} : op.facts(i));
    const std::vector<Facts> outputs =
        inferBody(op, "body", inputs, true, op.facts(0).items ? Dim(std::ssize(*op.facts(0).items)) : Dim{});
    for (int i = 0; i < op.resultCount(); ++i)
        op.result(i) = {{outputs[i].type.element, outputs[i].type.dims, ValueType::Kind::Sequence}};
}

void evaluateSequenceMap(KernelContext& op) {
    const size_t length = op.value(0).items().size();
    std::vector<std::vector<Value>> results(op.resultCount());
    for (size_t position = 0; position < length; ++position) {
        std::vector<Value> inputs;
        for (int i = 0; i < op.operandCount(); ++i) {
            const Value& operand = op.value(i);
            if (operand.kind() == Value::Kind::Sequence && operand.items().size() != length)
                fail("The sequences must be equally long, and have {} and {} items.", length, operand.items().size());
            inputs.push_back(operand.kind() == Value::Kind::Sequence ? operand.items()[position] : operand);
        }
        const std::vector<Value> outputs = op.environment().runBody(op.body("body"), std::move(inputs));
        for (int i = 0; i < op.resultCount(); ++i)
            results[i].emplace_back(tensorFromBody(outputs[i]));
    }
    for (int i = 0; i < op.resultCount(); ++i)
        op.setResult(
            i, Value::sequence(length > 0 ? results[i][0].element() : bodyGraph(op, "body").outputs[i].type.element,
                               results[i]));
}

} // namespace

std::vector<OpDef> controlFlowOps() {
    constexpr OpFamily kFamily = OpFamily::ControlFlow;
    return {
        {.name = "If",
         .family = kFamily,
         .summary = "Runs one of two bodies, by a condition.",
         .infer = inferIf,
         .evaluate = evaluateIf,
         .traits = {Branches}},
        {.name = "Loop",
         .family = kFamily,
         .summary = "Runs a body a number of times, or while a condition holds.",
         .infer = inferLoop,
         .evaluate = evaluateLoop},
        {.name = "Scan",
         .family = kFamily,
         .summary = "Runs a body over each step of its inputs, carrying a state.",
         .infer = inferScan,
         .evaluate = evaluateScan,
         .changeVersion = changeScan},
        {.name = "SequenceMap",
         .family = kFamily,
         .summary = "Runs a body on each item of a sequence.",
         .infer = inferSequenceMap,
         .evaluate = evaluateSequenceMap},
    };
}

} // namespace tensorloom::ops
