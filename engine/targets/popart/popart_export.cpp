#include "engine/targets/popart/popart_export.h"

#include "engine/autodiff/gradients.h"
#include "engine/base/platform.h"
#include "engine/export/fixed_values.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/onnx/placement_attributes.h"
#include "engine/ops/families/common.h"
#include "engine/ops/families/own_schema.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/change_opset.h"
#include "engine/shapes/input_types.h"
#include "engine/shapes/symbols.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/popart/halves.h"
#include "engine/targets/popart/lowering.h"
#include "engine/targets/popart/placing.h"
#include "engine/targets/popart/script.h"
#include "engine/targets/popart/support.h"
#include "engine/tensor/strided.h"
#include "engine/training/loss.h"
#include "engine/training/training_step.h"

#include <bit>

namespace tensorloom {
namespace {

constexpr size_t kMostListed = 40;

void note(Notices& notices, std::string message) {
    notices.push_back({.message = std::move(message), .severity = Severity::Warning});
}

// The symbol that leads the first input, if all outputs can be put together along it.
std::optional<std::string> batchSymbolOf(const Model& model, const Shapes& symbolic) {
    const std::vector<Declaration> inputs = fedInputs(model);
    const Dims first = inputs.empty() ? Dims{} : symbolic.type(inputs.front().tensor).dims.value_or(Dims{});
    if (first.empty() || !first.front().symbolName())
        return std::nullopt;
    const std::string batch = first.front().text();
    const auto leadsOnly = [&](const Declaration& port) {
        const Dims dims = symbolic.type(port.tensor).dims.value_or(Dims{});
        return !dims.empty() && dims.front() == first.front() &&
               std::ranges::none_of(dims | std::views::drop(1),
                                    [&](const Dim& size) { return size.symbols().contains(batch); });
    };
    return std::ranges::all_of(inputs, leadsOnly) &&
                   (ipuSettingsOf(model).isTraining || std::ranges::all_of(model.main().outputs, leadsOnly))
               ? std::optional(batch)
               : std::nullopt;
}

// Empty where slices of the batch give what the whole of it does.
std::string whyBatchStaysWhole(const Snapshot& model, const IpuSettings& settings) {
    if (ipu::sliceCount(settings) == 1)
        return {};
    const ipu::BatchAxes axes = ipu::BatchAxes::ofWhole(model, settings.isTraining);
    return !axes.mixing().empty() ? axes.mixing().front().text()
           : axes.isProvedSeparable()
               ? ""
               : "The model may mix its examples, so the batch is not cut: each slice is a whole one.";
}

Bindings microBatchSizes(const Model& model, const Bindings& chosen, bool mayCut, Notices& notices) {
    const Shapes symbolic = inferShapes(model);
    if (const Diagnostic* error = symbolic.firstError())
        throw Error(*error);
    const IpuSettings settings = ipuSettingsOf(model);
    const std::optional<std::string> batch = batchSymbolOf(model, symbolic);
    PreviewSizes sizes = previewSizes(model, symbolic, chosen);
    if (batch && settings.isTraining && sizes.assumed.contains(*batch))
        sizes.values.at(*batch) = trainingSetupOf(model).batch;
    std::vector<std::string> assumed;
    for (const std::string& name : sizes.assumed)
        assumed.push_back(text("{}={}", name, sizes.values.at(name)));
    if (!assumed.empty())
        note(notices, text("PopART needs fixed sizes, so the file assumes {}.", listed(assumed)));
    const int64_t parts = int64_t{settings.replicas} * settings.microBatches;
    if (batch && mayCut && parts > 1 && sizes.values.at(*batch) % parts == 0) {
        sizes.values.at(*batch) /= parts;
        note(notices,
             text("The file is for one of {} micro-batches, so it has {}={}.", parts, *batch, sizes.values.at(*batch)));
    }
    return sizes.values;
}

// Weights stop being inputs, and types that the file stated are dropped, since they may hold symbols.
Snapshot withFixedSizes(const Snapshot& model, const Bindings& sizes) {
    const Shapes shapes = inferShapes(*model, {.bindings = sizes});
    ModelEdit edit(model);
    std::vector<Declaration> inputs;
    for (const Declaration& input : fedInputs(*model))
        inputs.push_back({input.tensor, shapes.type(input.tensor)});
    edit.setInputs(model->mainGraph, inputs);
    for (const GraphId id : allGraphs(*model)) {
        Graph& graph = edit.change(id);
        graph.storedTypes = nullptr;
        graph.ops = sortedOps(*model, id);
        for (Declaration& output : graph.outputs)
            output.type.dims.reset();
    }
    return edit.finish();
}

// The loss becomes the last output.
Snapshot withLoss(const Snapshot& model) {
    const Shapes shapes = inferShapes(*model);
    ModelEdit edit(model);
    autodiff::Builder builder(edit, shapes);
    builder.site.stem = "loss";
    autodiff::Term loss;
    for (const TensorId marked : markedLosses(*model)) {
        const autodiff::Term sum =
            autodiff::call("ReduceSum", {builder.term(marked)}, {autodiff::whole("keepdims", 0)});
        loss = loss ? loss + cast(sum, loss.element) : sum;
    }
    const TrainingSetup::Loss kind = trainingSetupOf(*model).loss;
    edit.addOutput(
        model->mainGraph,
        loss ? loss.id
             : addLoss(builder, kind == TrainingSetup::Loss::Automatic ? likelyLoss(*model, shapes) : kind).loss);
    return builder.finish();
}

Diagnostic listOf(const std::vector<Diagnostic>& refusals) {
    Diagnostic all{.message = text("{} cannot be lowered for PopART:", counted(std::ssize(refusals), "part")),
                   .op = refusals.front().op};
    for (const Diagnostic& refusal : refusals | std::views::take(kMostListed))
        all.message += "\n  " + refusal.text();
    if (refusals.size() > kMostListed)
        all.message += text("\n  and {} more.", refusals.size() - kMostListed);
    return all;
}

// Without what later versions of ONNX's format added, and without links to the original's files.
Snapshot asOldFile(const Snapshot& model) {
    const Shapes shapes = inferShapes(*model);
    ModelEdit edit(model);
    bool usesGraphcore = false;
    for (const GraphId id : allGraphs(*model)) {
        for (const OpId op : (*model)[id].ops) {
            edit.change(op).unmodelled.clear();
            usesGraphcore = usesGraphcore || (*model)[op].domain == ops::kGraphcoreDomain;
        }
        for (const TensorId weights : (*model)[id].weights)
            edit.setData(weights, store(orFail((*model)[weights].data->load())));
        Graph& graph = edit.change(id);
        graph.unmodelled.clear();
        graph.name = graph.name.empty() ? "graph" : graph.name;
        for (std::vector<Declaration>* ports : {&graph.inputs, &graph.outputs})
            for (Declaration& port : *ports)
                port = {port.tensor, shapes.type(port.tensor).isKnown() ? shapes.type(port.tensor) : port.type};
    }
    Model& whole = edit.changeModel();
    whole.unmodelled = nullptr;
    whole.irVersion = popart::kIrVersion;
    whole.opsets = {{"", popart::kOpset}};
    if (usesGraphcore)
        whole.opsets.push_back({std::string(ops::kGraphcoreDomain), 1});
    return edit.finish();
}

// PopART asks for a power of two of IPUs and deals them out evenly, and its phases alternate between two halves.
void requireDevice(const IpuSettings& settings) {
    if (!std::has_single_bit(static_cast<unsigned>(settings.replicas)))
        fail("PopART needs the number of replicas to be a power of two, and it is {}.", settings.replicas);
    if (const int each = settings.ipusPerReplica();
        settings.execution == IpuSettings::Execution::Phased && each > 1 && each % 2 != 0)
        fail("PopART runs phases on one IPU or on an even number of them, and a replica has {}.", each);
}

// PopART wants a first axis with one entry for each group, which the ops do not see.
Snapshot withWeightGroups(const Snapshot& model, const IpuSettings& settings) {
    ModelEdit edit(model);
    std::vector<std::string> names;
    for (const TensorId id : model->main().weights) {
        const Array weights = orFail((*model)[id].data->load());
        edit.setData(id, store(broadcastTo(weights, ops::concat({int64_t{settings.weightGroups}}, weights.shape()))));
        names.push_back((*model)[id].name);
    }
    setReplicaGroups(edit.changeModel(), names, settings.replicas / settings.weightGroups);
    return edit.finish();
}

void fitSerialSlices(PopartModel& lowered) {
    IpuSettings& settings = lowered.settings;
    const std::vector<Declaration>& inputs = lowered.model->main().inputs;
    const Shape first = inputs.empty() ? Shape{} : inputs.front().type.shape().value_or(Shape{});
    if (settings.batchSerialisation > 1 && (first.empty() || first.front() % settings.batchSerialisation != 0)) {
        note(lowered.notices, text("The batch cannot be cut into {} serial slices, so it runs whole.",
                                   std::exchange(settings.batchSerialisation, 1)));
    }
}

} // namespace

Result<PopartModel> lowerForPopart(const Snapshot& drawn, const PopartOptions& options) {
    return attempt([&] {
        const Snapshot model = withOwnStatistics(withFixedValuesAsDefaults(drawn));
        if (model->main().outputs.empty())
            fail("The model has no outputs, so there is nothing to export.");
        PopartModel result{.settings = ipuSettingsOf(*model)};
        requireDevice(result.settings);
        const std::string whyWhole = whyBatchStaysWhole(model, result.settings);
        if (!whyWhole.empty()) {
            note(result.notices, whyWhole);
            result.settings.batchSerialisation = 1;
        }
        const Bindings sizes = microBatchSizes(*model, options.sizes, whyWhole.empty(), result.notices);
        Snapshot current = popart::placedAsReported(orFail(inlineAll(model)), options.sizes, options.stop);
        current = withFixedSizes(current, sizes);
        current = orFail(changeOpset(current, std::max(opsetVersion(current->opsets), kNewDocumentOpset)));
        if (result.settings.isTraining)
            current = withLoss(current);
        if (result.settings.storesFloat16)
            current = popart::withHalfStorage(current);
        const popart::Lowered lowered = popart::lower(current, result.settings.isTraining, options.stop);
        if (!lowered.refusals.empty())
            throw Error(listOf(lowered.refusals));
        const popart::Placed placed = popart::withPlacementAttributes(lowered.model, result.settings);
        result.model = asOldFile(placed.model);
        result.stages = placed.stages;
        result.phases = placed.phases;
        fitSerialSlices(result);
        return result;
    });
}

std::filesystem::path popartScriptPath(const std::filesystem::path& modelPath) {
    return std::filesystem::path(modelPath).replace_extension(".py");
}

Result<void> writeForPopart(const PopartModel& lowered, const std::filesystem::path& path) {
    return attempt([&] {
        if (path.extension() != ".onnx")
            fail("PopART reads only .onnx files, and {} is none.", path.filename().string());
        const std::string source = popart::sessionScript(lowered, path.filename().string());
        const std::filesystem::path scriptPath = popartScriptPath(path);
        if (const auto former = MappedFile::open(scriptPath);
            former && !(*former)->bytes().empty() &&
            !(*former)->bytes().starts_with(source.substr(0, source.find('\n'))))
            fail("The script would replace {}, which Tensorloom did not write. Choose another name.",
                 scriptPath.string());
        AtomicFile script(scriptPath, path);
        script.write(source);
        if (lowered.settings.isTraining && lowered.settings.weightGroups > 1)
            orFail(writeModel(*withWeightGroups(lowered.model, lowered.settings), path,
                              {.keepsEditorState = false, .runsChecker = true}));
        else
            orFail(writeChecked(lowered.model, path));
        script.commit();
    });
}

Result<Notices> exportForPopart(const Snapshot& model, const std::filesystem::path& path,
                                const PopartOptions& options) {
    return lowerForPopart(model, options).and_then([&](const PopartModel& lowered) {
        return writeForPopart(lowered, path).transform([&] { return lowered.notices; });
    });
}

} // namespace tensorloom
