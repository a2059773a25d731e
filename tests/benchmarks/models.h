#pragma once

#include "engine/graph/model.h"

#include <benchmark/benchmark.h>

namespace tensorloom::test {

// Encoder layers with a symbolic batch and sequence, and one mask that all of them read, up to about `ops` ops.
// In an irregular one no two layers are alike and far layers are linked, so nothing folds away.
Snapshot largeModel(int ops, bool isIrregular);

struct Generated {
    int ops;
    bool isIrregular = false;
};

using Measure = std::function<void(benchmark::State&, const Snapshot&)>;

// Measures each model file that the command line names or, without any, each of `generated`.
bool addBenchmark(std::string name, std::vector<Generated> generated, Measure measure);
void registerBenchmarks(const std::vector<std::string>& files);

} // namespace tensorloom::test
