#pragma once

#include "engine/targets/pytorch/program.h"

namespace tensorloom::pytorch {

// A block's `def forward`, indented for its class. `memberNames` has each member that it calls.
std::string forwardMethodOf(const Program& program, const Block& block,
                            const std::map<size_t, std::string>& memberNames);

// With a line break after it, and more between its parentheses where it is too long.
std::string pythonLine(int indent, const std::string& code);

} // namespace tensorloom::pytorch
