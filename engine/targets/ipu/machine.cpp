#include "engine/targets/ipu/machine.h"

#include "engine/graph/queries.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/ipu/pieces.h"
#include "engine/targets/ipu/products.h"
#include "engine/targets/ipu/rounding.h"

namespace tensorloom::ipu {
namespace {

using enum Task::Kind;

bool holds(const Value& value, ElementType type) {
    return value.kind() == Value::Kind::Tensor && value.element() == type;
}

} // namespace

Machine::Machine(const DeviceProgram& program)
    : m_program(program), m_model(*program.model), m_resolver(m_model, m_model.mainGraph), m_slots(m_model),
      m_runners(program.tasks.size()), m_released(program.tasks.size()) {
    std::set<std::tuple<TensorId, int, bool>> readLater;
    for (size_t index = program.tasks.size(); index-- > 0;) {
        const Task& task = program.tasks[index];
        const int source = task.kind == Folded ? kHost : task.kind == Copy ? task.from : task.ipu;
        for (const TensorId tensor : task.reads) {
            const bool isResult = program[tensor].kind == Variable::Kind::Result;
            if (task.kind == Folded && isResult)
                m_measured.insert(tensor);
            const bool stays = task.kind == Folded && (!isResult || program[tensor].isWanted);
            if (!stays && readLater.emplace(tensor, source, task.isUpdate() && source != kHost).second)
                m_released[index].emplace_back(tensor, source);
        }
    }
}

Machine::~Machine() = default;

void Machine::run(size_t index, Slice& slice, const RunControl& control) {
    if (control.stop.stop_requested())
        fail("The run was cancelled.");
    const Task& task = m_program.tasks[index];
    const TensorId tensor = task.tensor;
    if (!task.isTransfer()) {
        compute(index, slice, control);
    } else if (task.kind == Copy) {
        slice.onIpus[{tensor, task.ipu}] = read(tensor, task.from, task, slice);
    } else if (task.kind == Fetch && m_program[tensor].kind == Variable::Kind::Input) {
        slice.onIpus[{tensor, task.ipu}] = valueOf(tensor, slice);
    } else if (task.kind == Store) {
        slice.host[tensor] = read(tensor, task.ipu, task, slice);
    } else if (task.kind == Accumulate) {
        Array& sum = slice.replica->gradients[tensor];
        sum = withAdded(sum, read(tensor, task.ipu, task, slice).array(), slice.gradientShare);
    }
    for (const auto& place : m_released[index]) {
        if (place.second == kHost)
            slice.host.erase(place.first);
        else
            slice.onIpus.erase(place);
    }
}

Value Machine::valueOf(TensorId tensor, const Slice& slice) const {
    for (const Values* values : {&slice.host, &std::as_const(*slice.replica).weights})
        if (const auto found = values->find(tensor); found != values->end())
            return found->second;
    const Tensor& record = m_model[tensor];
    if (!record.data && !record.isInput)
        fail("It reads '{}', which nothing defines.", record.name);
    if (!record.data)
        return {}; // an optional input
    const Result<Array>& loaded = record.data->load();
    if (!loaded)
        fail("The weights '{}' cannot be read. {}", record.name, loaded.error().text());
    return *loaded;
}

Value Machine::read(TensorId tensor, int ipu, const Task& task, const Slice& slice) const {
    if (task.kind == Folded)
        return valueOf(tensor, slice);
    const Variable& variable = m_program[tensor];
    const auto found = slice.onIpus.find({tensor, ipu});
    if (found == slice.onIpus.end() && variable.kind <= Variable::Kind::Input && isDefined(m_model[tensor]))
        fail("'{}' has not arrived on IPU {}.", m_model[tensor].name, ipu);
    Value value =
        variable.kind <= Variable::Kind::Input && found != slice.onIpus.end() ? found->second : valueOf(tensor, slice);
    if (variable.isHalf && variable.kind != Variable::Kind::Result && holds(value, ElementType::Float32))
        return roundedToHalf(value.array());
    return value;
}

void Machine::compute(size_t index, Slice& slice, const RunControl& control) {
    const Task& task = m_program.tasks[index];
    Result<std::vector<Value>> results = attempt([&] { return evaluate(index, slice, control); });
    const std::vector<TensorId>& tensors = m_model[task.op].results;
    for (const auto* used : {&task.reads, &tensors})
        for (const TensorId tensor : *used)
            if (tensor)
                m_slots.values[tensor.index] = {};
    if (!results)
        throw Error(results.error().op ? results.error() : problemAt(m_model, task.op, results.error().message));

    for (auto&& [result, value] : std::views::zip(tensors, *results)) {
        if (!result || std::ranges::contains(m_program.given, result))
            continue;
        const bool isWide = holds(value, ElementType::Float32);
        if (isWide && m_program[result].isHalf && task.isOnDevice() && task.kind != View) {
            const uint64_t seed = slice.seed * m_model.tensors.capacity() + result.index;
            value = roundedToHalf(value.array(),
                                  m_program.settings.roundsStochastically ? std::optional(seed) : std::nullopt);
        }
        if (isWide && m_program.shapes.type(result).element == ElementType::Float16)
            value = value.array().as(ElementType::Float16);
        write(task, result, std::move(value), slice);
    }
}

// Results that are due in float16 come in float32 wherever the op allows, to be rounded as the settings say.
std::vector<Value> Machine::evaluate(size_t index, const Slice& slice, const RunControl& control) {
    const Task& task = m_program.tasks[index];
    const Op& op = m_model[task.op];
    const bool widens = task.kind == Compute && op.result(0) &&
                        m_program.shapes.type(op.result(0)).element == ElementType::Float16 &&
                        m_program.settings.roundsStochastically && bodiesOf(op).empty() && !op.type.contains("Cast");
    for (const TensorId tensor : task.reads) {
        const Value value = read(tensor, task.ipu, task, slice);
        m_slots.values[tensor.index] =
            widens && holds(value, ElementType::Float16) ? value.array().as(ElementType::Float32) : value;
        m_slots.isConstant[tensor.index] = false;
    }
    const auto valuesOf = [&](const std::vector<TensorId>& tensors) {
        std::vector<Value> values;
        for (const TensorId tensor : tensors)
            values.push_back(tensor ? m_slots.values[tensor.index] : Value{});
        return values;
    };
    if (task.product && isComputedInPieces(op) && isFloat(m_program.shapes.type(op.result(0)).element))
        return {computeInPieces(m_resolver.resolve(task.op), valuesOf(op.operands), *task.product, control.stop)};

    if (!m_runners[index]) {
        std::vector<TensorId> kept = task.reads;
        kept.append_range(op.results);
        m_runners[index] = std::make_unique<cpu::GraphRunner>(m_model, m_slots, m_resolver, std::array{task.op}, kept);
    }
    m_runners[index]->run({.stop = control.stop}, slice.seed);
    return valuesOf(op.results);
}

void Machine::write(const Task& task, TensorId result, Value value, Slice& slice) const {
    if (const TensorId weights = m_program[result].replaces) {
        slice.replica->nextWeights[result] = value;
        // Running statistics go on from slice to slice.
        if (!task.isUpdate())
            slice.replica->weights[weights] = value;
    }
    if (task.kind == Folded || m_measured.contains(result))
        slice.host[result] = value;
    if (task.kind != Folded)
        slice.onIpus[{result, task.ipu}] = std::move(value);
}

} // namespace tensorloom::ipu
