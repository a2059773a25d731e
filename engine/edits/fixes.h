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

} // namespace tensorloom
