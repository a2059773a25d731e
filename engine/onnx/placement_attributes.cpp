#include "engine/onnx/placement_attributes.h"

#include "engine/graph/ipu_settings.h"
#include "engine/graph/queries.h"
#include "engine/onnx/editor_state.h"
#include "engine/onnx/proto.h"

#include <algorithm>
#include <cmath>

namespace tensorloom {
namespace {

constexpr int64_t kMostStages = 1 << 16;

bool isPlaced(const Op& op) {
    return std::ranges::any_of(op.attributes, isPlacementAttribute);
}

std::optional<int> indexBelow(int64_t end, const Op& op, std::string_view name) {
    const auto* index = op.attribute<int64_t>(name);
    return index && *index >= 0 && *index < end ? std::optional(static_cast<int>(*index)) : std::nullopt;
}

void read(const Op& op, OpAnnotations& marks) {
    IpuPlacement placement{.ipu = indexBelow(IpuSettings::kMostIpus, op, kIpuAttribute)};
    if (const auto* share = op.attribute<float>(kMemoryAttribute); share && *share > 0 && *share <= 1)
        placement.memoryProportion = std::stod(text("{}", *share)); // 0.3, and not 0.30000001
    if (const auto* partials = op.attribute<std::string>(kPartialsAttribute))
        placement.hasHalfPartials = lowerCase(*partials) == "half";
    if (placement != IpuPlacement{})
        marks.placement = std::make_shared<const IpuPlacement>(placement);
    marks.stage = indexBelow(kMostStages, op, kStageAttribute);
    marks.phase = indexBelow(kMostStages, op, kPhaseAttribute);
    if (const auto* priority = op.attribute<float>(kPriorityAttribute); priority && std::isfinite(*priority))
        marks.priority = *priority;
    if (const auto* how = op.attribute<int64_t>(kRecomputeAttribute);
        how && (*how == kCheckpoint || *how == kRecompute))
        marks.recomputes = *how == kRecompute;
}

} // namespace

bool isPlacementAttribute(const Attribute& attribute) {
    constexpr std::array kNames{kIpuAttribute,      kStageAttribute,  kPhaseAttribute,   kRecomputeAttribute,
                                kPriorityAttribute, kMemoryAttribute, kPartialsAttribute};
    return attribute.name.starts_with("__") && std::ranges::contains(kNames, attribute.name);
}

void readPlacementAttributes(Model& model) {
    IpuSettings settings;
    for (const OpId id : model.main().ops) {
        if (!isPlaced(model[id]))
            continue;
        Op& op = model.ops.change(id);
        annotate(op, [&](OpAnnotations& marks) { read(op, marks); });
        settings.ipus = std::max(settings.ipus, placementOf(op).ipu.value_or(0) + 1);
        if (annotationsOf(op).stage > 0)
            settings.execution = IpuSettings::Execution::Pipelined;
        if (annotationsOf(op).phase > 0)
            settings.execution = IpuSettings::Execution::Phased;
    }
    if (settings != IpuSettings{})
        annotate(model, [&](ModelAnnotations& notes) { notes.ipu = std::make_shared<const IpuSettings>(settings); });
}

std::vector<Attribute> attributesFollowingMarks(const Op& op) {
    Op stated = op;
    stated.annotations = nullptr;
    annotate(stated, [&](OpAnnotations& marks) { read(op, marks); });
    std::vector<Attribute> attributes = op.attributes;
    const auto follow = [&](std::string_view name, const auto& before, const auto& now, const auto& asValue) {
        const auto attribute = std::ranges::find(attributes, name, &Attribute::name);
        if (attribute == attributes.end() || before == now)
            return;
        if (now)
            attribute->value = asValue(*now);
        else
            attributes.erase(attribute);
    };
    const auto whole = [](int number) { return int64_t{number}; };
    const auto real = [](double number) { return static_cast<float>(number); };
    const OpAnnotations& before = annotationsOf(stated);
    const OpAnnotations& now = annotationsOf(op);
    follow(kIpuAttribute, placementOf(stated).ipu, placementOf(op).ipu, whole);
    follow(kMemoryAttribute, placementOf(stated).memoryProportion, placementOf(op).memoryProportion, real);
    follow(kPartialsAttribute, placementOf(stated).hasHalfPartials, placementOf(op).hasHalfPartials,
           [](bool isHalf) { return std::string(isHalf ? "half" : "float"); });
    follow(kStageAttribute, before.stage, now.stage, whole);
    follow(kPhaseAttribute, before.phase, now.phase, whole);
    follow(kPriorityAttribute, before.priority, now.priority, real);
    follow(kRecomputeAttribute, before.recomputes, now.recomputes,
           [](bool recomputes) { return int64_t{recomputes ? kRecompute : kCheckpoint}; });
    return attributes;
}

void setReplicaGroups(Model& model, std::span<const std::string> weights, int replicasInAGroup) {
    constexpr int kConsecutive = 1;
    onnx::ModelProto proto;
    proto.set_producer_name("tensorloom");
    proto.set_producer_version(TENSORLOOM_VERSION);
    for (const std::string& name : weights) {
        for (const auto& [key, value] :
             {std::pair{"__comm_group_type/", kConsecutive}, {"__comm_group_size/", replicasInAGroup}}) {
            auto& entry = *proto.add_metadata_props();
            entry.set_key(key + name);
            entry.set_value(std::to_string(value));
        }
    }
    model.unmodelled = std::make_shared<const Unmodelled>(proto.SerializeAsString());
}

bool attributesImplyEditorState(const Model& model) {
    if (std::ranges::none_of(model.main().ops, [&](OpId op) { return isPlaced(model[op]); }))
        return false;
    Model implied = model;
    implied.annotations = nullptr;
    for (const GraphId graph : allGraphs(model)) {
        for (const OpId op : model[graph].ops) {
            implied.ops.change(op).annotations = nullptr;
            implied.ops.change(op).created = 0;
        }
        for (const TensorId tensor : tensorsOf(model, graph))
            implied.tensors.change(tensor).annotations = nullptr;
    }
    readPlacementAttributes(implied);
    return encodeEditorState(implied) == encodeEditorState(model);
}

} // namespace tensorloom
