#pragma once

#include "engine/graph/model.h"

#include <map>

namespace tensorloom {

// What a model holds, in all of its graphs. Two of these preview what a rewrite would do.
struct Census {
    int64_t ops = 0;
    int64_t storedTensors = 0; // weights, and the values of Constant ops
    int64_t storedBytes = 0;
    int64_t functions = 0;
    std::map<std::string, int64_t> opsByType;

    bool operator==(const Census&) const = default;
};

Census censusOf(const Model& model);

} // namespace tensorloom
