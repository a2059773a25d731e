#include "engine/targets/cpu/fast/inlined_program.h"

#include "engine/runtime/profile.h"
#include "engine/targets/cpu/fast/written_out.h"

namespace tensorloom::cpu {
namespace {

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
    const Snapshot inlined =
        attempt([&] { return writtenOut(program.model, program.shapes, program.plan.order); }).value_or(nullptr);
    return inlined ? std::make_unique<InlinedProgram>(program, inlined, backend) : nullptr;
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
