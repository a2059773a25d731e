#pragma once

// Each kind of annotation lists its fields once, as `field(key, member)`. Saved files and commands both go by these
// keys, so a key never changes.

#include "engine/graph/ipu_settings.h"
#include "engine/graph/lesson.h"
#include "engine/graph/run_record.h"
#include "engine/graph/training_setup.h"

#include <ranges>

namespace tensorloom {

// The names of an enumeration's values, in order.
template <class Enum>
inline constexpr std::span<const std::string_view> kNamesOf;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<OpRole> = kOpRoleNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<Policy> = kPolicyNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<Partials> = kPartialsNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<Initialiser::Kind> = Initialiser::kNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<LessonCheck::Kind> = LessonCheck::kNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<TrainingSetup::Loss> = TrainingSetup::kLossNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<TrainingSetup::Optimiser> = TrainingSetup::kOptimiserNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<TrainingSetup::Schedule> = TrainingSetup::kScheduleNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<TrainingSetup::Augmentation> =
    TrainingSetup::kAugmentationNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<TrainingSetup::Start> = TrainingSetup::kStartNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<DataSource::Use> = DataSource::kUseNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<DataSource::Tokens> = DataSource::kTokenNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<IpuSettings::Chip> = IpuSettings::kChipNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<IpuSettings::Sharding> = IpuSettings::kShardingNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<IpuSettings::Execution> = IpuSettings::kExecutionNames;
template <>
inline constexpr std::span<const std::string_view> kNamesOf<IpuSettings::Recomputing> = IpuSettings::kRecomputingNames;

void eachField(OpAnnotations& op, auto&& field) {
    field("position", op.position);
    field("follows", op.follows);
    field("priority", op.priority);
    field("phase", op.phase);
    field("stage", op.stage);
    field("pinned", op.isPinned);
    field("tags", op.tags);
    field("bypass", op.bypass);
    field("origin", op.origin);
    field("recomputes", op.recomputes);
    field("ipu", op.placement);
    field("role", op.role);
}

void eachField(CallOrigin& origin, auto&& field) {
    field("tensors", origin.tensors);
    field("ops", origin.ops);
    field("rules", origin.rules);
}

void eachField(CallOrigin::FormerOp& op, auto&& field) {
    field("name", op.name);
    field("tags", op.tags);
    field("priority", op.priority);
    field("position", op.position);
}

void eachField(CallOrigin::FormerRule& rule, auto&& field) {
    field("earlier", rule.earlier);
    field("later", rule.later);
    field("tied", rule.isTied);
}

void eachField(TensorAnnotations& tensor, auto&& field) {
    field("source_position", tensor.sourcePosition);
    field("output_position", tensor.outputPosition);
    field("trainable", tensor.trainable);
    field("tags", tensor.tags);
    field("initialiser", tensor.initialiser);
    field("fixed_value", tensor.fixedValue);
    field("loss", tensor.isLoss);
    field("stops_gradient", tensor.stopsGradient);
    field("labels", tensor.labels);
    field("columns", tensor.columns);
}

void eachField(PreparedColumn& column, auto&& field) {
    field("name", column.name);
    field("categories", column.categories);
    field("words", column.holdsWords);
    field("fill", column.fill);
    field("mean", column.mean);
    field("deviation", column.deviation);
}

void eachField(Initialiser& initialiser, auto&& field) {
    field("kind", initialiser.kind);
    field("seed", initialiser.seed);
    field("value", initialiser.value);
}

void eachField(Note& note, auto&& field) {
    field("text", note.text);
    field("x", note.position.x);
    field("y", note.position.y);
}

void eachField(ModelAnnotations& model, auto&& field) {
    field("symbols", model.symbols);
    field("training", model.training);
    field("ipu", model.ipu);
    field("lesson", model.lesson);
    field("run", model.record);
}

void eachField(RunRecord& run, auto&& field) {
    field("number", run.number);
    field("epochs", run.epochsDone);
    field("training_loss", run.trainingLoss);
    field("held_out_loss", run.heldOutLoss);
    field("training_accuracy", run.trainingAccuracy);
    field("held_out_accuracy", run.heldOutAccuracy);
    field("best_epoch", run.bestEpoch);
    field("diverged", run.hasDiverged);
    field("layers", run.layers);
}

void eachField(RunRecord::Layer& layer, auto&& field) {
    field("title", layer.title);
    field("settings", layer.settings);
    field("gradient", layer.gradient);
    field("dead", layer.deadShare);
}

void eachField(Lesson& lesson, auto&& field) {
    field("title", lesson.title);
    field("steps", lesson.steps);
}

void eachField(LessonStep& step, auto&& field) {
    field("title", step.title);
    field("text", step.words);
    field("highlights", step.highlights);
    field("panel", step.panel);
    field("backward", step.showsBackward);
    field("check", step.check.kind);
    field("subject", step.check.subject);
    field("value", step.check.value);
    field("afterword", step.afterword);
    field("hint", step.hint);
    field("markdown", step.isMarkdown);
}

void eachField(DataSource& source, auto&& field) {
    field("data", source.name);
    field("targets", source.targets);
    field("prepare", source.prepares);
    field("columns", source.columns);
    field("side", source.side);
    field("tokens", source.tokens);
    field("context", source.context);
}

void eachField(TrainingSetup& setup, auto&& field) {
    eachField(setup.data, field);
    field("loss", setup.loss);
    field("optimiser", setup.optimiser);
    field("rate", setup.rate);
    field("momentum", setup.momentum);
    field("weight_decay", setup.weightDecay);
    field("batch", setup.batch);
    field("epochs", setup.epochs);
    field("validation", setup.validation);
    field("seed", setup.seed);
    field("memory_budget", setup.memoryBudget);
    field("schedule", setup.schedule);
    field("warm_up", setup.warmUp);
    field("patience", setup.patience);
    field("clip", setup.clip);
    field("augment", setup.augmentation);
    field("reconstruct", setup.reconstructs);
    field("start", setup.start);
}

void eachField(IpuPlacement& placement, auto&& field) {
    field("number", placement.ipu);
    field("memory_proportion", placement.memoryProportion);
    field("half_partials", placement.hasHalfPartials);
}

void eachField(IpuSettings& settings, auto&& field) {
    field("chip", settings.chip);
    field("ipus", settings.ipus);
    field("training", settings.isTraining);
    field("memory_proportion", settings.memoryProportion);
    field("partials", settings.partials);
    field("float16", settings.storesFloat16);
    field("stochastic_rounding", settings.roundsStochastically);
    field("outlining", settings.outlines);
    field("sharding", settings.sharding);
    field("shares", settings.shares);
    field("execution", settings.execution);
    field("phases", settings.phases);
    field("replicas", settings.replicas);
    field("micro_batches", settings.microBatches);
    field("batch_serialisation", settings.batchSerialisation);
    field("weight_groups", settings.weightGroups);
    field("recomputing", settings.recomputing);
    field("offload_optimiser", settings.offloadsOptimiser);
}

void eachField(Position& position, auto&& field) {
    field("x", position.x);
    field("y", position.y);
}

void eachField(SymbolSettings& symbol, auto&& field) {
    field("min", symbol.range.low);
    field("max", symbol.range.high);
    field("value", symbol.value);
}

template <class T>
concept HasFields = requires(T record) { eachField(record, [](const char*, auto&) {}); };
template <class T>
concept OptionalLike = requires(T value) { value.has_value(); };
template <class T>
concept SharedLike = requires(T value) { value.use_count(); };
template <class T>
concept MapLike = requires { typename T::mapped_type; };
template <class T>
concept ListLike = std::ranges::range<T> && !MapLike<T> && !std::is_same_v<T, std::string>;

} // namespace tensorloom
