#include "app/cli/ipu_flags.h"
#include "engine/export/save.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/remedies.h"

namespace tensorloom::cli {
namespace {

struct ReportFlags {
    IpuFlags settings;
    std::optional<bool> isTraining;
    bool listsSteps = false;
    bool triesRemedies = false;
    std::filesystem::path output;
};

Json jsonOf(const ipu::Cycles& cycles) {
    return {{"compute", cycles.compute}, {"exchange", cycles.exchange}, {"sync", cycles.sync}, {"host", cycles.host}};
}

Json jsonOf(const ipu::Verdict& verdict) {
    return {
        {"fits", verdict.fits()},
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

void reportOnIpus(const Call& call, const ReportFlags& flags) {
    Snapshot model = flags.settings.appliedTo(call.model);
    IpuSettings settings = ipuSettingsOf(*model);
    settings.isTraining = flags.isTraining.value_or(settings.isTraining);
    model = orFail(ipu::setIpuSettings(model, settings));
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
    if (!flags.output.empty()) {
        printNotices(orFail(saveFor(call, model, flags.output)));
        json["written"] = flags.output.string();
    }
    if (call.wantsJson)
        return printJson(json);
    printLine(ipu::reportText(report));
    if (flags.listsSteps)
        printSteps(report);
    if (!remedies.empty()) {
        printLine("\nRemedies");
        printTable(remedies, "  ");
    }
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
    command.add_option("-o,--output", flags->output, "Also save the model with these settings");
    flags->settings.addTo(command);
}

} // namespace tensorloom::cli
