#include "engine/targets/cpu/fast/inlined_program.h"

#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/families/gradient_ops.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/write_out.h"
#include "engine/runtime/profile.h"

namespace tensorloom::cpu {
namespace {

// Gradient ops have primitives of their own, and a loss would gain nothing.
bool isWorthWritingOut(const Program& program, const ResolvedOp& op) {
    if (!op.def || op.def->evaluate || op.def->traits.has(Trait::Random) || op.def->domain == ops::kGradientDomain ||
        !hasBody(op) || !op.op->result(0) || !bodiesOf(*op.op).empty())
        return false;
    const ValueType& type = program.shapes.type(op.op->result(0));
    return type.element == ElementType::Float32 && !type.shape().value_or(Shape{}).empty();
}

// A definition may add axes of size 1 by broadcasting, which the op's own rule does not have.
void requireSameShapes(const Program& drawn, const Program& inlined) {
    for (const OpId op : drawn.plan.order)
        for (const TensorId tensor : (*drawn.model)[op].results) {
            const auto stated =
                tensor && inlined.model->tensors.find(tensor) ? drawn.shapes.type(tensor).shape() : std::nullopt;
            if (stated && inlined.shapes.type(tensor).shape() != stated)
                fail("Written out, '{}' has another shape.", (*drawn.model)[tensor].name);
        }
}

} // namespace

std::unique_ptr<InlinedProgram> InlinedProgram::of(const Program& program, const Backend& backend) {
    const Model& model = *program.model;
    OpResolver resolver(model, model.mainGraph);
    std::vector<OpId> defined;
    bool hasCalls = false;
    for (const OpId id : program.plan.order) {
        const ResolvedOp op = resolver.resolve(id);
        hasCalls = hasCalls || op.function;
        if (!op.function && isWorthWritingOut(program, op))
            defined.push_back(id);
    }
    if (!hasCalls && defined.empty())
        return nullptr;
    const Result<Snapshot> inlined = attempt([&] {
        ModelEdit edit(program.model);
        for (const OpId op : defined)
            writeOut(resolver.resolve(op), program.shapes, edit);
        return orFail(inlineAll(edit.finish()));
    });
    return inlined ? std::make_unique<InlinedProgram>(program, *inlined, backend) : nullptr;
}

Result<Values> InlinedProgram::run(const Values& given, const RunControl& control) {
    return attempt([&] {
        const RunResult result = orFail(m_session.run({given, m_program.wanted}, control));
        if (!std::exchange(m_isChecked, true))
            requireSameShapes(m_program, result.program());
        Values values;
        for (const TensorId tensor : m_program.wanted)
            values[tensor] = orFail(result.value(tensor));
        if (!control.profile)
            return values;
        for (ProfileStep& step : control.profile->steps) {
            step.mainOp = m_origins[step.mainOp];
            step.ops = m_origins[step.ops];
        }
        return values;
    });
}

} // namespace tensorloom::cpu
