#include "engine/targets/ipu/layer_figures.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {
namespace {

constexpr int kListedTiles = 5;
constexpr size_t kListedItems = 10;

std::string nameOf(TileId id) {
    return text("tile {} of IPU {}", id.tile, id.ipu);
}

void addTiles(std::vector<std::string>& lines, const Report& report) {
    lines.emplace_back("\nFullest tiles");
    for (const TileId id : fullestTiles(report, kListedTiles))
        lines.push_back(text("  {:>10}  {}, of which {} is always live", bytesText(report.tile(id).bytes), nameOf(id),
                             bytesText(report.tile(id).alwaysLiveBytes)));
    const Tile& fullest = report.tile(report.verdict.fullest);
    lines.push_back(text("\nOn {}{}", nameOf(report.verdict.fullest),
                         report.steps.empty() ? "" : ", during " + report.steps[fullest.peakStep].name));
    for (const auto& [label, bytes] : std::views::zip(kMemoryKindLabels, fullest.bytesByKind))
        if (bytes > 0)
            lines.push_back(text("  {:>10}  {}", bytesText(bytes), label));
    lines.emplace_back("\nIts largest items");
    for (const TileItem& item : contentsOf(report, report.verdict.fullest) | std::views::take(kListedItems))
        lines.push_back(text("  {:>10}  {}", bytesText(item.bytes), item.allocation->name));
}

void addPipeline(std::vector<std::string>& lines, const Pipeline& pipeline) {
    lines.push_back(text("\nPipeline of {}, {:.0f}% busy",
                         counted(pipeline.microBatches, "micro-batch", "micro-batches"), pipeline.utilisation * 100));
    for (const auto& [index, stage] : std::views::enumerate(pipeline.stages))
        lines.push_back(text(
            "  stage {} on IPU {}{}: {}{}", index, stage.ipu, stage.isBackward ? ", backward" : "",
            counted(stage.cycles, "cycle"),
            stage.stashDepth > 0 ? text("; stashes {}, {} deep", bytesText(stage.stashBytes), stage.stashDepth) : ""));
}

} // namespace

std::string describe(const Verdict& verdict) {
    const char* doubt = verdict.isMarginal() ? " (marginal)" : "";
    if (verdict.fits())
        return text("Fits{}: {}, the fullest, needs an estimated {} of {}.", doubt, nameOf(verdict.fullest),
                    bytesText(verdict.fullestBytes), bytesText(verdict.tileBytes));
    return text("Does not fit{}: {} needs an estimated {}, which is {} too much.{}", doubt, nameOf(verdict.fullest),
                bytesText(verdict.fullestBytes), bytesText(verdict.excessBytes()),
                verdict.overfullTiles > 1 ? text(" {} tiles are over.", withSeparators(verdict.overfullTiles)) : "");
}

std::string describeSpeed(const Report& report) {
    const double seconds = report.verdict.seconds;
    return text("{} {} a second, {} for each run", countText(report.verdict.examplesPerSecond()),
                report.batchSymbol.empty() ? "batches" : "examples",
                seconds < 1 ? text("{:.3g} ms", 1e3 * seconds) : text("{:.1f} s", seconds));
}

std::string reportText(const Report& report) {
    const Verdict& verdict = report.verdict;
    const Cycles& cycles = verdict.cycles;
    std::vector<std::string> lines{
        text("{} on {} × {}{}. All figures are estimates from a model of the chip.",
             report.settings.isTraining ? "A training step" : "Inference", report.settings.ipus, report.chip().label,
             report.settings.replicas > 1 ? text(", as {} replicas", report.settings.replicas) : ""),
        describe(verdict), "Speed: " + describeSpeed(report),
        text("Memory: {} of {}", bytesText(verdict.totalBytes), bytesText(verdict.capacityBytes)),
        text("Cycles: {} = {} compute + {} exchange + {} sync + {} host", withSeparators(cycles.total()),
             withSeparators(cycles.compute), withSeparators(cycles.exchange), withSeparators(cycles.sync),
             withSeparators(cycles.host))};
    if (const Outlining& outlining = report.outlining; outlining.blocks > 0)
        lines.push_back(text("Outlining: {} in {} save {} of code, and copy {} in {}",
                             counted(outlining.blocks, "block"), counted(outlining.calls, "call"),
                             bytesText(outlining.codeBytesSaved), bytesText(outlining.copiedBytes),
                             counted(outlining.copyCycles, "cycle")));
    if (!report.crossings.empty()) {
        const auto bytes = report.crossings | std::views::transform(&Crossing::bytes);
        lines.push_back(text("Between IPUs: {} in {}",
                             bytesText(std::ranges::fold_left(bytes, int64_t{0}, std::plus{})),
                             counted(std::ssize(report.crossings), "copy", "copies")));
    }
    for (const Diagnostic& problem : report.unsupported)
        lines.push_back("Left out: " + problem.text());
    for (const Diagnostic& problem : report.mixing)
        lines.push_back("Whole batches: " + problem.text());
    lines.emplace_back("\nBy layer: cycles of one slice, bytes always live, and bytes on the fullest tile");
    for (const LayerFigures& layer : figuresByLayer(report))
        lines.push_back(text("  {:>10}  {:>10}  {:>10}  {}", countText(static_cast<double>(layer.cycles)),
                             bytesText(layer.lastingBytes), bytesText(layer.bytesOnFullest), layer.title));
    addTiles(lines, report);
    if (!report.pipeline.stages.empty())
        addPipeline(lines, report.pipeline);
    return joined(lines, "\n");
}

} // namespace tensorloom::ipu
