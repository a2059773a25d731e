// Rewrites of the whole model, and making and taking apart functions and bodies.

#include "engine/commands/command.h"
#include "engine/commands/recipe.h"
#include "engine/edits/functions.h"
#include "engine/edits/precision.h"
#include "engine/outline/enclosing.h"
#include "engine/outline/inlining.h"
#include "engine/outline/outlining.h"
#include "engine/precision/shrinking.h"
#include "engine/rewrite/extract.h"
#include "engine/rewrite/merge.h"
#include "engine/rewrite/simplify.h"
#include "engine/targets/ipu/sequence_matcher.h"

#include <cmath>

namespace tensorloom {
namespace {

Made mergeModel(const Snapshot& model, const Snapshot& other, bool joinsEqualNames,
                const std::map<std::string, std::string>& feeds) {
    using enum MergeOptions::EqualNames;
    const Merged merged = orFail(merge(model, other, {joinsEqualNames ? Join : Rename, feeds}));
    return {merged.model, partsOf(merged.added)};
}

Result<Snapshot> extractPart(const Snapshot& model, const std::vector<TensorId>& inputs,
                             std::vector<TensorId> outputs) {
    if (outputs.empty())
        outputs.assign_range(model->main().outputs | std::views::transform(&Declaration::tensor));
    return extract(model, inputs, outputs);
}

Result<Snapshot> outlineAll(const Snapshot& model, GraphId graph, std::optional<double> threshold, bool isForDevice,
                            const Shapes& shapes, const std::stop_token& stop) {
    const int leastSaving = static_cast<int>(std::ceil(std::clamp(threshold.value_or(1), 0.0, 1e9)));
    return outlineRepeats(
        model,
        isForDevice ? findDeviceRepeats(*model, graph, shapes, threshold.value_or(1), stop)
                    : findRepeats(*model, graph, {.leastSaving = leastSaving, .shapes = &shapes, .stop = stop}),
        stop);
}

Snapshot quantize(const Snapshot& model, NumberFormat format, const ExampleSource& data, std::vector<OpId> kept,
                  std::optional<double> leastSqnr, const std::stop_token& stop) {
    const Shrinking shrinking(model, format, orFail(readExamples(*model, data, stop)), stop);
    return shrinking.keeping(leastSqnr ? shrinking.keptToReach(*leastSqnr, std::move(kept), stop) : kept);
}

Result<Made> applyRecipe(const Snapshot& model, std::string_view recipe, const std::stop_token& stop) {
    return replay(model, recipe, {.stop = stop});
}

Made makeFunction(const Snapshot& model, std::span<const OpId> ops, std::string_view name) {
    const Outlined made = orFail(outlineSelection(model, ops, name));
    return {made.model, partsOf(made.calls)};
}

Made makeFunctionOfAll(const Snapshot& model, const std::vector<std::vector<OpId>>& instances, std::string_view name) {
    const Outlined made = orFail(outlineInstances(model, instances, name));
    return {made.model, {Part::of(made.calls.front())}};
}

Made inlineSome(const Snapshot& model, std::span<const OpId> calls) {
    const Inlined inlined = orFail(inlineCalls(model, calls));
    return {inlined.model, partsOf(inlined.ops)};
}

Made madeOfEnclosing(const Result<Enclosed>& enclosed) {
    return {orFail(enclosed).model, {Part::of(enclosed->op)}};
}

Made makeIf(const Snapshot& model, std::span<const OpId> ops, const std::map<TensorId, TensorId>& otherwise) {
    return madeOfEnclosing(makeConditional(model, ops, otherwise));
}

Made makeLoopOf(const Snapshot& model, std::span<const OpId> ops, int64_t trips) {
    return madeOfEnclosing(makeLoop(model, ops, trips));
}

Made makeScanOf(const Snapshot& model, std::span<const OpId> ops) {
    return madeOfEnclosing(makeScan(model, ops));
}

} // namespace

std::vector<Command> rewritingCommands() {
    return {
        command("simplify", "Simplify", "Folds constants, and removes identities, duplicates and unused ops.", {},
                simplify)
            .keepingMeaning(),
        command("remove_unused", "Remove Unused", "Removes the ops, weights and functions that no output depends on.",
                {}, removeUnused)
            .keepingMeaning(),
        command("apply", "Apply Recipe", "Carries out the steps of a recipe, which is given as its text.", {"recipe"},
                applyRecipe),
        command("extract", "Extract", "Keeps only what computes some tensors, or the outputs, from some others.",
                {"inputs", "outputs"}, extractPart),
        command("merge", "Merge", "Adds another model's ops, weights and outputs, and feeds its inputs by name.",
                {"other", "joins_equal_names", "feeds"}, mergeModel),
        command("change_opset", "Change Opset", "Says the same in another version of ONNX's ops.", {"opset"},
                changeOpsetInliningIfNeeded)
            .keepingMeaning(),
        command("keep_in_float32", "Keep in Float32", "Has half-precision ops compute in float32.", {"ops"},
                keepInFloat32),
        command("quantize", "Shrink",
                "Converts to float16, int8 or int4, calibrated on examples. Some ops, or the fewest layers that it "
                "takes to reach an SQNR, stay as they are.",
                {"to", "data", "keep", "min_sqnr"}, quantize),
        command("outline", "Outline All Repeats",
                "Stores each repeated block that passes the threshold once, as a function.",
                {"graph", "threshold", "for_device"}, outlineAll)
            .keepingMeaning(),
        command("make_function", "Make Function", "Makes ops one call of a new function.", {"ops", "name"},
                makeFunction)
            .keepingMeaning(),
        command("make_function_of_all", "Make Function", "Makes each instance of a block a call of one new function.",
                {"instances", "name"}, makeFunctionOfAll)
            .keepingMeaning(),
        command("inline", "Inline", "Puts the function's ops in the place of each call.", {"calls"}, inlineSome)
            .keepingMeaning(),
        command("inline_all", "Inline All", "Expands every call, and removes the functions.", {}, inlineAll)
            .keepingMeaning(),
        command("detach", "Detach", "Gives a call a function of its own.", {"call"}, detachCall).keepingMeaning(),
        command("rename_function", "Rename Function", "Renames the function of a call.", {"call", "name"},
                renameFunction),
        command("make_if", "Make Conditional",
                "Moves ops into a branch of an If. The other gives these tensors, or zeros.", {"ops", "otherwise"},
                makeIf),
        command("make_loop", "Make Loop", "Moves ops into the body of a Loop.", {"ops", "trips"}, makeLoopOf),
        command("make_scan", "Make Scan", "Runs ops on one item of the first axis at a time.", {"ops"}, makeScanOf),
    };
}

} // namespace tensorloom
