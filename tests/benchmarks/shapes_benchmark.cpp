#include "engine/onnx/model_file.h"
#include "engine/shapes/inference.h"
#include "tests/benchmarks/models.h"

#include <onnx/shape_inference/implementation.h>

namespace tensorloom::test {
namespace {

void ours(benchmark::State& state, const Snapshot& model) {
    while (state.KeepRunning())
        benchmark::DoNotOptimize(inferShapes(*model));
}

// With libonnx's default options, which leave out values and so are its fastest.
void libonnx(benchmark::State& state, const Snapshot& model) {
    onnx::ModelProto bare;
    if (!bare.ParseFromString(orFail(encodeModel(*model))))
        fail("libonnx cannot read the model.");
    bare.mutable_graph()->clear_value_info();
    onnx::ModelProto proto;
    while (state.KeepRunning()) {
        state.PauseTiming();
        proto = bare;
        state.ResumeTiming();
        onnx::shape_inference::InferShapes(proto);
    }
}

const std::vector<Generated> kModels{{50'000}, {50'000, true}};
const bool kRegistered = addBenchmark("shapes/ours", kModels, ours) && addBenchmark("shapes/libonnx", kModels, libonnx);

} // namespace
} // namespace tensorloom::test
