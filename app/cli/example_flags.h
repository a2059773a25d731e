#pragma once

#include "app/cli/commands.h"
#include "engine/precision/blame.h"

namespace tensorloom::cli {

// --data and what goes with it, for the commands that compare models on examples.
struct ExampleFlags {
    // This object must outlive the parsing. Returns --data.
    CLI::Option* addTo(CLI::App& command);
    ExampleSource sourceFor(const Call& call) const;

    ExampleSource source;
    std::string fit;
    std::string range;
    std::optional<double> leastSqnr;
};

// Each prints its table, unless the call wants JSON, and returns its keys.
Json report(const Call& call, const Agreement& agreement);
Json report(const Call& call, const Blame& blame);

} // namespace tensorloom::cli
