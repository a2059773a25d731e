#include "engine/schedule/plan_check.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

#include <map>
#include <numeric>

namespace tensorloom {
namespace {

class PlanChecker {
public:
    PlanChecker(const Model& model, const Shapes& shapes, const Plan& plan, const PlanOptions& options)
        : m_model(model), m_shapes(shapes), m_plan(plan), m_options(options), m_steps(model.ops.capacity(), -1),
          m_tensors(model.tensors.capacity()) {}

    void check() {
        checkOrder();
        checkLevels(&OpAnnotations::phase, "phase");
        checkLevels(&OpAnnotations::stage, "stage");
        for (const TensorId tensor : m_options.given)
            m_tensors[tensor.index].isGiven = true;
        for (const TensorId tensor : m_plan.unknownSizes)
            m_tensors[tensor.index].isUnknown = true;
        for (const Lifetime& lifetime : m_plan.lifetimes)
            m_tensors[lifetime.tensor.index].lifetime = &lifetime;
        for (m_step = 0; m_step < stepCount(); ++m_step)
            play(m_plan.order[m_step]);
        for (const TensorId tensor : m_options.wanted)
            read(tensor);
        if (m_options.wanted.empty())
            for (const Declaration& output : m_model.main().outputs)
                read(output.tensor);
        checkFigures();
    }

private:
    // What one op wrote. A view shows the same content as its operand.
    struct Content {
        int first = 0;
        int last = 0;
        int64_t bytes = 0;
        int64_t offset = 0;
        TensorId overwrittenBy;
    };

    struct TensorState {
        const Lifetime* lifetime = nullptr;
        int content = -1;
        bool isGiven = false;
        bool isUnknown = false;
    };

    int stepCount() const { return static_cast<int>(m_plan.order.size()); }
    const std::string& nameOf(TensorId tensor) const { return m_model[tensor].name; }
    int contentOf(TensorId tensor) const { return tensor ? m_tensors[tensor.index].content : -1; }

    void checkOrder() {
        for (int step = 0; const OpId op : m_plan.order)
            if (!m_model.ops.find(op) || m_model[op].graph != m_model.mainGraph ||
                std::exchange(m_steps[op.index], step++) >= 0)
                fail("Step {} repeats an op, or names none of the main graph.", step + 1);
        if (m_options.wanted.empty() && m_plan.order.size() != m_model.main().ops.size())
            fail("The order leaves out ops.");
        for (const auto& [earlier, later, isTied] : annotationsOf(m_model).orderRules)
            if (m_steps[later.index] >= 0 && m_steps[later.index] < m_steps[earlier.index])
                fail("{} runs before {}, against a rule.", describe(m_model, later), describe(m_model, earlier));
    }

    void checkLevels(std::optional<int> OpAnnotations::* member, std::string_view name) const {
        std::optional<int> reached;
        for (const OpId op : m_plan.order) {
            const std::optional<int> level = annotationsOf(m_model[op]).*member;
            if (level && level < reached)
                fail("{} runs after an op of a later {}.", describe(m_model, op), name);
            reached = std::max(reached, level);
        }
    }

    void play(OpId id) {
        const Op& op = m_model[id];
        const std::vector<TensorId> captured =
            op.attributes.empty() ? std::vector<TensorId>() : capturedBy(m_model, id);
        for (const auto* tensors : {&op.operands, &captured})
            for (const TensorId tensor : *tensors)
                read(tensor);
        for (const TensorId result : op.results)
            if (result && !m_tensors[result.index].isGiven)
                write(op, result);
    }

    void read(TensorId tensor) {
        if (!tensor || m_tensors[tensor.index].isGiven || !m_model[tensor].producer.op)
            return;
        const int made = m_steps[m_model[tensor].producer.op.index];
        if (made < 0 || made >= m_step)
            fail("'{}' is needed before it is made.", nameOf(tensor));
        const int step = std::min(m_step, stepCount() - 1);
        if (const Lifetime* lifetime = m_tensors[tensor.index].lifetime; lifetime && lifetime->last < step)
            fail("'{}' is needed after its lifetime.", nameOf(tensor));
        if (contentOf(tensor) < 0)
            return;
        Content& content = m_contents[contentOf(tensor)];
        if (content.overwrittenBy)
            fail("'{}' is needed after '{}' has overwritten it.", nameOf(tensor), nameOf(content.overwrittenBy));
        content.last = step;
    }

