// Each way to lay the model on the IPUs is tried bare, which is about its fastest. Those that could beat the best so
// far are then tried with every remedy, and relaxed one setting at a time for as long as they fit. Where one IPU is
// over while others have room, or a pipeline waits for one stage, the cuts between the IPUs are moved.

#include "engine/targets/ipu/fit.h"

#include "engine/targets/ipu/placement.h"

#include <algorithm>

namespace tensorloom::ipu {
namespace {

using Layout = IpuSettings::Execution;
using Remaking = IpuSettings::Recomputing;

constexpr double kHopelesslyFull = 1.25; // with every remedy
constexpr int kMovesOfTheCuts = 3;
constexpr int kDeepestPipeline = 16; // in micro-batches

// Anything that fits is better than anything that does not.
bool isBetter(const Verdict& a, const Verdict& b) {
    return a.fits() != b.fits() ? a.fits()
           : a.fits()           ? a.examplesPerSecond() > b.examplesPerSecond()
                                : a.fullestBytes < b.fullestBytes;
}

// What one report says, and by IPU of a replica.
struct Estimate {
    IpuSettings settings;
    std::optional<Verdict> verdict;
    std::vector<double> fullestBytes;
    std::vector<double> stageCycles;
};

Estimate estimateOf(const IpuSettings& settings, const Report& report) {
    Estimate estimate{settings, report.verdict, {}, std::vector<double>(report.ipus.size())};
    for (const Ipu& ipu : report.ipus)
        estimate.fullestBytes.push_back(static_cast<double>(std::ranges::max(ipu.tiles, {}, &Tile::bytes).bytes));
    for (const Pipeline::Stage& stage : report.pipeline.stages)
        estimate.stageCycles[stage.ipu] += static_cast<double>(stage.cycles);
    return estimate;
}

double meanOf(const std::vector<double>& values) {
    return std::ranges::fold_left(values, 0.0, std::plus()) / static_cast<double>(values.size());
}

// With the shares that would make `loads` even, in percent.
IpuSettings evenedOut(IpuSettings settings, const std::vector<double>& loads) {
    std::vector<double> shares = sharesOf(settings);
    for (auto&& [share, load] : std::views::zip(shares, loads))
        share /= std::max(load, meanOf(loads) / 2);
    std::vector<std::string> percents;
    for (const double share : shares)
        percents.push_back(std::to_string(
            std::max(1L, std::lround(100 * share / meanOf(shares) / static_cast<double>(shares.size())))));
    settings.shares = joined(percents, " ");
    return settings;
}

class FitSearch {
public:
    FitSearch(const Snapshot& model, const ReportOptions& options, const std::function<void(const Fit&)>& onProgress)
        : m_model(model), m_options(options), m_onProgress(onProgress),
          m_given(options.settings.value_or(ipuSettingsOf(*model))) {}

    Fit run() {
        verdictOn(m_given);
        std::vector<Candidate> bare;
        for (const IpuSettings& layout : layoutsOn(m_given.ipus))
            if (const std::optional<Verdict> verdict = verdictOn(layout))
                bare.push_back({layout, *verdict});
        if (m_fit.tried.empty())
            throw Error(m_problem);
        std::ranges::stable_sort(bare, std::greater(),
                                 [](const Candidate& each) { return each.verdict.examplesPerSecond(); });
        for (const Candidate& layout : bare)
            if (const Verdict best = m_fit.best()->verdict;
                !best.fits() || layout.verdict.examplesPerSecond() >= best.examplesPerSecond())
                improve(layout.verdict.fits() ? layout.settings : withEveryRemedy(layout.settings));
        // A marginal best should not be the only choice.
        for (const Candidate& layout : m_fit.best()->verdict.isMarginal() ? std::span(bare) : std::span<Candidate>())
            estimated(withEveryRemedy(layout.settings));
        findFewestIpus();
        m_fit.isComplete = !m_options.stop.stop_requested();
        return m_fit;
    }

private:
    std::optional<Verdict> verdictOn(const IpuSettings& settings) {
        if (const auto known = std::ranges::find(m_known, settings, &Estimate::settings); known != m_known.end())
            return known->verdict;
        if (m_options.stop.stop_requested() || !checkSettings(settings))
            return std::nullopt;
        const Result<Report> report = makeReport(m_model, {m_options.sizes, settings, m_options.stop});
        m_known.push_back(report ? estimateOf(settings, *report) : Estimate{settings});
        if (!report) {
            m_problem = report.error();
            return std::nullopt;
        }
        m_batch = report->batchSymbol.empty() || !report->mixing.empty() ? 0 : report->sizes.at(report->batchSymbol);
        m_mayCut = report->mixing.empty();
        if (settings.ipus == m_given.ipus)
            m_fit.tried.push_back({settings, report->verdict});
        if (m_onProgress)
            m_onProgress(m_fit);
        return report->verdict;
    }

