#pragma once

// The attributes with which PopART's files say where and how an op runs.

#include "engine/graph/model.h"

namespace tensorloom {

inline constexpr std::string_view kIpuAttribute = "__ipu_number";
inline constexpr std::string_view kStageAttribute = "__pipeline_stage";
inline constexpr std::string_view kPhaseAttribute = "__execution_phase";
inline constexpr std::string_view kRecomputeAttribute = "__recompute_output_in_backward_pass";
inline constexpr std::string_view kPriorityAttribute = "__schedule_priority";
inline constexpr std::string_view kMemoryAttribute = "__available_memory";
inline constexpr std::string_view kPartialsAttribute = "__partials_type";

// The values of kRecomputeAttribute.
inline constexpr int64_t kCheckpoint = 1;
inline constexpr int64_t kRecompute = 2;

bool isPlacementAttribute(const Attribute& attribute);

// Marks the main graph's ops as their attributes say, and chooses IPU settings to match. The attributes stay.
// A value of the wrong type or out of range is ignored.
void readPlacementAttributes(Model& model);

// The op's attributes, with those above brought up to date where its marks have changed since they were read.
std::vector<Attribute> attributesFollowingMarks(const Op& op);

// Says in the model's metadata that so many consecutive replicas share each of these weights.
void setReplicaGroups(Model& model, std::span<const std::string> weights, int replicasInAGroup);

// Whether readPlacementAttributes() would give back all that the editor knows of the model.
bool attributesImplyEditorState(const Model& model);

} // namespace tensorloom
