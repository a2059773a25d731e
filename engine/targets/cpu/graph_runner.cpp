#include "engine/targets/cpu/graph_runner.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/kernel_context.h"
#include "engine/ops/shape_context.h"
#include "engine/runtime/observer.h"
#include "engine/tensor/memory_meter.h"

#include <unordered_set>

namespace tensorloom::cpu {
namespace {

// SplitMix64's finaliser, so that neighbouring ops and iterations get unrelated seeds.
uint64_t mixed(uint64_t seed, uint64_t number) {
    uint64_t bits = seed + (number + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

std::vector<TensorId> outputsOf(const Graph& graph) {
    std::vector<TensorId> outputs;
    for (const Declaration& output : graph.outputs)
        outputs.push_back(output.tensor);
    return outputs;
}

// ONNX's bodies may add axes of size 1 by broadcasting, which the op's own rule does not have.
std::vector<Value> inStatedShapes(std::vector<Value> results, std::span<const Facts> stated) {
    for (size_t index = 0; index < std::min(results.size(), stated.size()); ++index) {
        const auto shape = stated[index].type.shape();
        if (!shape || results[index].kind() != Value::Kind::Tensor)
            continue;
        const Array array = results[index].array();
        if (array.size() != elementCount(*shape))
            fail("ONNX's definition of it gives the shape {} for these operands, where {} is due.",
                 shapeText(array.shape()), shapeText(*shape));
        results[index] = array.reshaped(*shape);
    }
    return results;
}

void stopIfAsked(const RunControl& control) {
    if (control.stop.stop_requested())
        fail("The run was cancelled.");
}

} // namespace

// A function, a body or an op's definition, as one op runs it.
struct GraphRunner::Inner {
    Inner(const Model& model, GraphId id, Slots* shared, OpResolver resolver, const PlannedMemory* memory = nullptr)
        : id(id), graph(model[id]), ownSlots(shared ? nullptr : std::make_unique<Slots>(model)),
          slots(shared ? *shared : *ownSlots), outputs(outputsOf(graph)),
          runner(model, slots, std::move(resolver), memory ? *memory->orderOf(id) : sortedOps(model, id), outputs,
                 memory) {}

    std::vector<Value> run(std::vector<Value> inputs, const std::vector<bool>& areConstant, const RunControl& control,
                           uint64_t seed) {
        stopIfAsked(control);
        inputs.resize(graph.inputs.size());
        if (control.observer)
            control.observer->entered(id, inputs);
        for (size_t index = 0; index < inputs.size(); ++index) {
            slots.values[graph.inputs[index].tensor.index] = std::move(inputs[index]);
            slots.isConstant[graph.inputs[index].tensor.index] = index < areConstant.size() && areConstant[index];
        }
        runner.run(control, seed);
        if (control.observer)
            control.observer->left();
        std::vector<Value> results;
        // A definition lists the optional results that it does not make, too.
        for (const TensorId output : outputs)
            results.push_back(definition && !isDefined((*definition)[output]) ? Value{} : runner.valueOf(output));
        for (const TensorId output : outputs)
            if (&runner.m_model[runner.m_model[output].graph] == &graph)
                slots.values[output.index] = {};
        for (const Declaration& input : graph.inputs)
            slots.values[input.tensor.index] = {};
        return results;
    }

    Snapshot definition; // keeps `graph` alive where it is not the model's
    GraphId id;
    const Graph& graph;
    std::unique_ptr<Slots> ownSlots;
    Slots& slots;
    std::vector<TensorId> outputs;
    GraphRunner runner;
};

struct GraphRunner::Step {
    ResolvedOp op;
    std::vector<TensorId> released;
    std::vector<bool> areConstant; // by operand
    std::any cache;
    int measuredAt = 0; // the plan's step; for an op with bodies, the last of them that ran
    std::map<GraphId, std::unique_ptr<Inner>> inners; // a definition has no id
};

class GraphRunner::Environment final : public KernelEnvironment {
public:
    Environment(GraphRunner& runner, Step& step, const RunControl& control, uint64_t seed)
        : m_runner(runner), m_step(step), m_control(control), m_seed(seed) {
        cache.swap(step.cache);
    }
    Environment(const Environment&) = delete;
    Environment& operator=(const Environment&) = delete;
    ~Environment() override { cache.swap(m_step.cache); }

    Array allocate(int result, ElementType type, Shape shape) override {
        if (!m_runner.m_memory)
            return {type, std::move(shape)};
        return m_runner.m_memory->allocate(m_step.op.op->result(result), type, std::move(shape));
    }
    bool isConstant(int operand) const override { return m_step.areConstant[operand]; }
    uint64_t nextSeed() override { return mixed(m_seed, m_draws++); }
    std::vector<Value> runBody(GraphId body, std::vector<Value> inputs) override {
        if (auto results = m_runner.m_bodyRunner ? m_runner.m_bodyRunner(body, inputs, m_control) : std::nullopt)
            return std::move(*results);
        Inner& inner = m_runner.innerFor(m_step, body);
        m_runner.measure(m_step, m_control);
        std::vector<Value> results = inner.run(std::move(inputs), {}, m_control, nextSeed());
        if (!inner.runner.m_memory)
            return results;
        m_step.measuredAt = inner.runner.m_steps.back().measuredAt;
        if (!m_step.op.op->is(Trait::Branches)) // the next iteration uses the same places
            for (Value& result : results)
                result = m_runner.m_memory->detached(std::move(result));
        return results;
    }

private:
    GraphRunner& m_runner;
    Step& m_step;
    const RunControl& m_control;
    uint64_t m_seed;
    uint64_t m_draws = 0;
};

GraphRunner::GraphRunner(const Model& model, Slots& slots, OpResolver resolver, std::span<const OpId> order,
                         std::span<const TensorId> kept, const PlannedMemory* memory)
    : m_model(model), m_slots(slots), m_resolver(std::move(resolver)), m_memory(memory), m_steps(order.size()) {
    std::unordered_set<TensorId> readLater(kept.begin(), kept.end());
    for (size_t index = order.size(); index-- > 0;) {
        const Op& op = model[order[index]];
        m_steps[index].op = m_resolver.resolve(order[index]);
        std::vector<TensorId> touched = readsOf(model, order[index]);
        touched.insert(touched.end(), op.results.begin(), op.results.end());
        for (const TensorId tensor : touched)
            if (tensor && model[tensor].producer.op && model[tensor].graph == op.graph &&
                readLater.insert(tensor).second)
                m_steps[index].released.push_back(tensor);
    }
}

GraphRunner::~GraphRunner() = default;

void GraphRunner::releaseEarly(std::span<const TensorId> captured) {
    const auto stepOf = [&](const Step& step) { return m_memory->stepOf(step.op.id); };
    for (const TensorId tensor : captured)
        if (const auto after = std::ranges::upper_bound(m_steps, m_memory->lastStepOf(tensor), {}, stepOf);
            after != m_steps.end())
            (after == m_steps.begin() ? after : after - 1)->released.push_back(tensor);
}

void GraphRunner::measure(const Step& step, const RunControl& control) const {
    if (m_memory && control.onMemory)
        control.onMemory(step.measuredAt, MemoryMeter::current()->takePeak());
}

const Value& GraphRunner::valueOf(TensorId tensor) {
    Value& value = m_slots.values[tensor.index];
    const Tensor& record = m_model[tensor];
    if (value.kind() == Value::Kind::None && record.data) {
        const Result<Array>& loaded = record.data->load();
        if (!loaded)
            fail("The weights '{}' cannot be read. {}", record.name, loaded.error().text());
        value = *loaded;
        m_slots.isConstant[tensor.index] = true;
    }
    if (value.kind() == Value::Kind::None && !isDefined(record))
        fail("It reads '{}', which nothing defines.", record.name);
    return value;
}

void GraphRunner::run(const RunControl& control, uint64_t seed) {
    for (size_t index = 0; index < m_steps.size(); ++index) {
        Step& step = m_steps[index];
        step.measuredAt = m_memory ? m_memory->stepOf(step.op.id) : 0;
        if (m_memory && control.onStep && step.op.op->graph == m_model.mainGraph)
            control.onStep(static_cast<int>(index), static_cast<int>(m_steps.size()));
        stopIfAsked(control);
        const Result<void> done = attempt([&] { runStep(step, control, mixed(seed, step.op.id.index)); });
        stopIfAsked(control);
        if (!done) {
            // The ops of a definition are not the user's, so they are not named.
            const bool namesInnerOp = done.error().op && !step.inners.contains({});
            throw Error(problemAt(m_model, step.op.id,
                                  namesInnerOp ? "Inside it, " + done.error().text() : done.error().message));
        }
        measure(step, control);
    }
}

void GraphRunner::runStep(Step& step, const RunControl& control, uint64_t seed) {
    const Op& op = *step.op.op;
    std::vector<Value> operands;
    step.areConstant.clear();
    for (const TensorId operand : op.operands) {
        operands.push_back(operand ? valueOf(operand) : Value{});
        step.areConstant.push_back(!operand || m_slots.isConstant[operand.index]);
    }
    auto supplied = control.observer ? control.observer->starting(step.op, operands, seed) : std::nullopt;
    std::vector<Value> results = supplied ? std::move(*supplied) : evaluate(step, std::move(operands), control, seed);
    results.resize(op.results.size());
    if (control.observer)
        control.observer->finished(step.op, results);

    const bool isConstant = step.inners.empty() && !m_bodyRunner && !step.op.def->traits.has(Trait::Random) &&
                            std::ranges::all_of(step.areConstant, std::identity{});
    for (size_t index = 0; index < results.size(); ++index) {
        const TensorId tensor = op.results[index];
        if (!tensor || std::ranges::contains(m_given, tensor))
            continue;
        m_slots.values[tensor.index] =
            m_memory ? m_memory->settled(tensor, std::move(results[index])) : std::move(results[index]);
        m_slots.isConstant[tensor.index] = isConstant;
    }
    for (const TensorId tensor : step.released)
        m_slots.values[tensor.index] = {};
}

std::vector<Value> GraphRunner::evaluate(Step& step, std::vector<Value> operands, const RunControl& control,
                                         uint64_t seed) {
    const ResolvedOp& op = step.op;
    op.requireKnown();
    if (op.function)
        return innerFor(step, op.function->graph).run(std::move(operands), step.areConstant, control, seed);

    std::vector<Facts> facts(operands.size());
    std::vector<const Facts*> wired(operands.size());
    for (size_t index = 0; index < operands.size(); ++index) {
        if (op.op->operands[index]) {
            facts[index] = Facts::of(operands[index]);
            wired[index] = &facts[index];
        }
    }
    ShapeEnvironment sizesAreNumbers;
    ShapeContext rule(op, wired, sizesAreNumbers);
    rule.infer();
    if (!op.def->evaluate) {
        Inner& definition = definitionFor(step, operands);
        RunControl unobserved = control; // a definition's ops are not the user's
        unobserved.observer = nullptr;
        return inStatedShapes(definition.run(std::move(operands), step.areConstant, unobserved, seed), rule.results());
    }
    Environment environment(*this, step, control, seed);
    return KernelContext(op, operands, rule.results(), environment).evaluate();
}

GraphRunner::Inner& GraphRunner::innerFor(Step& step, GraphId graph) {
    std::unique_ptr<Inner>& inner = step.inners[graph];
    if (inner)
        return *inner;
    const PlannedMemory* memory = m_memory && m_memory->orderOf(graph) ? m_memory : nullptr;
    inner =
        std::make_unique<Inner>(m_model, graph, &m_slots, step.op.function ? OpResolver(step.op) : m_resolver, memory);
    if (memory)
        inner->runner.releaseEarly(capturedBy(m_model, step.op.id));
    return *inner;
}

GraphRunner::Inner& GraphRunner::definitionFor(Step& step, std::span<const Value> operands) {
    std::vector<ValueType> types;
    for (const Value& operand : operands)
        types.push_back(ValueType::of(operand));
    const Snapshot body = bodyOf(step.op, types);
    std::unique_ptr<Inner>& inner = step.inners[{}];
    if (!inner || inner->definition != body) {
        OpResolver resolver(*body, body->mainGraph);
        resolver.leaveOutInputs(body->mainGraph, *step.op.op);
        inner = std::make_unique<Inner>(*body, body->mainGraph, nullptr, std::move(resolver));
        inner->definition = body;
    }
    return *inner;
}

} // namespace tensorloom::cpu