    // The best of `settings` and of a few other cuts, which even out that member of each estimate.
    std::optional<Candidate> withCutsMoved(IpuSettings settings, std::vector<double> Estimate::* loads) {
        std::optional<Candidate> best;
        for (int move = 0; move <= kMovesOfTheCuts; ++move) {
            const std::optional<Verdict> verdict = verdictOn(settings);
            if (!verdict)
                break;
            if (!best || isBetter(*verdict, best->verdict))
                best = {settings, *verdict};
            const std::vector<double> found = (*std::ranges::find(m_known, settings, &Estimate::settings)).*loads;
            const bool mayGain = loads == &Estimate::fullestBytes
                                     ? !verdict->fits() && meanOf(found) < static_cast<double>(verdict->tileBytes)
                                     : meanOf(found) < 0.95 * std::ranges::max(found);
            if (!mayGain || settings.execution == Layout::Phased ||
                settings.sharding != IpuSettings::Sharding::Automatic)
                break;
            settings = evenedOut(settings, found);
        }
        return best;
    }

    std::optional<Candidate> estimated(const IpuSettings& settings) {
        return withCutsMoved(settings, &Estimate::fullestBytes);
    }

    // A batch that is a symbol has to be dealt out evenly. One that mixes its examples is not cut at all.
    bool canCutInto(int64_t parts) const { return parts == 1 || (m_mayCut && m_batch % parts == 0); }

    std::vector<IpuSettings> layoutsOn(int ipus) const {
        std::vector<IpuSettings> layouts;
        for (int replicas = ipus; replicas >= 1; --replicas)
            for (const Layout execution : {Layout::Sharded, Layout::Pipelined, Layout::Phased}) {
                IpuSettings layout{.chip = m_given.chip,
                                   .ipus = ipus,
                                   .isTraining = m_given.isTraining,
                                   .storesFloat16 = m_given.storesFloat16,
                                   .roundsStochastically = m_given.roundsStochastically,
                                   .sharding = m_given.sharding,
                                   .execution = execution,
                                   .phases = 2,
                                   .replicas = replicas,
                                   .weightGroups = m_given.weightGroups};
                while (execution == Layout::Pipelined && layout.microBatches < kDeepestPipeline &&
                       canCutInto(int64_t{2} * replicas * layout.microBatches))
                    layout.microBatches *= 2;
                layout.phases = execution == Layout::Phased ? layout.phases : m_given.phases;
                if (ipus % replicas == 0 && canCutInto(replicas) &&
                    (execution != Layout::Pipelined || (replicas < ipus && layout.microBatches > 1)))
                    layouts.push_back(layout);
            }
        return layouts;
    }

    std::vector<int> serialisationsOf(const IpuSettings& settings) const {
        std::vector counts{1};
        while (m_batch > 0 && canCutInto(int64_t{2} * settings.replicas * settings.microBatches * counts.back()))
            counts.push_back(2 * counts.back());
        return counts;
    }

    IpuSettings withEveryRemedy(IpuSettings settings) const {
        settings.memoryProportion = 0.15;
        settings.outlines = true;
        settings.batchSerialisation = serialisationsOf(settings).back();
        settings.phases = settings.execution == Layout::Phased ? 16 : settings.phases;
        settings.recomputing = settings.isTraining ? Remaking::Standard : Remaking::None;
        settings.offloadsOptimiser = settings.isTraining && settings.execution != Layout::Phased;
        return settings;
    }

    // `values` go from the fastest to the smallest, so none after the first that fits is tried.
    template <class T>
    void vary(Candidate& now, T IpuSettings::* setting, const std::vector<T>& values) {
        for (const T value : values) {
            IpuSettings next = now.settings;
            next.*setting = value;
            const std::optional<Candidate> tried = estimated(next);
            if (tried && isBetter(tried->verdict, now.verdict))
                now = *tried;
            if (tried && tried->verdict.fits())
                return;
        }
    }

    // Fewer micro-batches leave larger bubbles, but are larger themselves, or need smaller stashes.
    void tunePipeline(Candidate& now) {
        if (now.settings.microBatches > 2)
            vary(now, &IpuSettings::microBatches, {now.settings.microBatches / 2});
        if (const std::optional<Candidate> even = withCutsMoved(now.settings, &Estimate::stageCycles);
            even && isBetter(even->verdict, now.verdict))
            now = *even;
    }

