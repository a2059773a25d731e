#pragma once

// Reading a tensor as the scores of classes.

#include "engine/edits/parts.h"

#include <filesystem>

namespace tensorloom::debug {

struct RankedClass {
    int64_t index = 0;
    double probability = 0;
};

// The size of the last axis that is not 1, or 0 where the array holds no scores.
int64_t classCountOf(const Array& scores);

// Of the first example, the likeliest first. Scores that are not probabilities already pass through a softmax.
// Empty where one is NaN or plus infinity.
std::vector<RankedClass> topClasses(const Array& scores, size_t most);

// From a text file with one name to a line. Refuses any count but `classes`, unless that is 0.
Result<std::vector<std::string>> readLabels(const std::filesystem::path& path, int64_t classes);

} // namespace tensorloom::debug
