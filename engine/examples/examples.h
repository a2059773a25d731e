#pragma once

#include "engine/graph/model.h"

#include <span>
#include <string_view>

namespace tensorloom {

// A small model with seeded weights, so that the first minute needs no file.
struct Example {
    std::string_view name; // for a file
    std::string_view title;
    std::string_view summary;
    Snapshot (*build)();
};

std::span<const Example> allExamples();
// Examples that carry a lesson, in the order in which to take them.
std::span<const Example> allLessons();
// Among both; null where there is none.
const Example* findExample(std::string_view name);

} // namespace tensorloom
