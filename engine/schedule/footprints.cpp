#include "engine/schedule/footprints.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_set>

namespace tensorloom {
namespace {

using TensorState = Footprints::OfTensor::State;

// Leaves room for the sums that searches and packing form.
constexpr int64_t kMostBytes = int64_t{1} << 60;

bool isSteeredOp(const Model& model, const Op& op) {
    const OpAnnotations& marks = annotationsOf(op);
    return marks.priority || marks.phase || marks.stage || marks.isPinned ||
           std::ranges::any_of(op.results,
                               [&](TensorId result) { return result && annotationsOf(model[result]).isLoss; });
}

// A cache line, unless the tensors are so small that the padding would outweigh them.
int64_t alignmentFor(int64_t peakBytes, int64_t widestElement) {
    constexpr int64_t kCacheLine = 64;
    constexpr int64_t kSmallPeak = 1 << 16;
    return peakBytes < kSmallPeak ? widestElement : kCacheLine;
}

void addUpLiveBytes(Plan& plan) {
    plan.liveBytes.assign(plan.order.size() + 1, 0);
    for (const Buffer& buffer : plan.buffers) {
        plan.liveBytes[buffer.first] += buffer.bytes;
        plan.liveBytes[buffer.last + 1] -= buffer.bytes;
    }
    plan.liveBytes.pop_back();
    for (int64_t held = 0; const int step : std::views::iota(0, static_cast<int>(plan.order.size()))) {
        held += plan.liveBytes[step];
        plan.liveBytes[step] = held + plan.innerBytes[step];
        if (plan.liveBytes[step] > plan.peakBytes) {
            plan.peakBytes = plan.liveBytes[step];
            plan.peakStep = step;
        }
    }
}

} // namespace

Footprints::Footprints(const Model& model, const Shapes& shapes, std::span<const OpId> ops, const PlanOptions& options)
    : m_sharesBuffers(options.sharesBuffers) {
    m_ops.resize(model.ops.capacity());
    m_tensors.resize(model.tensors.capacity());
    for (const TensorId tensor : options.given)
        m_tensors.change(tensor.index).state = TensorState::Given;
    for (const OpId op : ops)
        if (op)
            describe(model, shapes, op);
}

void Footprints::follow(const Model& model, const Shapes& shapes, const ChangeSet& changes,
                        std::span<const OpId> reached) {
    m_ops.resize(std::max(m_ops.size(), model.ops.capacity()));
    m_tensors.resize(std::max(m_tensors.size(), model.tensors.capacity()));
    Worklist pending(model);
    for (const OpId op : reached) {
        replace(op, {});
        pending.add(op);
    }
    for (const TensorId id : changes.tensors) {
        const Tensor* tensor = model.tensors.find(id);
        if (tensor && tensor->producer.op && tensor->graph == model.mainGraph)
            pending.add(tensor->producer.op);
        else if (std::exchange(m_tensors.change(id.index), {}) != OfTensor{} && tensor)
            pending.addReadersOf(id);
    }
    while (const OpId op = pending.take()) {
        const auto footprintsOfResults = [&] {
            return model[op].results | std::views::transform([&](TensorId result) { return (*this)[result]; }) |
                   std::ranges::to<std::vector>();
        };
        const std::vector<OfTensor> former = footprintsOfResults();
        describe(model, shapes, op);
        if (footprintsOfResults() != former)
            for (const TensorId result : (*this)[op].results())
                pending.addReadersOf(result);
    }
}

void Footprints::describe(const Model& model, const Shapes& shapes, OpId id) {
    const Op& op = model[id];
    const OpTraits traits = m_sharesBuffers ? traitsOf(op) : OpTraits{};
    OfOp made{.isSteered = isSteeredOp(model, op)};
    const auto addBytes = [&](int64_t bytes, bool isInner) {
        if (bytes > kMostBytes - m_totalBytes - made.stepBytes)
            throw Error(problemAt(model, id,
                                  text("With its results the tensors come to more than {}, which is too much to plan.",
                                       bytesText(kMostBytes))));
        made.stepBytes += bytes;
        made.innerBytes += isInner ? bytes : 0;
    };

    made.ports.reserve(op.results.size() + op.operands.size());
    for (const auto [index, tensor] : std::views::enumerate(op.results)) {
        if (!tensor)
            continue;
        if ((*this)[tensor].state == TensorState::Given) { // the op runs for its other results, and this one is dropped
            addBytes(shapes.type(tensor).bytes().number().value_or(0), true);
            continue;
        }
        OfTensor result = describeResult(op, shapes.type(tensor), index == 0 && traits.has(Trait::View));
        if (result.state == TensorState::Planned && !result.viewOf && !(m_sharesBuffers && isConstantOp(op))) {
            result.storage = tensor;
            addBytes(result.bytes, false);
        }
        m_tensors.change(tensor.index) = result;
        made.ports.push_back(tensor);
    }
    made.resultCount = static_cast<int>(made.ports.size());
    std::ranges::copy_if(op.operands, std::back_inserter(made.ports), [](TensorId operand) { return bool(operand); });
    if (!op.attributes.empty())
        made.ports.append_range(capturedBy(model, id));

    if (traits.has(Trait::InPlace) && (*this)[op.result(0)].storage)
        made.overwrites = findOverwrites(op, shapes);
    if (const auto inner = shapes.innerMemory.find(id); inner != shapes.innerMemory.end()) {
        addBytes(inner->second.peakBytes, true);
        made.unknownInside = inner->second.unknownSizes;
    }
    replace(id, std::move(made));
}

Footprints::OfTensor Footprints::describeResult(const Op& op, const ValueType& type, bool mayBeView) const {
    const OfTensor& operand = (*this)[op.operand(0)];
    std::optional<int64_t> bytes = type.bytes().number();
    if (mayBeView && !bytes && operand.state == TensorState::Planned)
        bytes = operand.bytes;
    // Sizes that differ are a fault of the model, which a run will report.
    const bool isView = mayBeView && op.operand(0) && operand.state != TensorState::OfUnknownSize &&
                        (operand.state != TensorState::Planned || bytes == operand.bytes);
    if (!bytes || *bytes < 0)
        return {.state = TensorState::OfUnknownSize};
    return {*bytes, isView ? operand.storage : TensorId{}, isView ? op.operand(0) : TensorId{},
            static_cast<uint8_t>(bytesOf(type.element)), TensorState::Planned};
}

// Kernels read their third and later operands after they have begun to write.
std::array<TensorId, 2> Footprints::findOverwrites(const Op& op, const Shapes& shapes) const {
    const auto readLate = std::span(op.operands).subspan(std::min<size_t>(2, op.operands.size()));
    std::array<TensorId, 2> operands;
    for (int index = 0; index < 2; ++index) {
        const TensorId storage = (*this)[op.operand(index)].storage;
        if (storage && shapes.type(op.operand(index)) == shapes.type(op.result(0)) &&
            (*this)[storage].bytes == (*this)[op.result(0)].bytes &&
            std::ranges::none_of(readLate, [&](TensorId other) { return (*this)[other].storage == storage; }))
            operands[index] = op.operand(index);
    }
    return operands;
}

void Footprints::replace(OpId id, OfOp next) {
    OfOp& entry = m_ops.change(id.index);
    m_totalBytes += next.stepBytes - entry.stepBytes;
    m_steeredOps += int{next.isSteered} - int{entry.isSteered};
    entry = std::move(next);
}

Plan Footprints::planFor(std::vector<OpId> order, std::span<const TensorId> wanted) const {
    Plan plan{.sharesBuffers = m_sharesBuffers, .order = std::move(order)};
    const int steps = static_cast<int>(plan.order.size());
    // By tensor: the last step that reads it, and the last that uses its storage. Past the end for what is wanted.
    std::vector<std::pair<int, int>> lastUses(m_tensors.size());
    const auto use = [&](TensorId tensor, int step) {
        lastUses[tensor.index].first = step;
        if (const TensorId storage = m_tensors[tensor.index].storage)
            lastUses[storage.index].second = step;
    };
    size_t results = 0;
    for (int step = 0; step < steps; ++step) {
        const OfOp& op = (*this)[plan.order[step]];
        results += op.resultCount;
        for (const TensorId tensor : op.ports)
            use(tensor, step);
    }
    for (const TensorId tensor : wanted)
        use(tensor, steps);

    plan.lifetimes.reserve(results);
    plan.buffers.reserve(results);
    plan.innerBytes.reserve(steps);
    std::vector<int> bufferOf(m_tensors.size()); // by storage
    std::unordered_set<TensorId> unknownInside;
    int64_t widestElement = 1;
    for (int step = 0; step < steps; ++step) {
        const OfOp& op = (*this)[plan.order[step]];
        const auto* overwritten = std::ranges::find_if(op.overwrites, [&](TensorId operand) {
            return operand && lastUses[m_tensors[operand.index].storage.index].second == step;
        });
        for (const TensorId tensor : op.results()) {
            const OfTensor& result = m_tensors[tensor.index];
            if (result.state != TensorState::Planned) {
                plan.unknownSizes.push_back(tensor);
                continue;
            }
            const auto [lastRead, lastUse] = lastUses[tensor.index];
            Lifetime life{tensor, step, std::min(lastRead, steps - 1), result.bytes};
            life.sharesWith = result.viewOf;
            if (result.storage == tensor) {
                if (overwritten != op.overwrites.end()) {
                    life.sharesWith = *std::exchange(overwritten, op.overwrites.end());
                    bufferOf[tensor.index] = bufferOf[m_tensors[life.sharesWith.index].storage.index];
                } else {
                    bufferOf[tensor.index] = static_cast<int>(plan.buffers.size());
                    plan.buffers.push_back({step, step, result.bytes, 0, tensor});
                }
                plan.buffers[bufferOf[tensor.index]].last = std::min(lastUse, steps - 1);
                widestElement = std::max<int64_t>(widestElement, result.elementBytes);
            }
            life.buffer = result.storage ? bufferOf[result.storage.index] : -1;
            plan.lifetimes.push_back(life);
        }
        std::ranges::copy_if(op.unknownInside, std::back_inserter(plan.unknownSizes),
                             [&](TensorId tensor) { return unknownInside.insert(tensor).second; });
        plan.innerBytes.push_back(op.innerBytes);
    }
    addUpLiveBytes(plan);
    plan.alignment = alignmentFor(plan.peakBytes, widestElement);
    return plan;
}

std::vector<TensorId> wantedBy(const Model& model, const PlanOptions& options) {
    if (!options.wanted.empty())
        return options.wanted;
    return {std::from_range, model.main().outputs | std::views::transform(&Declaration::tensor)};
}

} // namespace tensorloom
