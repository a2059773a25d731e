#include "engine/targets/popart/placing.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/placement_attributes.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::popart {
namespace {

using Numbers = std::unordered_map<OpId, int>;

constexpr float kLeastProportion = 0.001F; // PopART refuses 0

std::optional<int> lowestOfReaders(const Model& model, OpId op, const Numbers& numbers) {
    std::optional<int> lowest;
    for (const TensorId result : model[op].results)
        for (const Port reader : result ? std::span(model[result].readers) : std::span<const Port>())
            if (const auto found = numbers.find(enclosingOpIn(model, reader.op, model.mainGraph));
                found != numbers.end())
                lowest = std::min(found->second, lowest.value_or(INT_MAX));
    return lowest;
}

// A number for each op of the main graph: its own, else the lowest of its readers', else its producers' highest.
// What is left, such as the ops that prepare the targets of a loss, then follows its readers.
Numbers completed(const Model& model, const std::function<std::optional<int>(const Op&)>& own) {
    Numbers numbers;
    for (const OpId id : model.main().ops | std::views::reverse)
        if (const std::optional<int> number =
                own(model[id]).or_else([&] { return lowestOfReaders(model, id, numbers); }))
            numbers[id] = *number;
    for (const OpId id : model.main().ops) {
        if (numbers.contains(id))
            continue;
        for (const TensorId read : readsOf(model, id))
            if (const OpId producer = model[read].producer.op; numbers.contains(producer))
                numbers[id] = std::max(numbers[id], numbers.at(producer));
    }
    for (const OpId id : model.main().ops | std::views::reverse)
        numbers.try_emplace(id, lowestOfReaders(model, id, numbers).value_or(0));
    return numbers;
}

// Numbers them from 0 without gaps, and returns how many there are.
int closeGaps(Numbers& numbers) {
    const auto used = numbers | std::views::values | std::ranges::to<std::set>();
    for (int& number : numbers | std::views::values)
        number = static_cast<int>(std::distance(used.begin(), used.find(number)));
    return static_cast<int>(used.size());
}

bool anyOpHas(const Model& model, std::optional<int> OpAnnotations::* mark) {
    return std::ranges::any_of(model.main().ops, [&](OpId op) { return (annotationsOf(model[op]).*mark).has_value(); });
}

// An op that has no stage of its own moves to the IPU of the stage that it has been given.
void putStagesOnOneIpuEach(const Model& model, const Numbers& stages, Numbers& ipus) {
    std::map<int, int> ipuOfStage;
    for (const OpId op : model.main().ops) {
        if (!annotationsOf(model[op]).stage)
            continue;
        if (const int first = ipuOfStage.emplace(stages.at(op), ipus.at(op)).first->second; first != ipus.at(op))
            throw Error(problemAt(model, op,
                                  text("It is on IPU {}, and the rest of its pipeline stage is on IPU {}. PopART needs "
                                       "each stage on one IPU.",
                                       ipus.at(op), first)));
    }
    for (const OpId op : model.main().ops)
        ipus[op] = ipuOfStage.emplace(stages.at(op), ipus.at(op)).first->second;
}

// A pipeline streams an input to one IPU only, so later stages get it from the first.
void passInputsOn(ModelEdit& edit, Numbers& stages, Numbers& ipus) {
    const Model& model = edit.model();
    const auto owner = [&](Port reader) { return enclosingOpIn(model, reader.op, model.mainGraph); };
    const auto stageOf = [&](Port reader) { return stages.at(owner(reader)); };
    for (const Declaration& input : std::vector(model.main().inputs)) {
        const std::vector<Port> readers = model[input.tensor].readers;
        if (readers.empty() || std::ranges::max(readers, {}, stageOf) == std::ranges::min(readers, {}, stageOf))
            continue;
        const OpId first = owner(std::ranges::min(readers, {}, stageOf));
        const TensorId passed = edit.addTensor(model.mainGraph, edit.uniqueTensorName(model[input.tensor].name));
        for (const Port reader : readers)
            edit.setOperand(reader.op, reader.index, passed);
        const OpId nop = GraphBuilder(edit, {.graph = model.mainGraph, .beside = first})
                             .addInto({passed}, "ai.graphcore.Nop", {input.tensor});
        stages[nop] = stages.at(first);
        ipus[nop] = ipus.at(first);
    }
    edit.tidy();
}

void writeProductOptions(ModelEdit& edit, OpId id, const IpuSettings& settings) {
    const Op op = edit.model()[id];
    if (!op.is(Trait::Product) && !op.is(Trait::Convolves))
        return;
    const IpuPlacement own = placementOf(op);
    if (const double share = own.memoryProportion.value_or(settings.memoryProportion);
        share != IpuSettings{}.memoryProportion)
        edit.setAttribute(id, kMemoryAttribute, std::max(static_cast<float>(share), kLeastProportion));
    if (own.hasHalfPartials.value_or(settings.partials == Partials::Half))
        edit.setAttribute(id, kPartialsAttribute, std::string("half"));
}

void writeMarks(ModelEdit& edit, OpId id, const IpuSettings& settings, bool isPipelined) {
    const OpAnnotations marks = annotationsOf(edit.model()[id]);
    if (marks.priority)
        edit.setAttribute(id, kPriorityAttribute, static_cast<float>(*marks.priority));
    // PopART refuses an op marked for recomputation where it chooses them itself.
    const bool choosesItself = isPipelined || settings.recomputing != IpuSettings::Recomputing::None;
    if (marks.recomputes && !(*marks.recomputes && choosesItself))
        edit.setAttribute(id, kRecomputeAttribute, *marks.recomputes ? kRecompute : kCheckpoint);
}

} // namespace

