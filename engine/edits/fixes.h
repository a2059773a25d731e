#pragma once

#include "engine/shapes/inference.h"

#include <functional>
#include <optional>

namespace tensorloom {

// An edit that mends one problem.
struct Fix {
    std::string label; // "Insert Flatten"
    std::function<Result<Snapshot>(const Snapshot&)> apply;
};

std::optional<Fix> fixFor(const Model& model, const Shapes& shapes, const Diagnostic& problem);

// Applies every fix with that label, then those of the problems that this uncovers, until none is left.
Result<Snapshot> fixAll(const Snapshot& model, const std::string& label, const std::stop_token& stop = {});

} // namespace tensorloom
