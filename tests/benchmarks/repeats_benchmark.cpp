#include "engine/graph/queries.h"
#include "engine/outline/outlining.h"
#include "tests/benchmarks/models.h"

namespace tensorloom::test {
namespace {

void find(benchmark::State& state, const Snapshot& model) {
    while (state.KeepRunning())
        state.counters["blocks"] = static_cast<double>(findRepeats(*model, model->mainGraph).blocks.size());
}

void outline(benchmark::State& state, const Snapshot& model) {
    const Repeats repeats = findRepeats(*model, model->mainGraph);
    while (state.KeepRunning())
        state.counters["stored_ops"] = static_cast<double>(storedOpCount(*orFail(outlineRepeats(model, repeats))));
}

const std::vector<Generated> kModels{{50'000}, {50'000, true}};
const bool kRegistered =
    addBenchmark("repeats/find", kModels, find) && addBenchmark("repeats/outline", kModels, outline);

} // namespace
} // namespace tensorloom::test
