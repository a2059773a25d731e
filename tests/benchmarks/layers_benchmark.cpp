#include "engine/layers/layer_tree.h"
#include "tests/benchmarks/models.h"

namespace tensorloom::test {
namespace {

void recognise(benchmark::State& state, const Snapshot& model) {
    const Shapes shapes = inferShapes(*model);
    while (state.KeepRunning())
        state.counters["layers"] = static_cast<double>(findLayers(*model, model->mainGraph, shapes).layers);
}

const bool kRegistered = addBenchmark("layers/find", {{2000}, {50'000}, {50'000, true}}, recognise);

} // namespace
} // namespace tensorloom::test
