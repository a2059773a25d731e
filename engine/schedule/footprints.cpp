#include "engine/schedule/footprints.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/shapes/branches.h"

#include <algorithm>
#include <numeric>
#include <ranges>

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
    plan.liveBytes.assign(plan.steps.size() + 1, 0);
    for (const Buffer& buffer : plan.buffers) {
        plan.liveBytes[buffer.first] += buffer.bytes;
        plan.liveBytes[buffer.last + 1] -= buffer.bytes;
    }
    plan.liveBytes.pop_back();
    std::partial_sum(plan.liveBytes.begin(), plan.liveBytes.end(), plan.liveBytes.begin());
    if (const auto peak = std::ranges::max_element(plan.liveBytes); peak != plan.liveBytes.end()) {
        plan.peakBytes = *peak;
        plan.peakStep = static_cast<int>(peak - plan.liveBytes.begin());
    }
}

// Lays ops out as steps, and notes when each tensor is last needed. Step s is the moment 2s; what has to outlast it,
// and so may not be overwritten in it, is needed at 2s + 1.
class StepLister {
public:
    struct LastUse {
        int ofTensor = 0;
        int ofStorage = 0;
    };

    StepLister(const Footprints& footprints, size_t tensors, std::vector<OpId>& steps)
        : m_footprints(footprints), m_steps(steps), m_lastUses(tensors) {}

    // Recurses into bodies, whose nesting is limited.
    void add(OpId id) {
        const Footprints::OfOp& op = m_footprints[id];
        use(op.ports, 2 * static_cast<int>(m_steps.size()));
        m_steps.push_back(id);
        for (const Footprints::Body& body : op.bodies) {
            for (const OpId inner : body.order)
                add(inner);
            hold(body.outputs);
        }
        hold(std::span(op.ports).first(op.heldCount));
    }

    void hold(std::span<const TensorId> tensors) { use(tensors, 2 * static_cast<int>(m_steps.size()) - 1); }
    LastUse operator[](TensorId tensor) const { return m_lastUses[tensor.index]; }

private:
    void use(std::span<const TensorId> tensors, int moment) {
        for (const TensorId tensor : tensors) {
            m_lastUses[tensor.index].ofTensor = moment;
            if (const TensorId storage = m_footprints[tensor].storage)
                m_lastUses[storage.index].ofStorage = moment;
        }
    }

    const Footprints& m_footprints;
    std::vector<OpId>& m_steps;
    std::vector<LastUse> m_lastUses; // by tensor index
};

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
    const auto addBytes = [&](int64_t bytes) {
        if (bytes > kMostBytes - m_totalBytes - made.resultBytes)
            throw Error(problemAt(model, id,
                                  text("With its results the tensors come to more than {}, which is too much to plan.",
                                       bytesText(kMostBytes))));
        made.resultBytes += bytes;
    };

    made.ports.reserve(op.results.size() + op.operands.size());
    for (const auto [index, tensor] : std::views::enumerate(op.results)) {
        if (!tensor || (*this)[tensor].state == TensorState::Given)
            continue;
        OfTensor result = describeResult(op, shapes.type(tensor), index == 0 && traits.has(Trait::View));
        if (result.state == TensorState::Planned && !result.viewOf && !(m_sharesBuffers && isConstantOp(op))) {
            result.storage = tensor;
            addBytes(result.bytes);
        }
        m_tensors.change(tensor.index) = result;
        made.ports.push_back(tensor);
    }
    made.resultCount = static_cast<int>(made.ports.size());
    std::ranges::copy_if(op.operands, std::back_inserter(made.ports), [](TensorId operand) { return bool(operand); });
    if (!op.attributes.empty())
        describeBodies(model, shapes, id, made);

    if (traits.has(Trait::InPlace) && (*this)[op.result(0)].storage)
        made.overwrites = findOverwrites(model, op, shapes);
    replace(id, std::move(made));
}

