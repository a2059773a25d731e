#pragma once

// A recipe is edits as JSON text, to be carried out again on another model. It is data, and runs no code.
// docs/recipes.md has the format.

#include "engine/commands/edit.h"

namespace tensorloom {

// What has to hold after the last step.
struct Assertions {
    bool hasNoProblems = false;
    std::optional<int64_t> mostPeakBytes;
    std::optional<double> leastSqnr; // against the model before the first step
};

Result<std::string> recipeOf(std::span<const DoneEdits> history, const Assertions& assertions = {},
                             const std::stop_token& stop = {});

struct ReplayOptions {
    Bindings sizes;
    bool provesRewrites = true;
    std::stop_token stop;
};

// A failure names its step. The news are a line for each rewrite that could not be compared, and for each assertion.
Result<Made> replay(const Snapshot& model, std::string_view recipe, const ReplayOptions& options = {});

// The same steps, as calls on a variable `model` of the Python package.
Result<std::string> pythonOf(std::string_view recipe);

// "stem · first": an edit's arguments, in a few words.
std::string argumentsInWords(const Model& model, const Edit& edit);

} // namespace tensorloom
