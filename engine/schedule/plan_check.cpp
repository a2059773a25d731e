#include "engine/schedule/plan_check.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/shapes/branches.h"

#include <map>
#include <numeric>

namespace tensorloom {
namespace {

class PlanChecker {
public:
    PlanChecker(const Model& drawn, const Shapes& shapes, const Plan& plan, const PlanOptions& options)
        : m_drawn(drawn), m_model(plan.modelOfSteps(drawn)), m_shapes(plan.unfolded ? *plan.unfoldedShapes : shapes),
          m_plan(plan), m_options(options), m_steps(m_model.ops.capacity(), -1), m_tensors(m_model.tensors.capacity()) {
    }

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
        const size_t played = playGraph(m_model.mainGraph);
        if (m_next < stepCount())
            fail("Step {} is out of place.", m_next + 1);
        if (m_options.wanted.empty() && played != m_model.main().ops.size())
            fail("The steps leave out ops.");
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

    int stepCount() const { return static_cast<int>(m_plan.steps.size()); }
    const std::string& nameOf(TensorId tensor) const { return m_model[tensor].name; }
    int contentOf(TensorId tensor) const { return tensor ? m_tensors[tensor.index].content : -1; }

    void checkOrder() const {
        std::vector<int> places(m_drawn.ops.capacity(), -1);
        for (int place = 0; const OpId op : m_plan.order)
            if (!m_drawn.ops.find(op) || m_drawn[op].graph != m_drawn.mainGraph ||
                std::exchange(places[op.index], place++) >= 0)
                fail("Place {} of the order repeats an op, or names none of the main graph.", place + 1);
        if (m_options.wanted.empty() && m_plan.order.size() != m_drawn.main().ops.size())
            fail("The order leaves out ops.");
        for (const auto& [earlier, later, isTied] : annotationsOf(m_drawn).orderRules)
            if (places[later.index] >= 0 && places[later.index] < places[earlier.index])
                fail("{} runs before {}, against a rule.", describe(m_drawn, later), describe(m_drawn, earlier));
    }

    void checkLevels(std::optional<int> OpAnnotations::* member, std::string_view name) const {
        std::optional<int> reached;
        for (const OpId op : m_plan.order) {
            const std::optional<int> level = annotationsOf(m_drawn[op]).*member;
            if (level && level < reached)
                fail("{} runs after an op of a later {}.", describe(m_drawn, op), name);
            reached = std::max(reached, level);
        }
    }

    // Plays the next steps for as long as they are of that graph, and returns how many of its ops they were.
    size_t playGraph(GraphId graph) {
        size_t played = 0;
        for (; m_next < stepCount() && m_model.ops.find(m_plan.steps[m_next]) &&
               m_model[m_plan.steps[m_next]].graph == graph;
             ++played)
            play(m_plan.steps[m_next]);
        return played;
    }

    void play(OpId id) {
        const Op& op = m_model[id];
        if (m_steps[id.index] >= 0)
            fail("Step {} repeats an op.", m_next + 1);
        m_step = m_next++;
        const std::vector<TensorId> captured =
            op.attributes.empty() ? std::vector<TensorId>() : capturedBy(m_model, id);
        for (const auto* tensors : {&op.operands, &captured})
            for (const TensorId tensor : *tensors)
                read(tensor);
        m_steps[id.index] = m_step;
        for (const TensorId result : op.results)
            if (result && !m_tensors[result.index].isGiven)
                write(op, result);
        if (!op.attributes.empty())
            playBodies(op, captured);
    }

    void playBodies(const Op& op, std::span<const TensorId> captured) {
        const GraphId taken = takenBranchOf(op, m_shapes);
        const std::vector<GraphId> bodies = taken ? std::vector{taken} : bodiesOf(op);
        if (bodies.empty())
            return;
        for (const GraphId body : bodies) {
            if (playGraph(body) != m_model[body].ops.size())
                fail("The steps leave out ops of a body.");
            for (const Declaration& output : m_model[body].outputs)
                read(output.tensor);
        }
        for (const std::span<const TensorId> tensors :
             {std::span(op.operands), std::span(op.results), op.is(Trait::Branches) ? captured.first(0) : captured})
            for (const TensorId tensor : tensors)
                read(tensor);
    }

    void read(TensorId tensor) {
        if (!tensor || m_tensors[tensor.index].isGiven || !m_model[tensor].producer.op)
            return;
        if (m_steps[m_model[tensor].producer.op.index] < 0)
            fail("'{}' is needed before it is made.", nameOf(tensor));
        if (const Lifetime* lifetime = m_tensors[tensor.index].lifetime; lifetime && lifetime->last < m_step)
            fail("'{}' is needed after its lifetime.", nameOf(tensor));
        if (contentOf(tensor) < 0)
            return;
        Content& content = m_contents[contentOf(tensor)];
        if (content.overwrittenBy)
            fail("'{}' is needed after '{}' has overwritten it.", nameOf(tensor), nameOf(content.overwrittenBy));
        content.last = m_step;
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
        for (int step = 0; step < stepCount(); ++step)
            if (bytes[step] != m_plan.liveBytes.at(step))
                fail("Step {} has {} bytes live, not {}.", step + 1, bytes[step], m_plan.liveBytes[step]);
        if (std::ranges::max(bytes) != m_plan.peakBytes || bytes.at(m_plan.peakStep) != m_plan.peakBytes)
            fail("The peak is {} bytes, not {}.", std::ranges::max(bytes), m_plan.peakBytes);
        if (m_plan.lowerBoundBytes > m_plan.peakBytes)
            fail("The lower bound is above the peak.");
    }

    const Model& m_drawn;
    const Model& m_model; // of the steps
    const Shapes& m_shapes;
    const Plan& m_plan;
    const PlanOptions& m_options;
    std::vector<int> m_steps; // by op
    std::vector<TensorState> m_tensors;
    std::vector<Content> m_contents;
    std::map<int64_t, int> m_arena; // the contents that are whole, by the offset at which they end
    int m_step = 0;
    int m_next = 0;
};

} // namespace

Result<void> checkPlan(const Model& model, const Shapes& shapes, const Plan& plan, const PlanOptions& options) {
    return attempt([&] { PlanChecker(model, shapes, plan, options).check(); });
}

} // namespace tensorloom
