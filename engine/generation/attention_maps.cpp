#include "engine/generation/attention_maps.h"

#include "engine/generation/text_inputs.h"
#include "engine/graph/pattern.h"
#include "engine/ops/expansion.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/write_out.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

constexpr size_t kMostTokensMapped = 512;

Snapshot withSoftmaxesBare(const Snapshot& drawn) {
    Snapshot model = drawn->functions.empty() ? drawn : orFail(inlineAll(drawn));
    std::vector<OpId> fused = model->main().ops;
    std::erase_if(fused, [&](OpId op) { return !match({*model}, "Attention"_pattern, op); });
    if (fused.empty())
        return model;
    const Shapes shapes = inferShapes(*model);
    ModelEdit edit(model);
    OpResolver resolver(*model, model->mainGraph);
    for (const OpId op : fused)
        writeOut(resolver.resolve(op), shapes, edit);
    return edit.finish();
}

} // namespace

Result<std::vector<AttentionMap>> attentionAfter(const Snapshot& drawn, std::span<const int64_t> tokens,
                                                 const RunControl& control) {
    return attempt([&] {
        tokens = withinContext(*drawn, tokens);
        if (tokens.size() > kMostTokensMapped)
            fail("Attention is shown for up to {} tokens.", kMostTokensMapped);
        const Snapshot model = withSoftmaxesBare(drawn);
        RunRequest request{
            orFail(withRandomInputs(*model, orFail(inputsForTokens(*model, {tokens.begin(), tokens.end()}))))};
        for (const OpId op : model->main().ops)
            if (match({*model}, "Softmax"_pattern, op))
                request.wanted.push_back((*model)[op].result(0));
        std::vector<AttentionMap> maps;
        if (request.wanted.empty())
            return maps;
        const RunResult result = orFail(Session(model, cpuBackend(), Policy::File).run(request, control));
        const int64_t count = std::ssize(tokens);
        for (const TensorId tensor : request.wanted) {
            const Array shares = orFail(result.value(tensor)).array();
            const int64_t width = shares.rank() < 3 ? 0 : shares.shape().back();
            if (width < count || shares.shape()[shares.rank() - 2] != width)
                continue;
            AttentionMap& map = maps.emplace_back(text("Layer {}", maps.size() + 1));
            for (int64_t head = 0; head < shares.size() / width / width; ++head)
                map.heads.push_back(shares.part((head * width + count - 1) * width, {count}).toVector<float>());
        }
        return maps;
    });
}

} // namespace tensorloom
