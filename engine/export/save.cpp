#include "engine/export/save.h"

#include "engine/export/fixed_values.h"
#include "engine/export/raw_columns.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/description.h"
#include "engine/onnx/placement_attributes.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/change_opset.h"
#include "engine/rewrite/write_out.h"
#include "engine/shapes/stored_types.h"

#include <nlohmann/json.hpp>

#include <unordered_set>

namespace tensorloom {
namespace {

// ONNX's checker wants the ops in order, and ONNX Runtime wants their names to differ.
Snapshot tidied(const Snapshot& model) {
    ModelEdit edit(model);
    for (const GraphId graph : allGraphs(*model)) {
        if (!isInOrder(*model, graph))
            edit.change(graph).ops = sortedOps(*model, graph);
        std::unordered_set<std::string_view> names;
        for (const OpId op : (*model)[graph].ops)
            if (const std::string& name = (*model)[op].name; !name.empty() && !names.insert(name).second)
                edit.renameOp(op, edit.uniqueOpName(name));
    }
    return edit.finish();
}

// Of a model that came with PopART's attributes.
Snapshot withCurrentPlacement(const Snapshot& model) {
    ModelEdit edit(model);
    for (const OpId op : model->main().ops)
        if (std::ranges::any_of((*model)[op].attributes, isPlacementAttribute))
            edit.change(op).attributes = attributesFollowingMarks((*model)[op]);
    return edit.finish();
}

Snapshot withLabelsAsMetadata(const Snapshot& model) {
    const nlohmann::json labels = annotationsOf((*model)[model->main().outputs.front().tensor]).labels;
    return labels.empty() ? model
                          : orFail(setMetadata(model, "labels",
                                               labels.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
}

} // namespace

Result<Notices> writeChecked(const Snapshot& model, const std::filesystem::path& path, const WriteControl& control) {
    const Snapshot tidy = tidied(model);
    const Shapes shapes = inferShapes(*tidy);
    if (const Diagnostic* error = shapes.firstError())
        return std::unexpected(*error);
    return writeModel(*withCurrentTypes(tidy, shapes), path,
                      {.keepsEditorState = false, .runsChecker = true, .control = control});
}

Result<Notices> saveModel(const Snapshot& model, const std::filesystem::path& path, const WriteControl& control) {
    return writeModel(model->storedTypesMayBeStale ? *withCurrentTypes(model, inferShapes(*model)) : *model, path,
                      {.control = control});
}

Result<Notices> exportModel(const Snapshot& model, const std::filesystem::path& path, std::optional<int64_t> opset,
                            const WriteControl& control) {
    return attempt([&] {
        if (model->main().outputs.empty())
            fail("The model has no outputs, so there is nothing to export.");
        Notices notices;
        Snapshot plain =
            withFixedValuesAsDefaults(orFail(withStandardOps(withRawColumns(withLabelsAsMetadata(model)))));
        for (const Declaration& input : model->main().inputs)
            if (annotationsOf((*model)[input.tensor]).fixedValue && !(*plain)[input.tensor].isInput)
                notices.push_back(problemAt(*model, input.tensor,
                                            "Its fixed value is built in, so it is no longer an input.",
                                            Severity::Warning));
        if (opset) {
            plain = withOldestIrVersion(orFail(changeOpsetInliningIfNeeded(plain, *opset)));
            if (plain->functions.size() < model->functions.size())
                notices.push_back({.message = text("The calls are inlined, since opset {} has no way to say the "
                                                   "functions for all of them.",
                                                   *opset),
                                   .severity = Severity::Warning});
        }
        notices.append_range(orFail(writeChecked(withCurrentPlacement(plain), path, control)));
        return notices;
    });
}

} // namespace tensorloom
