#pragma once

// The command line, for its own program and for the Python package.

#include "engine/graph/model.h"

#include <stop_token>

namespace tensorloom::cli {

// Returns the exit status.
int runCommandLine(std::vector<std::string> arguments);

struct Answer {
    std::string json;
    std::vector<std::string> messages;
};

// What a command says of a model that is in memory. `arguments` leave out the model and --json. Throws Error.
Answer ask(const Snapshot& model, std::vector<std::string> arguments, const std::stop_token& stop);

} // namespace tensorloom::cli