    void write(const Op& op, TensorId result) {
        TensorState& state = m_tensors[result.index];
        if (!state.lifetime) {
            if (!state.isUnknown)
                fail("'{}' is neither planned nor listed as of unknown size.", nameOf(result));
            return;
        }
        const Lifetime& lifetime = *state.lifetime;
        if (lifetime.first != m_step ||
            m_shapes.type(result).bytes().number().value_or(lifetime.bytes) != lifetime.bytes)
            fail("'{}' has the wrong size or first step.", nameOf(result));
        const bool mayShare = lifetime.sharesWith && result == op.result(0) && m_options.sharesBuffers;
        if (mayShare && op.is(Trait::View)) {
            state.content = contentOf(op.operand(0));
            if (lifetime.offset != (state.content < 0 ? Lifetime::kOutsideArena : m_contents[state.content].offset))
                fail("The view '{}' does not lie where its operand does.", nameOf(result));
            return;
        }
        if (lifetime.offset == Lifetime::kOutsideArena && isConstantOp(op))
            return;
        if (lifetime.offset < 0 || lifetime.offset > m_plan.arenaBytes - lifetime.bytes ||
            lifetime.offset % m_plan.alignment != 0)
            fail("'{}' lies outside the arena, or is not aligned.", nameOf(result));
        state.content = static_cast<int>(m_contents.size());
        m_contents.push_back({m_step, m_step, lifetime.bytes, lifetime.offset});
        if (lifetime.bytes > 0)
            occupy(op, lifetime, mayShare && op.is(Trait::InPlace));
    }

    void occupy(const Op& op, const Lifetime& lifetime, bool mayRunInPlace) {
        auto held = m_arena.upper_bound(lifetime.offset);
        while (held != m_arena.end() && m_contents[held->second].offset < lifetime.offset + lifetime.bytes) {
            Content& content = m_contents[held->second];
            if (content.last == m_step) {
                bool isSafe = mayRunInPlace && content.offset == lifetime.offset && content.bytes == lifetime.bytes;
                for (size_t index = 2; index < op.operands.size(); ++index)
                    isSafe = isSafe && contentOf(op.operands[index]) != held->second;
                if (!isSafe)
                    fail("'{}' overlaps a tensor of its own step.", nameOf(lifetime.tensor));
                --content.last;
            }
            content.overwrittenBy = lifetime.tensor;
            held = m_arena.erase(held);
        }
        m_arena.emplace(lifetime.offset + lifetime.bytes, contentOf(lifetime.tensor));
    }

    void checkFigures() const {
        std::vector<int64_t> bytes(stepCount() + 1);
        for (const Content& content : m_contents) {
            bytes[content.first] += content.bytes;
            bytes[content.last + 1] -= content.bytes;
        }
        std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
        for (int step = 0; step < stepCount(); ++step) {
            bytes[step] += m_plan.innerBytes.at(step);
            if (bytes[step] != m_plan.liveBytes.at(step))
                fail("Step {} has {} bytes live, not {}.", step + 1, bytes[step], m_plan.liveBytes[step]);
        }
        if (std::ranges::max(bytes) != m_plan.peakBytes || bytes.at(m_plan.peakStep) != m_plan.peakBytes)
            fail("The peak is {} bytes, not {}.", std::ranges::max(bytes), m_plan.peakBytes);
        if (m_plan.lowerBoundBytes > m_plan.peakBytes)
            fail("The lower bound is above the peak.");
    }

    const Model& m_model;
    const Shapes& m_shapes;
    const Plan& m_plan;
    const PlanOptions& m_options;
    std::vector<int> m_steps; // by op
    std::vector<TensorState> m_tensors;
    std::vector<Content> m_contents;
    std::map<int64_t, int> m_arena; // the contents that are whole, by the offset at which they end
    int m_step = 0;
};

} // namespace

Result<void> checkPlan(const Model& model, const Shapes& shapes, const Plan& plan, const PlanOptions& options) {
    return attempt([&] { PlanChecker(model, shapes, plan, options).check(); });
}

} // namespace tensorloom
