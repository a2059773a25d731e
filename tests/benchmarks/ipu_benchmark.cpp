#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/report.h"
#include "tests/benchmarks/models.h"

namespace tensorloom::test {
namespace {

Measure reportWith(const IpuSettings& settings) {
    return [settings](benchmark::State& state, const Snapshot& model) {
        while (state.KeepRunning())
            state.counters["steps"] =
                static_cast<double>(orFail(ipu::makeReport(model, {.settings = settings})).steps.size());
    };
}

// Each edit moves one more op, from the end, to a second IPU.
void reportAfterEdit(benchmark::State& state, const Snapshot& given) {
    Snapshot model = given;
    const std::vector<OpId>& ops = given->main().ops;
    for (size_t moved = 0; state.KeepRunning(); ++moved) {
        model = orFail(ipu::placeOnIpu(model, std::array{ops[ops.size() - 1 - moved % ops.size()]}, 1));
        benchmark::DoNotOptimize(orFail(ipu::makeReport(model)));
    }
}

const IpuSettings kPipelinedTraining{.ipus = 4,
                                     .isTraining = true,
                                     .outlines = true,
                                     .execution = IpuSettings::Execution::Pipelined,
                                     .microBatches = 8,
                                     .recomputing = IpuSettings::Recomputing::Stages};
const std::vector<Generated> kModels{{500}, {5000}};
const bool kRegistered = addBenchmark("ipu/report", kModels, reportWith({})) &&
                         addBenchmark("ipu/after_edit", kModels, reportAfterEdit) &&
                         addBenchmark("ipu/outlined", kModels, reportWith({.outlines = true})) &&
                         addBenchmark("ipu/pipelined_training", kModels, reportWith(kPipelinedTraining));

} // namespace
} // namespace tensorloom::test
