#pragma once

#include "engine/base/diagnostic.h"
#include "engine/outline/function_builder.h"
#include "engine/outline/repeats.h"

namespace tensorloom {

struct Outlined {
    Snapshot model;
    std::vector<OpId> calls;
};

// Makes the selected ops one call of a new function. Refuses ops that cannot run as one; see regionOf().
Result<Outlined> outlineSelection(const Snapshot& model, std::span<const OpId> selection, std::string_view name);

// Makes every instance of one block, as findRepeats() lists its ops, a call of a new function.
Result<Outlined> outlineInstances(const Snapshot& model, std::span<const std::vector<OpId>> instances,
                                  std::string_view name);

// Makes a function of each block of `repeats` that saves something; those within another are called from its
// function. A block is left alone where one call for each instance could not obey the ordering rules.
Result<Snapshot> outlineRepeats(const Snapshot& model, const Repeats& repeats, const std::stop_token& stop = {});

} // namespace tensorloom