    // What costs most time is relaxed first.
    void improve(const IpuSettings& start) {
        const std::optional<Candidate> first = estimated(start);
        if (!first || static_cast<double>(first->verdict.fullestBytes) >
                          kHopelesslyFull * static_cast<double>(first->verdict.tileBytes))
            return;
        Candidate now = *first;
        for (std::optional<IpuSettings> before; std::exchange(before, now.settings) != now.settings;) {
            if (start.isTraining && start.execution != Layout::Phased)
                vary(now, &IpuSettings::offloadsOptimiser, {false, true});
            vary(now, &IpuSettings::batchSerialisation, serialisationsOf(start));
            if (start.isTraining)
                vary(now, &IpuSettings::recomputing,
                     {Remaking::None, start.execution == Layout::Pipelined ? Remaking::Stages : Remaking::Norms,
                      Remaking::Standard});
            vary(now, &IpuSettings::outlines, {false, true});
            vary(now, &IpuSettings::memoryProportion, {0.6, 0.3, 0.15, 0.05});
            if (start.execution == Layout::Phased)
                vary(now, &IpuSettings::phases, {2, 4, 8, 16, 32});
            if (start.storesFloat16)
                vary(now, &IpuSettings::partials, {Partials::Half, Partials::Float});
            if (start.execution == Layout::Pipelined)
                tunePipeline(now);
        }
    }

    // Counts are powers of two, each as one replica with every remedy.
    void findFewestIpus() {
        const int end = m_fit.best()->verdict.fits() ? m_given.ipus : IpuSettings::kMostIpus + 1;
        for (int ipus = m_fit.best()->verdict.fits() ? 1 : 2 * m_given.ipus; ipus < end; ipus *= 2)
            for (const IpuSettings& layout : layoutsOn(ipus))
                if (const std::optional<Candidate> tried =
                        layout.replicas == 1 ? estimated(withEveryRemedy(layout)) : std::nullopt;
                    tried && tried->verdict.fits()) {
                    m_fit.onFewest = tried;
                    return;
                }
    }

    const Snapshot& m_model;
    const ReportOptions& m_options;
    const std::function<void(const Fit&)>& m_onProgress;
    IpuSettings m_given;
    int64_t m_batch = 0; // where it is a symbol
    bool m_mayCut = true;
    std::vector<Estimate> m_known;
    Diagnostic m_problem{.message = "The search was stopped before its first estimate."};
    Fit m_fit;
};

} // namespace

const Candidate* Fit::best() const {
    return tried.empty() ? nullptr : &*std::ranges::min_element(tried, isBetter, &Candidate::verdict);
}

std::vector<Candidate> Fit::front(size_t most) const {
    std::vector<Candidate> ranked = tried;
    std::ranges::stable_sort(ranked, isBetter, &Candidate::verdict);
    std::vector<Candidate> kept;
    for (const Candidate& next : ranked)
        if (next.verdict.fits() && (kept.empty() || next.verdict.fullestBytes < kept.back().verdict.fullestBytes))
            kept.push_back(next);
    const auto safe = std::ranges::find_if(kept, [](const Candidate& each) { return !each.verdict.isMarginal(); });
    if (safe != kept.end() && std::cmp_greater_equal(safe - kept.begin(), most))
        kept[most - 1] = *safe;
    kept.resize(std::min(kept.size(), most));
    return kept;
}

Result<Fit> findFit(const Snapshot& model, const ReportOptions& options,
                    const std::function<void(const Fit&)>& onProgress) {
    return attempt([&] { return FitSearch(model, options, onProgress).run(); });
}

std::string describeChoices(const IpuSettings& settings) {
    constexpr const char* kRecomputed[] = {"", "recomputation", "recomputed norms", "recomputed stages"};
    std::vector<std::string> choices{
        settings.replicas > 1 ? counted(settings.replicas, "replica") : "",
        settings.execution == Layout::Phased      ? counted(settings.phases, "phase")
        : settings.execution == Layout::Pipelined ? "pipelined"
        : settings.ipusPerReplica() > 1           ? "sharded"
                                                  : "",
        settings.shares.empty() ? "" : "shares " + settings.shares,
        settings.microBatches > 1 ? counted(settings.microBatches, "micro-batch", "micro-batches") : "",
        settings.batchSerialisation > 1 ? counted(settings.batchSerialisation, "slice") : "",
        kRecomputed[std::to_underlying(settings.recomputing)],
        settings.offloadsOptimiser ? "offloaded optimiser" : "",
        settings.outlines ? "outlined" : "",
        settings.partials == Partials::Half ? "half partials" : "",
        settings.memoryProportion != IpuSettings{}.memoryProportion ? text("proportion {}", settings.memoryProportion)
                                                                    : ""};
    std::erase(choices, "");
    return choices.empty() ? "the defaults" : joined(choices);
}

} // namespace tensorloom::ipu
