#include "engine/export/save.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/shapes/stored_types.h"
#include "engine/transforms/change_opset.h"
#include "engine/transforms/write_out.h"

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

} // namespace

Result<Notices> saveModel(const Snapshot& model, const std::filesystem::path& path, const WriteControl& control) {
    return writeModel(model->storedTypesMayBeStale ? *withCurrentTypes(model, inferShapes(*model)) : *model, path,
                      {.control = control});
}

Result<Notices> exportModel(const Snapshot& model, const std::filesystem::path& path, std::optional<int64_t> opset,
                            const WriteControl& control) {
    return attempt([&] {
        if (model->main().outputs.empty())
            fail("The model has no outputs, so there is nothing to export.");
        const Snapshot standard = orFail(withStandardOps(model));
        const Snapshot plain = tidied(opset ? orFail(changeOpset(standard, *opset)) : standard);
        const Shapes shapes = inferShapes(*plain);
        if (const Diagnostic* error = shapes.firstError())
            throw Error(*error);
        return orFail(writeModel(*withCurrentTypes(plain, shapes), path,
                                 {.keepsEditorState = false, .runsChecker = true, .control = control}));
    });
}

} // namespace tensorloom
