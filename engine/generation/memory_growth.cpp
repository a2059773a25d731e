#include "engine/generation/memory_growth.h"

#include "engine/generation/decoder.h"

#include <numeric>

namespace tensorloom {
namespace {

struct PeakAndCache {
    int64_t peakBytes = 0;
    int64_t cacheBytes = 0;
};

Result<PeakAndCache> planTokens(const Model& model, const Decoder& decoder, int64_t cached, int64_t fed,
                                const PlanOptions& options) {
    ShapeOptions sizes{.stop = options.stop};
    for (auto [input, type] : decoder.inputTypes()) {
        for (Dim& size : *type.dims)
            size = size.substitute({{kCachedTokens, cached}, {kFedTokens, fed}});
        sizes.given[input] = {type};
    }
    const Shapes shapes = inferShapes(model, sizes);
    if (const Diagnostic* error = shapes.firstError())
        return std::unexpected(*error);
    const Plan plan = orFail(planSchedule(
        model, shapes, {.policy = options.policy, .sharesBuffers = options.sharesBuffers, .stop = options.stop}));

    const std::set<TensorId> caches(std::from_range, decoder.successors() | std::views::values);
    std::map<int, int> cacheFrom; // by buffer: the step
    PeakAndCache found;
    for (const Lifetime& life : plan.lifetimes) {
        if (!caches.contains(life.tensor))
            continue;
        found.cacheBytes += life.bytes;
        if (life.buffer >= 0)
            cacheFrom.emplace(life.buffer, life.first);
    }
    std::vector<int64_t> held(plan.steps.size());
    for (const auto& [buffer, step] : cacheFrom)
        held[step] += plan.buffers[buffer].bytes;
    std::partial_sum(held.begin(), held.end(), held.begin());
    for (const auto [live, cache] : std::views::zip(plan.liveBytes, held))
        found.peakBytes = std::max(found.peakBytes, live - cache);
    return found;
}

} // namespace

Result<std::vector<MemoryAtLength>> memoryAgainstLength(const Snapshot& model, const PlanOptions& options) {
    constexpr int64_t kShortest = 16;
    constexpr int64_t kLongest = 8192;
    return attempt([&] {
        const Decoder decoder = orFail(Decoder::of(model));
        std::vector<MemoryAtLength> lengths;
        Diagnostic problem{.message = "It was cancelled."};
        for (int64_t tokens = kShortest; tokens <= kLongest && !options.stop.stop_requested(); tokens *= 2) {
            const Result<PeakAndCache> prompt = planTokens(*model, decoder, 0, tokens, options);
            const Result<PeakAndCache> step =
                decoder.successors().empty() ? prompt : planTokens(*model, decoder, tokens - 1, 1, options);
            if (prompt && step)
                lengths.push_back({tokens, prompt->peakBytes, step->peakBytes, step->cacheBytes});
            else
                problem = prompt ? step.error() : prompt.error();
        }
        if (lengths.empty() || options.stop.stop_requested())
            throw Error(problem);
        return lengths;
    });
}

} // namespace tensorloom
