#include "engine/precision/shrinking.h"

#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/change_opset.h"
#include "engine/rewrite/simplify.h"
#include "engine/rewrite/write_out.h"
#include "engine/targets/cpu/cpu_backend.h"

namespace tensorloom {
namespace {

constexpr int64_t kFirstWithScalesByChannel = 13;

// Weights that are listed as inputs, as old exporters list them, become plain weights.
Snapshot preparedFor(NumberFormat format, const Snapshot& original, const std::stop_token& stop) {
    ModelEdit edit(orFail(inlineAll(orFail(withStandardOps(original)))));
    edit.setInputs(original->mainGraph, fedInputs(edit.model()));
    edit.setStoredTypes(original->mainGraph, {});
    edit.changeModel().irVersion = std::max<int64_t>(original->irVersion, 4);
    Snapshot model = edit.finish();
    if (format == NumberFormat::Int8 && opsetVersion(model->opsets) < kFirstWithScalesByChannel)
        model = orFail(changeOpset(model, kFirstWithScalesByChannel));
    return orFail(simplify(model, stop));
}

std::vector<ExampleRun> everyFourth(const std::vector<ExampleRun>& examples, bool isTaken) {
    std::vector<ExampleRun> some;
    for (size_t index = 0; index < examples.size(); ++index)
        if (examples.size() == 1 || ((examples.size() - 1 - index) % 4 == 0) == isTaken)
            some.push_back(examples[index]);
    return some;
}

} // namespace

std::vector<ExampleRun> heldOutOf(const std::vector<ExampleRun>& examples) {
    return everyFourth(examples, true);
}

Shrinking::Shrinking(Snapshot original, NumberFormat format, const std::vector<ExampleRun>& examples,
                     const std::stop_token& stop)
    : m_original(std::move(original)), m_prepared(preparedFor(format, m_original, stop)),
      m_origins(*m_original, *m_prepared), m_hasUnseen(examples.size() > 1), m_seen(everyFourth(examples, false)),
      m_judge(m_original, everyFourth(examples, true), stop) {
    const std::array makers{float16Converter, int8Converter, int4Converter};
    m_converter = makers[std::to_underlying(format)]({m_prepared, m_seen, stop});
    if (format != NumberFormat::Float16 && opsetVersion(m_prepared->opsets) >= kFirstWithScalesByChannel)
        m_converter = withTablesInBytes(m_prepared, std::move(m_converter));
    if (std::ranges::none_of(m_prepared->main().ops, [&](OpId op) { return m_converter->changes(op); }))
        fail("The main graph has no {}, so there is nothing to convert.",
             std::array{"op on float32 that float16 would do for", "MatMul, Gemm or Conv with float32 weights",
                        "MatMul or Gemm with float32 weights for 16 inputs or more"}[std::to_underlying(format)]);
}

Snapshot Shrinking::keeping(std::span<const OpId> kept) const {
    const std::set<OpId> drawn(kept.begin(), kept.end());
    const auto isKept = [&](OpId op) { return drawn.contains(m_origins[op]); };
    ModelEdit edit(m_prepared);
    m_converter->convert(edit, std::set(std::from_range, m_prepared->main().ops | std::views::filter(isKept)));
    return removeUnused(edit.finish());
}

std::vector<OpId> Shrinking::keptToReach(double leastSqnr, std::vector<OpId> kept, const std::stop_token& stop) const {
    constexpr size_t kRankingRuns = 4;
    constexpr size_t kMostDropsTried = 12;
    using Layers = std::vector<std::vector<OpId>>;
    const auto with = [&](const auto& layers) {
        std::vector<OpId> all = kept;
        all.append_range(layers | std::views::join);
        return all;
    };
    const Judge onSeen(m_original, std::vector(std::from_range, m_seen | std::views::take(kRankingRuns)), stop);
    const auto sqnrOf = [&](const Judge& judge, const Snapshot& model) {
        return judge.agreementOf(model, cpuBackend(), stop).worst().noise.sqnr();
    };
    const auto reaches = [&](const auto& layers) {
        const Snapshot model = keeping(with(layers));
        return sqnrOf(onSeen, model) >= leastSqnr && sqnrOf(m_judge, model) >= leastSqnr;
    };
    if (reaches(Layers{}))
        return kept;

    std::set<OpId> changed;
    for (const OpId op : m_prepared->main().ops)
        if (m_converter->changes(op) && !std::ranges::contains(kept, m_origins[op]))
            changed.insert(m_origins[op]);
    Layers layers;
    for (const LayerError& layer : innermostLayersOf(*m_original, stop))
        if (std::ranges::fold_left(layer.ops, size_t{0},
                                   [&](size_t count, OpId op) { return count + changed.erase(op); }) > 0)
            layers.push_back(layer.ops);
    if (!changed.empty())
        layers.emplace_back(std::from_range, changed);
    std::map<OpId, double> alone;
    for (const std::vector<OpId>& layer : layers) {
        Layers others = layers;
        std::erase(others, layer);
        alone[layer.front()] = sqnrOf(onSeen, keeping(with(others)));
    }
    std::ranges::stable_sort(layers, {}, [&](const std::vector<OpId>& layer) { return alone[layer.front()]; });

    const auto counts = std::views::iota(size_t{1}, layers.size() + 1);
    const auto enough =
        std::ranges::partition_point(counts, [&](size_t count) { return !reaches(std::span(layers).first(count)); });
    if (enough == counts.end() || *enough == layers.size())
        fail("{:g} dB is out of reach: it would take keeping every layer as it is.", leastSqnr);
    layers.resize(*enough);
    for (size_t place = layers.size() - 1, tries = 0; place-- > 0 && tries < kMostDropsTried; ++tries) {
        Layers fewer = layers;
        fewer.erase(fewer.begin() + static_cast<int64_t>(place));
        if (reaches(fewer))
            layers = std::move(fewer);
    }
    return with(layers);
}

} // namespace tensorloom