Snapshot placedAsReported(const Snapshot& model, const Bindings& sizes, const std::stop_token& stop) {
    const IpuSettings settings = ipuSettingsOf(*model);
    const bool isPhased = settings.execution == IpuSettings::Execution::Phased;
    if (settings.ipusPerReplica() == 1 && !isPhased)
        return model;
    const ipu::Report report = orFail(ipu::makeReport(model, {.sizes = sizes, .stop = stop}));
    std::unordered_map<OpId, const ipu::Step*> stepOf;
    for (const ipu::Step& step : report.steps)
        if (const auto home = report.ipuOf.find(step.op);
            step.role == OpRole::Forward && home != report.ipuOf.end() && home->second == step.ipu)
            stepOf.emplace(step.op, &step);

    // The others, which are views and constants, will go with their readers.
    ModelEdit edit(model);
    for (const OpId op : model->main().ops) {
        const ipu::Step* step = stepOf.contains(op) ? stepOf.at(op) : nullptr;
        IpuPlacement placement = placementOf((*model)[op]);
        placement.ipu = step ? std::optional(step->ipu) : std::nullopt;
        annotate(edit.change(op), [&](OpAnnotations& marks) {
            marks.placement = std::make_shared<const IpuPlacement>(placement);
            (isPhased ? marks.phase : marks.stage) = step ? std::optional(step->stage) : std::nullopt;
        });
    }
    return edit.finish();
}

Placed withPlacementAttributes(const Snapshot& model, const IpuSettings& settings) {
    const int ipuCount = settings.ipusPerReplica();
    Numbers ipus = completed(*model, [](const Op& op) { return placementOf(op).ipu; });
    for (const OpId op : model->main().ops)
        if (ipuCount > 1 && ipus.at(op) >= ipuCount)
            throw Error(problemAt(
                *model, op, text("It is on IPU {}, and a replica has {}.", ipus.at(op), counted(ipuCount, "IPU"))));

    ModelEdit edit(model);
    Placed placed;
    Numbers stages;
    Numbers phases;
    if (settings.execution == IpuSettings::Execution::Pipelined && ipuCount > 1) {
        stages = anyOpHas(*model, &OpAnnotations::stage)
                     ? completed(*model, [](const Op& op) { return annotationsOf(op).stage; })
                     : ipus;
        placed.stages = closeGaps(stages);
        putStagesOnOneIpuEach(*model, stages, ipus);
        passInputsOn(edit, stages, ipus);
    } else if (settings.execution == IpuSettings::Execution::Phased) {
        phases = completed(*model, [](const Op& op) { return annotationsOf(op).phase; });
        placed.phases = closeGaps(phases);
        // PopART has the even phases on the even IPUs.
        for (const auto& [op, phase] : phases)
            if (placed.phases > 1 && ipuCount > 1 && (phase - ipus.at(op)) % 2 != 0)
                ipus[op] = phase % ipuCount;
    }

    for (const GraphId graph : allGraphs(edit.model())) {
        for (const OpId op : std::vector(edit.model()[graph].ops)) {
            const OpId owner = enclosingOpIn(edit.model(), op, model->mainGraph);
            std::erase_if(edit.change(op).attributes, isPlacementAttribute);
            if (ipuCount > 1)
                edit.setAttribute(op, kIpuAttribute, int64_t{ipus.at(owner)});
            if (placed.stages > 1)
                edit.setAttribute(op, kStageAttribute, int64_t{stages.at(owner)});
            if (placed.phases > 1)
                edit.setAttribute(op, kPhaseAttribute, int64_t{phases.at(owner)});
            writeProductOptions(edit, op, settings);
            writeMarks(edit, op, settings, placed.stages > 1);
        }
    }
    placed.model = edit.finish();
    return placed;
}

} // namespace tensorloom::popart
