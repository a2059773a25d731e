#pragma once

#include "engine/graph/model.h"
#include "engine/tensor/dim.h"

#include <stop_token>

namespace tensorloom {

struct Proof {
    enum class Verdict { Agrees, Differs, NotCompared };

    Verdict verdict = Verdict::Agrees;
    std::string message; // whole sentences
};

// Runs a model before and after a rewrite that should keep its meaning, on seeded random inputs. A difference counts
// where it is far above what rounding errors in the first model cause.
Proof proveRewrite(const Snapshot& before, const Snapshot& after, const Bindings& sizes = {},
                   const std::stop_token& stop = {});

bool drawsRandomNumbers(const Model& model);
// That two runtimes may be expected to reach on this model, by the coarsest type that it computes in.
double usualDecibelsOf(const Model& model);

} // namespace tensorloom
