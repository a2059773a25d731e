#pragma once

#include "engine/runtime/session.h"

namespace tensorloom::cpu {

// A program in which values decide sizes, as a voice's durations do. It is run up to there, and the rest is then
// planned for the sizes that came out, so that it is fused too.
class SplitProgram {
public:
    // Null unless products or convolutions come after such a place.
    static std::unique_ptr<SplitProgram> of(const Program& program, const Backend& backend);

    SplitProgram(const Program& program, std::vector<TensorId> between, const Backend& backend);
    Result<Values> run(const Values& given, const RunControl& control);

private:
    const Program& m_program;
    std::vector<TensorId> m_between;
    Session m_first;
    Session m_rest;
};

} // namespace tensorloom::cpu