// A branch lets go of what it reads from outside at its last reader. Any other body may run again.
void Footprints::describeBodies(const Model& model, const Shapes& shapes, OpId id, OfOp& made) {
    const GraphId taken = takenBranchOf(model[id], shapes);
    for (const GraphId graph : taken ? std::vector{taken} : bodiesOf(model[id])) {
        Body& body = made.bodies.emplace_back(sortedOps(model, graph));
        body.outputs.assign_range(model[graph].outputs | std::views::transform(&Declaration::tensor));
        for (const OpId inner : body.order)
            describe(model, shapes, inner);
    }
    if (made.bodies.empty())
        return;
    const size_t own = made.ports.size();
    made.ports.append_range(capturedBy(model, id));
    made.heldCount = static_cast<int>(model[id].is(Trait::Branches) ? own : made.ports.size());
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
std::array<TensorId, 2> Footprints::findOverwrites(const Model& model, const Op& op, const Shapes& shapes) const {
    const auto readLate = std::span(op.operands).subspan(std::min<size_t>(2, op.operands.size()));
    std::array<TensorId, 2> operands;
    for (int index = 0; index < 2; ++index) {
        const TensorId storage = (*this)[op.operand(index)].storage;
        if (storage && model[storage].graph == op.graph &&
            shapes.type(op.operand(index)) == shapes.type(op.result(0)) &&
            (*this)[storage].bytes == (*this)[op.result(0)].bytes &&
            std::ranges::none_of(readLate, [&](TensorId other) { return (*this)[other].storage == storage; }))
            operands[index] = op.operand(index);
    }
    return operands;
}

void Footprints::replace(OpId id, OfOp next) {
    OfOp& entry = m_ops.change(id.index);
    m_totalBytes += next.resultBytes - entry.resultBytes;
    m_steeredOps += int{next.isSteered} - int{entry.isSteered};
    entry = std::move(next);
}

Plan Footprints::planFor(std::vector<OpId> order, std::span<const TensorId> wanted) const {
    Plan plan{.sharesBuffers = m_sharesBuffers, .order = std::move(order)};
    plan.steps.reserve(plan.order.size());
    plan.firstSteps.reserve(plan.order.size() + 1);
    plan.firstSteps.push_back(0);
    StepLister uses(*this, m_tensors.size(), plan.steps);
    for (const OpId op : plan.order) {
        uses.add(op);
        plan.firstSteps.push_back(static_cast<int>(plan.steps.size()));
    }
    uses.hold(wanted);

    plan.lifetimes.reserve(plan.steps.size());
    plan.buffers.reserve(plan.steps.size());
    std::vector<int> bufferOf(m_tensors.size()); // by storage
    int64_t widestElement = 1;
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
        const OfOp& op = (*this)[plan.steps[step]];
        const auto* overwritten = std::ranges::find_if(op.overwrites, [&](TensorId operand) {
            return operand && uses[m_tensors[operand.index].storage].ofStorage == 2 * step;
        });
        for (const TensorId tensor : op.results()) {
            const OfTensor& result = m_tensors[tensor.index];
            if (result.state != TensorState::Planned) {
                plan.unknownSizes.push_back(tensor);
                continue;
            }
            Lifetime life{tensor, step, uses[tensor].ofTensor / 2, result.bytes};
            life.sharesWith = result.viewOf;
            if (result.storage == tensor) {
                if (overwritten != op.overwrites.end()) {
                    life.sharesWith = *std::exchange(overwritten, op.overwrites.end());
                    bufferOf[tensor.index] = bufferOf[m_tensors[life.sharesWith.index].storage.index];
                } else {
                    bufferOf[tensor.index] = static_cast<int>(plan.buffers.size());
                    plan.buffers.push_back({step, step, result.bytes, 0, tensor});
                }
                plan.buffers[bufferOf[tensor.index]].last = uses[tensor].ofStorage / 2;
                widestElement = std::max<int64_t>(widestElement, result.elementBytes);
            }
            life.buffer = result.storage ? bufferOf[result.storage.index] : -1;
            plan.lifetimes.push_back(life);
        }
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
