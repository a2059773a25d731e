#include "engine/targets/ipu/report.h"

#include "engine/graph/queries.h"
#include "engine/graph/training_setup.h"
#include "engine/shapes/batch.h"
#include "engine/shapes/input_types.h"
#include "engine/shapes/symbols.h"
#include "engine/targets/ipu/accounts.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/ipu/placement.h"
#include "engine/training/training_step.h"

#include <numeric>

namespace tensorloom::ipu {
namespace {

int64_t totalOf(std::span<const TileShares> lists) {
    return std::ranges::fold_left(lists | std::views::transform(&TileShares::total), int64_t{0}, std::plus{});
}

// A batch that nobody has chosen is the set-up's in training, and at least one example for each slice.
PreviewSizes sizesOf(const Model& model, bool isTraining, int64_t slices, const std::string& batch,
                     const ReportOptions& options) {
    const Shapes symbolic = inferShapes(model, {.stop = options.stop});
    PreviewSizes sizes = previewSizes(model, symbolic, options.sizes);
    const int64_t least = std::max(isTraining ? trainingSetupOf(model).batch : 1, slices);
    if (!sizes.assumed.contains(batch) || sizes.values.at(batch) >= least)
        return sizes;
    Bindings chosen = options.sizes;
    chosen[batch] = least;
    sizes.values = previewSizes(model, symbolic, chosen).values;
    return sizes;
}

// The ops of the optimiser go with the op whose gradient they apply.
std::unordered_map<OpId, OpId> originsOfUpdates(const DeviceProgram& program,
                                                const std::function<OpId(OpId)>& drawnOp) {
    const Model& model = *program.model;
    std::unordered_map<OpId, OpId> origins;
    const auto originOf = [&](OpId op) { return origins.contains(op) ? origins[op] : drawnOp(op); };
    auto updates =
        program.tasks | std::views::filter([](const Task& task) { return task.isUpdate() && !task.isTransfer(); });
    for (const Task& task : updates)
        for (const TensorId read : task.reads)
            if (const OpId origin = originOf(model[read].producer.op); origin && program[read].elements > 1)
                origins.emplace(task.op, origin);
    for (const Task& task : updates | std::views::reverse)
        if (const TensorId result = model[task.op].result(0); result && program[result].elements > 1)
            for (const Port reader : model[result].readers)
                if (const OpId origin = originOf(reader.op))
                    origins.emplace(task.op, origin);
    return origins;
}

// `ofStep` leads on from a training step, where the program is of one.
void referToDrawn(Report& report, const DeviceProgram& program, const Model& source, const Origins& ofStep) {
    const Origins ofProgram(source, *program.model);
    const auto ownOrigin = [&](OpId op) { return ofStep[ofProgram[op]]; };
    const std::unordered_map<OpId, OpId> ofUpdates = originsOfUpdates(program, ownOrigin);
    const auto drawnOp = [&](OpId op) { return ofUpdates.contains(op) ? ofUpdates.at(op) : ownOrigin(op); };
    const auto drawnTensor = [&](TensorId tensor) { return report.model->tensors.find(tensor) ? tensor : TensorId{}; };
    for (Allocation& allocation : report.allocations) {
        allocation.tensor = drawnTensor(allocation.tensor);
        allocation.op = drawnOp(allocation.op);
    }
    for (Step& step : report.steps)
        step.op = drawnOp(step.op);
    for (Crossing& crossing : report.crossings)
        crossing.tensor = drawnTensor(crossing.tensor);
    for (Diagnostic& problem : report.unsupported)
        problem.op = drawnOp(problem.op);
    for (const Task& task : program.tasks)
        if (const OpId op = drawnOp(task.op);
            op && task.isOnDevice() && !task.isTransfer() && (op == task.op || task.role == OpRole::Forward))
            report.ipuOf.emplace(op, task.ipu);
}

} // namespace

void Cycles::add(const Cycles& other, int64_t times) {
    compute += other.compute * times;
    exchange += other.exchange * times;
    sync += other.sync * times;
    host += other.host * times;
}

int64_t Superstep::sentBytes() const {
    return totalOf(sent);
}

int64_t Superstep::receivedBytes() const {
    return totalOf(received);
}

Result<Report> makeReport(const Snapshot& model, const ReportOptions& options) {
    return attempt([&] {
        const IpuSettings settings = options.settings.value_or(ipuSettingsOf(*model));
        orFail(checkSettings(settings));
        const std::string batch = batchSymbolOf(*model, readInputTypes(*model).symbols);
        const std::optional<BatchAxes> axes = !batch.empty() && sliceCount(settings) > 1
                                                  ? std::optional(BatchAxes::ofWhole(model, settings.isTraining))
                                                  : std::nullopt;
        const bool isCut = axes && axes->mixing().empty();
        PreviewSizes sizes = sizesOf(*model, settings.isTraining, isCut ? sliceCount(settings) : 1, batch, options);
        const int64_t wholeBatch = sizes.values.contains(batch) ? sizes.values.at(batch) : 1;
        const int64_t sliceSize = isCut ? ceilDiv(wholeBatch, sliceCount(settings)) : wholeBatch;

        Source source{model, {.bindings = sizes.values, .stop = options.stop}, {}, {}, settings};
        for (const std::string& symbol : isCut ? axes->symbols() : std::vector<std::string>())
            source.sizes.bindings[symbol] = sliceSize;
        TrainingStep step;
        if (settings.isTraining) {
            step = orFail(makeTrainingStep(model, {.sizes = source.sizes.bindings, .stop = options.stop}));
            source.model = step.model();
        }
        for (const Declaration& output : source.model->main().outputs)
            source.wanted.push_back(output.tensor);
        if (step.predictions)
            source.wanted.push_back(step.predictions);
        const DeviceProgram program = compileProgram(std::move(source));

        Report report = accountFor(program);
        if (axes)
            report.mixing = axes->mixing();
        report.model = model;
        referToDrawn(report, program, settings.isTraining ? *step.model() : *model,
                     settings.isTraining ? step.gradients.origins : Origins(*model, *model));
        report.settings = settings;
        report.sizes = std::move(sizes.values);
        report.assumed = std::move(sizes.assumed);
        report.batchSymbol = batch;
        report.sliceSize = sliceSize;
        report.verdict.examples = isCut ? wholeBatch : wholeBatch * sliceCount(settings);
        return report;
    });
}

std::vector<TileId> fullestTiles(const Report& report, int count) {
    std::vector<TileId> tiles;
    for (int ipu = 0; ipu < std::ssize(report.ipus); ++ipu)
        for (int tile = 0; tile < std::ssize(report.ipus[ipu].tiles); ++tile)
            tiles.push_back({ipu, tile});
    const auto kept = tiles.begin() + std::clamp<int64_t>(count, 0, std::ssize(tiles));
    std::ranges::partial_sort(tiles, kept, {},
                              [&](TileId id) { return std::tuple(-report.tile(id).bytes, id.ipu, id.tile); });
    tiles.erase(kept, tiles.end());
    return tiles;
}

std::vector<TileItem> contentsOf(const Report& report, TileId tile, std::optional<int> step) {
    const int when = step.value_or(report.tile(tile).peakStep);
    std::vector<TileItem> items;
    for (const Allocation& allocation : report.allocations) {
        const bool isLive = allocation.isAlwaysLive || (allocation.firstStep <= when && when <= allocation.lastStep);
        if (const int64_t bytes = allocation.ipu == tile.ipu && isLive ? allocation.bytes.at(tile.tile) : 0; bytes > 0)
            items.push_back({&allocation, bytes});
    }
    std::ranges::stable_sort(items, std::greater{}, &TileItem::bytes);
    return items;
}

std::vector<int64_t> bytesOverTime(const Report& report, TileId tile) {
    std::vector<int64_t> changes(report.steps.size() + 1);
    changes.front() = report.tile(tile).alwaysLiveBytes;
    for (const Allocation& allocation : report.allocations) {
        if (allocation.ipu == tile.ipu && !allocation.isAlwaysLive) {
            changes[allocation.firstStep] += allocation.bytes.at(tile.tile);
            changes[allocation.lastStep + 1] -= allocation.bytes.at(tile.tile);
        }
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    changes.pop_back();
    return changes;
}

} // namespace tensorloom::ipu
