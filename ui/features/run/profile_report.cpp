#include "ui/features/run/profile_report.h"

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/precision/rounding.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/onnxruntime/onnxruntime_backend.h"
#include "engine/training/training_step.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

constexpr int kMostRuns = 51;
constexpr std::chrono::seconds kTimeLimit{1};
constexpr size_t kMostExplainedOps = 12;

} // namespace

ProfileReport ProfileReport::byLayer(const LayerTree& tree) const {
    ProfileReport merged = *this;
    std::vector<ProfileStep>& steps = merged.profile.steps;
    steps.clear();
    std::map<const LayerBox*, std::pair<size_t, int>> places; // and how many steps
    for (const ProfileStep& step : profile.steps) {
        const LayerBox* layer = tree.boxOf(origins[step.mainOp]);
        const auto [place, isNew] = places.try_emplace(layer, steps.size(), 0);
        if (isNew) {
            steps.push_back({.mainOp = step.mainOp});
            merged.layerTitles.push_back(layer ? tree.fullTitleOf(*layer) : "In no layer");
        }
        ProfileStep& whole = steps[place->second.first];
        whole.kernel = ++place->second.second == 1 ? step.kernel : counted(place->second.second, "step");
        whole.reason = whole.reason.empty() ? step.reason : whole.reason;
        whole.ops.append_range(step.ops);
        whole.seconds += step.seconds;
        whole.multiplyAdds += step.multiplyAdds;
        whole.bytes += step.bytes;
    }
    for (double start = 0; ProfileStep& step : steps)
        step.start = std::exchange(start, start + step.seconds);
    return merged;
}

QString ProfileReport::summary() const {
    std::vector<std::string> parts{summaryOf(profile)};
    if (roundingError)
        parts.push_back(text("bfloat16 error {:.2g}%", *roundingError * 100));
    for (const auto& [name, value] : sizes)
        parts.push_back(text("{} = {}", name, value));
    return qs(joined(parts, "  ·  "));
}

QString ProfileReport::explanation(const ProfileStep& step) const {
    std::vector<std::string> lines{
        text("{}: {}, {:.1f}% of the run", step.kernel, durationText(step.seconds), 100 * profile.shareOf(step)),
        text("{} read and written", bytesText(step.bytes))};
    if (!step.reason.empty())
        lines.push_back("Not fused. " + step.reason);
    if (step.multiplyAdds > 0)
        lines.push_back(text("{:.0f} GFLOP/s", step.gigaflops()));
    for (const OpId op : step.ops | std::views::take(kMostExplainedOps))
        lines.push_back("• " + describe(*measured, op));
    if (step.ops.size() > kMostExplainedOps)
        lines.push_back(text("and {} more", step.ops.size() - kMostExplainedOps));
    return qs(joined(lines, "\n"));
}

// A step's time counts once, for the op that names it. The ops that were fused into it share its tint.
Overlay ProfileReport::overlay() const {
    const auto times = std::make_shared<std::unordered_map<OpId, double>>();
    double longest = std::numeric_limits<double>::min();
    for (const ProfileStep& step : profile.steps)
        if (const OpId op = origins[step.mainOp])
            longest = std::max(longest, (*times)[op] += step.seconds);

    Overlay overlay{.title = measured == drawn ? "Time" : "Time, with gradients"};
    for (const auto& [op, seconds] : *times)
        overlay.ops[op] = {qs(durationText(seconds)), heatColour(seconds / longest), seconds};
    for (const ProfileStep& step : profile.steps)
        if (const auto named = times->find(origins[step.mainOp]); named != times->end())
            for (const OpId op : origins[step.ops])
                overlay.ops.try_emplace(op, "fused", heatColour(named->second / longest));
    overlay.markOfGroup = [times, longest](std::span<const OpId> ops) {
        double sum = 0;
        double slowest = 0;
        for (const OpId op : ops)
            if (const auto found = times->find(op); found != times->end()) {
                sum += found->second;
                slowest = std::max(slowest, found->second);
            }
        return sum > 0 ? Overlay::OpMark{qs(durationText(sum)), heatColour(slowest / longest), sum} : Overlay::OpMark{};
    };
    for (const double share : {1.0, 2.0 / 3, 1.0 / 3, 0.0})
        overlay.legend.push_back({heatColour(share), share > 0 ? qs(durationText(share * longest)) : "next to none"});
    return overlay;
}

Result<ProfileReport> reportProfile(const Snapshot& model, const ProfileOptions& options, const std::stop_token& stop) {
    return attempt([&] {
        Values given = options.inputs;
        std::erase_if(given, [&](const auto& entry) {
            return !model->tensors.find(entry.first) || !(*model)[entry.first].isInput;
        });
        given = orFail(withRandomInputs(*model, given));
        ProfileReport report{.drawn = model, .measured = model, .sizes = orFail(bindSymbols(*model, given))};
        if (options.isOfTraining) {
            const TrainingStep step = orFail(makeTrainingStep(model, {.sizes = report.sizes, .stop = stop}));
            report.measured = step.model();
            given = orFail(withRandomInputs(*step.model(), given));
            given.insert_range(firstState(step));
        }
        report.origins = Origins(*model, *report.measured);
        const RunRequest request{std::move(given)};
        const bool isInBFloat16 = options.device == &bfloat16Backend();
        Session session(report.measured,
                        isInBFloat16 || options.device == &onnxRuntimeBackend() ? *options.device : cpuBackend());
        report.profile = orFail(profileRuns(session, request, {.stop = stop}, kMostRuns, kTimeLimit));
        if (isInBFloat16)
            report.roundingError =
                orFail(errorOfBFloat16(orFail(session.run(request, {.stop = stop})), request, {.stop = stop}));
        return report;
    });
}

} // namespace tensorloom::ui
