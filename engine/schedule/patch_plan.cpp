#include "engine/schedule/patch_plan.h"

#include "engine/graph/annotations.h"
#include "engine/schedule/arena.h"

namespace tensorloom {
namespace {

constexpr size_t kMostLooseBuffers = 64; // placing each takes a pass over all

// By step: its step in `earlier`, or -1 for an op that is new or has overtaken another.
std::vector<int> formerSteps(const Plan& earlier, const Plan& plan, uint32_t opCapacity) {
    std::vector<int> byOp(opCapacity, -1);
    for (int step = 0; step < std::ssize(earlier.order); ++step)
        if (earlier.order[step].index < opCapacity)
            byOp[earlier.order[step].index] = step;
    std::vector<int> steps(plan.order.size(), -1);
    for (int step = static_cast<int>(steps.size()), next = INT32_MAX; step-- > 0;)
        if (const int former = byOp[plan.order[step].index]; former >= 0 && former < next)
            steps[step] = next = former;
    return steps;
}

// Two buffers that begin and end at the same ops as before, which kept their order, meet only if they did before.
// Returns the others.
std::vector<Buffer*> keepOffsets(const Plan& earlier, Plan& plan, uint32_t opCapacity) {
    const std::vector<int> steps = formerSteps(earlier, plan, opCapacity);
    std::vector<Buffer*> loose;
    auto former = earlier.buffers.begin();
    for (Buffer& buffer : plan.buffers) {
        while (former != earlier.buffers.end() && former->first < steps[buffer.first])
            ++former;
        if (former != earlier.buffers.end() && former->first == steps[buffer.first] &&
            former->last == steps[buffer.last] && former->bytes == buffer.bytes) {
            buffer.offset = former++->offset;
        } else if (buffer.bytes > 0) {
            buffer.offset = Lifetime::kOutsideArena;
            loose.push_back(&buffer);
        }
    }
    return loose;
}

int64_t lowestFreeOffset(const Plan& plan, const Buffer& buffer) {
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (const Buffer& other : plan.buffers)
        if (other.first <= buffer.last && buffer.first <= other.last && other.offset >= 0)
            taken.emplace_back(other.offset, other.offset + plan.unitsOf(other) * plan.alignment);
    return scheduling::firstFit(taken, buffer.bytes);
}

} // namespace

std::optional<Plan> patchPlan(const Plan& earlier, const Model& model, const ChangeSet& changes,
                              const Footprints& footprints) {
    const ModelAnnotations& notes = annotationsOf(model);
    if (earlier.policy != Policy::Memory || notes.policy.value_or(Policy::Memory) != Policy::Memory ||
        !notes.orderRules.empty() || footprints.isSteered())
        return std::nullopt;

    std::vector<bool> isUnlisted(model.ops.capacity());
    for (const OpId op : model.main().ops)
        isUnlisted[op.index] = true;
    std::vector<OpId> ops;
    ops.reserve(model.main().ops.size());
    for (const std::vector<OpId>* list : {&earlier.order, &changes.ops})
        for (const OpId op : *list)
            if (op.index < isUnlisted.size() && isUnlisted[op.index]) {
                isUnlisted[op.index] = false;
                ops.push_back(op);
            }
    std::optional<std::vector<OpId>> order = withProducersFirst(model, ops, &changes);
    if (!order)
        return std::nullopt;

    Plan plan = footprints.planFor(std::move(*order), wantedBy(model, {}));
    const std::vector<Buffer*> loose = keepOffsets(earlier, plan, model.ops.capacity());
    if (loose.size() > kMostLooseBuffers || plan.alignment != earlier.alignment) {
        packQuickly(plan);
        return plan;
    }
    for (Buffer* buffer : loose)
        buffer->offset = lowestFreeOffset(plan, *buffer);
    plan.adoptOffsets();
    return plan;
}

} // namespace tensorloom
