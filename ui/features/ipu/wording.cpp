#include "ui/features/ipu/wording.h"

#include "engine/graph/queries.h"
#include "engine/targets/ipu/remedies.h"
#include "ui/features/ipu/settings.h"

namespace tensorloom::ui {
namespace {

std::string settingsText(const IpuSettings& before, const IpuSettings& after) {
    std::string lines;
    for (const IpuSetting& setting : allIpuSettings()) {
        const std::string was = setting.get(before).toStdString();
        const std::string now = setting.get(after).toStdString();
        lines += text("  {:<17}{}{}\n", setting.label.toStdString(), now, was == now ? "" : " (was " + was + ")");
    }
    return lines;
}

std::string ownChoicesText(const Model& model) {
    std::string lines;
    for (const OpId op : model.main().ops) {
        const IpuPlacement placement = placementOf(model[op]);
        std::vector<std::string> choices;
        if (placement.ipu)
            choices.push_back(text("IPU {}", *placement.ipu));
        if (placement.memoryProportion)
            choices.push_back(text("memory proportion {}", *placement.memoryProportion));
        if (placement.hasHalfPartials)
            choices.push_back(text("partial sums in {}", *placement.hasHalfPartials ? "float16" : "float32"));
        if (!choices.empty())
            lines += text("  {}: {}\n", describe(model, op), joined(choices));
    }
    return lines.empty() ? "  nothing\n" : lines;
}

} // namespace

std::string tileName(const ipu::Report& report, ipu::TileId tile) {
    return report.ipus.size() > 1 ? text("tile {} of IPU {}", tile.tile, tile.ipu) : text("tile {}", tile.tile);
}

std::string verdictDetail(const ipu::Report& report) {
    const ipu::Verdict& verdict = report.verdict;
    const std::string total = text("{:.0f}% used in all", 100.0 * static_cast<double>(verdict.totalBytes) /
                                                              static_cast<double>(verdict.capacityBytes));
    if (verdict.fits())
        return text("fullest tile {} of {}  ·  {}", bytesText(verdict.fullestBytes), bytesText(verdict.tileBytes),
                    total);
    return text("{} is {} over  ·  {}", tileName(report, verdict.fullest), bytesText(verdict.excessBytes()), total);
}

std::string speedText(const ipu::Report& report) {
    const ipu::Verdict& verdict = report.verdict;
    std::vector<std::string> parts{"est. " + ipu::describeSpeed(report),
                                   countText(static_cast<double>(verdict.cycles.total())) + " cycles"};
    for (const auto& [name, value] : report.sizes)
        parts.push_back(text("{} = {}", name, value));
    return joined(parts, "  ·  ");
}

std::string outliningText(const ipu::Report& report) {
    const ipu::Outlining& found = report.outlining;
    if (found.calls == 0)
        return report.settings.outlines ? "Outlining finds no repeat that is worth its copies." : "";
    return text("Outlining {} in {} {} an estimated {} of code, and adds {} of copies in {} cycles.",
                counted(found.blocks, "block"), counted(found.calls, "call"),
                found.codeBytesSaved < 0 ? "costs" : "saves", bytesText(std::abs(found.codeBytesSaved)),
                bytesText(found.copiedBytes), countText(static_cast<double>(found.copyCycles)));
}

std::string cyclesText(const ipu::Cycles& cycles) {
    std::vector<std::string> parts;
    for (const auto& [name, count] : {std::pair{"compute", cycles.compute},
                                      {"exchange", cycles.exchange},
                                      {"sync", cycles.sync},
                                      {"host", cycles.host}})
        if (count > 0)
            parts.push_back(text("{} {}", name, withSeparators(count)));
    return parts.empty() ? "none" : joined(parts);
}

std::vector<Diagnostic> warningsOf(const ipu::Report& report) {
    std::vector<Diagnostic> warnings;
    for (const auto& [name, value] : report.sizes)
        if (report.assumed.contains(name))
            warnings.push_back(
                {text("It has no value, so {} is assumed. Give it one in the Symbols panel.", value), name});
    for (const Diagnostic& problem : report.unsupported)
        warnings.emplace_back(problem).message += " The figures leave out its work.";
    warnings.append_range(report.mixing);
    return warnings;
}

std::string beforeAndAfterText(const std::string& title, const ipu::Report& before, const ipu::Report& after) {
    return text("IPU report for {}\nEvery figure is an estimate from a model of the chip. None is measured.\n\n"
                "CHANGE\n  {}\n\nSETTINGS\n{}\nCHOSEN FOR SINGLE OPS\n{}\nBEFORE\n{}\nAFTER\n{}",
                title, ipu::describeEffect(before.verdict, after.verdict),
                settingsText(before.settings, after.settings), ownChoicesText(*after.model), ipu::reportText(before),
                ipu::reportText(after));
}

} // namespace tensorloom::ui
