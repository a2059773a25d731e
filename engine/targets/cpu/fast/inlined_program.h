#pragma once

#include "engine/graph/origins.h"
#include "engine/runtime/session.h"

namespace tensorloom::cpu {

// A program that is run as writtenOut() gives it, so that the ops inside are fused like any.
// In a profile, such an op goes by the one that it came from.
class InlinedProgram {
public:
    // Null where there is nothing to write out, or that fails.
    static std::unique_ptr<InlinedProgram> of(const Program& program, const Backend& backend);

    InlinedProgram(const Program& program, const Snapshot& inlined, const Backend& backend)
        : m_program(program), m_session(inlined, backend), m_origins(*program.model, *inlined) {
        m_session.leaveOpen(program.openTypes);
    }
    Result<Values> run(const Values& given, const RunControl& control);

private:
    const Program& m_program;
    Session m_session;
    bool m_isChecked = false;
    Origins m_origins;
};

} // namespace tensorloom::cpu
