#include "app/cli/ipu_flags.h"
#include "engine/base/interruption.h"
#include "engine/export/save.h"
#include "engine/targets/ipu/fit.h"
#include "engine/targets/ipu/layer_figures.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/remedies.h"

namespace tensorloom::cli {
namespace {

struct ReportFlags {
    IpuFlags settings;
    std::optional<bool> isTraining;
    bool listsSteps = false;
    bool triesRemedies = false;
    bool findsFit = false;
    std::filesystem::path output;
};

Json jsonOf(const ipu::Cycles& cycles) {
    return {{"compute", cycles.compute}, {"exchange", cycles.exchange}, {"sync", cycles.sync}, {"host", cycles.host}};
}

Json jsonOf(const ipu::Verdict& verdict) {
    return {
        {"fits", verdict.fits()},
        {"marginal", verdict.isMarginal()},
        {"fullest", {{"ipu", verdict.fullest.ipu}, {"tile", verdict.fullest.tile}, {"bytes", verdict.fullestBytes}}},
        {"cycles", jsonOf(verdict.cycles)},
        {"seconds", verdict.seconds},
        {"examples", verdict.examples}};
}

Json jsonOf(const ipu::Report& report, bool listsSteps) {
    Json json = jsonOf(report.verdict);
    json["estimated"] = true;
    json["tile_capacity_bytes"] = report.verdict.tileBytes;
    json["unsupported"] = Json::array();
    for (const Diagnostic& problem : report.unsupported)
        json["unsupported"].push_back(problem.text());
    json["mixing"] = report.mixing | std::views::transform(&Diagnostic::text) | std::ranges::to<std::vector>();
    for (const ipu::LayerFigures& layer : ipu::figuresByLayer(report))
        json["layers"].push_back({{"title", layer.title},
                                  {"ipus", layer.ipus},
                                  {"cycles", layer.cycles},
                                  {"lasting_bytes", layer.lastingBytes},
                                  {"fullest_tile_bytes", layer.bytesOnFullest}});
    // Replicas are alike, and each is listed.
    for (int replica = 0; replica < report.settings.replicas; ++replica)
        for (const ipu::Ipu& device : report.ipus)
            json["ipus"].push_back({{"tile_bytes", device.tiles | std::views::transform(&ipu::Tile::bytes) |
                                                       std::ranges::to<std::vector>()}});
    if (!listsSteps)
        return json;
    json["steps"] = Json::array();
    for (const ipu::Step& step : report.steps)
        json["steps"].push_back({{"name", step.name},
                                 {"ipu", step.ipu},
                                 {"stage", step.stage},
                                 {"plan", step.plan},
                                 {"cycles", jsonOf(step.cycles)}});
    return json;
}

void printSteps(const ipu::Report& report) {
    Rows rows{{"step", "IPU", "compute", "exchange", "sync", "host", "plan"}};
    for (const ipu::Step& step : report.steps)
        rows.push_back({step.name, std::to_string(step.ipu), withSeparators(step.cycles.compute),
                        withSeparators(step.cycles.exchange), withSeparators(step.cycles.sync),
                        withSeparators(step.cycles.host), step.plan});
    printLine("\nCycles of one slice of the batch");
    printTable(rows, "  ");
}

// Ctrl+C ends the search, which then keeps its best.
ipu::Fit searchFit(const Call& call, const Snapshot& model) {
    std::optional<Interruption> interruption;
    if (!call.stop.stop_possible())
        interruption.emplace();
    double fastest = 0;
    return orFail(ipu::findFit(
        model, {.sizes = call.sizes, .stop = interruption ? interruption->token() : call.stop},
        [&](const ipu::Fit& fit) {
            if (const ipu::Candidate* best = fit.best();
                best && best->verdict.fits() && !call.wantsJson && best->verdict.examplesPerSecond() > fastest) {
                fastest = best->verdict.examplesPerSecond();
                printMessage(text("Best of {} so far: {}", fit.tried.size(), ipu::describeChoices(best->settings)));
            }
        }));
}

// The fastest come first, and last the one on the fewest IPUs.
Rows listCandidates(const ipu::Fit& fit, Json& json) {
    constexpr size_t kListed = 5;
    std::vector<ipu::Candidate> candidates = fit.front(kListed);
    if (fit.onFewest)
        candidates.push_back(*fit.onFewest);
    Rows rows{{"IPUs", "a second", "fullest tile", "settings"}};
    json["candidates"] = Json::array();
    for (const auto& [settings, verdict] : candidates) {
        rows.push_back({std::to_string(settings.ipus), countText(verdict.examplesPerSecond()),
                        bytesText(verdict.fullestBytes), ipu::describeChoices(settings)});
        json["candidates"].push_back({{"ipus", settings.ipus}, {"settings", rows.back().back()}});
        json["candidates"].back().update(jsonOf(verdict));
    }
    return rows;
}

void reportOnIpus(const Call& call, const ReportFlags& flags) {
    Snapshot model = flags.settings.appliedTo(call.model);
    IpuSettings settings = ipuSettingsOf(*model);
    settings.isTraining = flags.isTraining.value_or(settings.isTraining);
    model = orFail(ipu::setIpuSettings(model, settings));
    const ipu::Fit fit = flags.findsFit ? searchFit(call, model) : ipu::Fit{};
    if (fit.best())
        model = orFail(ipu::setIpuSettings(model, fit.best()->settings));
    const ipu::Report report = orFail(ipu::makeReport(model, {.sizes = call.sizes, .stop = call.stop}));
    printAssumed(report.assumed, report.sizes);

    Json json = jsonOf(report, flags.listsSteps);
    Rows remedies;
    if (flags.triesRemedies) {
        json["remedies"] = Json::array();
        for (const ipu::Remedy& remedy : ipu::remediesFor(report)) {
            const Result<ipu::Report> tried = ipu::tryRemedy(report, remedy);
            remedies.push_back(
                {remedy.title, tried ? ipu::describeEffect(report.verdict, tried->verdict) : tried.error().text()});
            json["remedies"].push_back({{"title", remedy.title}});
            json["remedies"].back().update(tried ? jsonOf(tried->verdict) : Json{{"error", tried.error().text()}});
        }
    }
    const Rows candidates = flags.findsFit ? listCandidates(fit, json) : Rows();
    const bool hasFailed = flags.findsFit && !report.verdict.fits();
    if (!flags.output.empty() && !hasFailed) {
        printNotices(orFail(saveFor(call, model, flags.output)));
        json["written"] = flags.output.string();
    }
    if (call.wantsJson) {
        printJson(json);
    } else {
        printLine(ipu::reportText(report));
        if (flags.listsSteps)
            printSteps(report);
        for (const auto& [heading, rows] : {std::pair{"\nRemedies", remedies}, {"\nSettings that fit", candidates}})
            if (!rows.empty()) {
                printLine(heading);
                printTable(rows, "  ");
            }
    }
    if (hasFailed)
        fail("No settings were found that fit on {}.{}", counted(settings.ipus, "IPU"),
             fit.onFewest ? text(" Some do on {}.", fit.onFewest->settings.ipus) : "");
}

} // namespace

void addIpuCommand(CLI::App& app) {
    const auto flags = std::make_shared<ReportFlags>();
    CLI::App& command =
        addCommand(app, "ipu", "Estimate whether the model fits on IPUs, and its cycles", flags, reportOnIpus);
    command.add_flag_function(
        "--training", [flags](int64_t count) { flags->isTraining = count > 0; }, "Report on a training step");
    command.add_flag("--steps", flags->listsSteps, "List each step with its cycles and its plan");
    command.add_flag("--remedies", flags->triesRemedies, "Try each change that could make room");
    command.add_flag("--fit", flags->findsFit, "Search for the fastest settings that fit");
    command.add_option("-o,--output", flags->output, "Also save the model with these settings");
    flags->settings.addTo(command);
}

} // namespace tensorloom::cli
