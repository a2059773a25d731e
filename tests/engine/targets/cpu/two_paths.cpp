#include "tests/engine/targets/cpu/two_paths.h"

#include "engine/graph/model_edit.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/support/graphs.h"

#include <random>

namespace tensorloom::test {

std::string disagreement(const Snapshot& model, const RunRequest& request, int threads,
                         std::set<std::string>& kernels) {
    const RunResult expected = orFail(Session(model, opByOpBackend()).run(request, {.threads = 1}));
    Session fast(model, cpuBackend());
    for (const ProfileStep& step : orFail(profileRuns(fast, request, {.threads = threads}, 1)).steps)
        kernels.insert(step.kernel);
    const RunResult got = orFail(fast.run(request, {.threads = threads}));
    for (const TensorId tensor : request.wanted) {
        const Array a = orFail(got.value(tensor)).array();
        const Array b = orFail(expected.value(tensor)).array();
        float scale = 1;
        for (const float value : b.toVector<float>())
            scale = std::max(scale, std::abs(value));
        const auto isNear = [&](float x, float y) { return x == y || std::abs(x - y) <= 2e-4F * scale; };
        if (a.shape() != b.shape() || !std::ranges::equal(a.toVector<float>(), b.toVector<float>(), isNear))
            return (*model)[tensor].name;
    }
    return {};
}

Snapshot withRandomWeights(const Snapshot& open, int reach) {
    ModelEdit edit(open);
    std::mt19937 random(reach);
    for (const auto& [tensor, value] : orFail(withRandomInputs(*open))) {
        Array weights = value.array().copy();
        for (int64_t at = 0; at < weights.size() && isInteger(weights.type()) && bitsOf(weights.type()) == 8; ++at)
            weights.writableBytes()[at] = static_cast<std::byte>(std::uniform_int_distribution(-reach, reach)(random) +
                                                                 (isSigned(weights.type()) ? 0 : 128));
        if (tensor != open->main().inputs.front().tensor)
            edit.setData(tensor, store(weights));
    }
    return edit.finish();
}

std::string disagreementWithWeights(const std::string& graph, std::set<std::string>& kernels, int64_t opset,
                                    int reach) {
    const Snapshot model = withRandomWeights(parse(graph, opset), reach);
    return disagreement(model, {orFail(withRandomInputs(*model)), {model->main().outputs.front().tensor}}, 2, kernels);
}

} // namespace tensorloom::test
