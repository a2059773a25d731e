#include "tests/support/layers.h"

#include "engine/commands/edit.h"
#include "engine/edits/layer_edits.h"
#include "tests/support/graphs.h"

namespace tensorloom::test {

LayerTree layersIn(const Snapshot& model) {
    return findLayers(*model, model->mainGraph, inferShapes(*model));
}

std::string outlineOf(const Snapshot& model) {
    const LayerTree tree = layersIn(model);
    std::vector<std::string> titles;
    for (const int top : tree.top) {
        const LayerBox& box = tree.boxes[top];
        titles.push_back(box.title + (box.def == &kStack ? text(" × {}", box.children.size()) : "") +
                         (box.summary.empty() ? "" : " (" + box.summary + ")"));
    }
    return joined(titles);
}

Snapshot withAdded(Snapshot model, const std::vector<std::string>& typed) {
    for (const std::string& words : typed) {
        const PaletteQuery query = PaletteQuery::read(words);
        Placement placement = placementAfter(*model, model->main().outputs.back().tensor);
        placement.sizes = query.sizes;
        model = orFail(applyEdit(model, {"add", *searchPalette(query.words).front(), placement}));
    }
    return model;
}

Snapshot languageModel(int blocks) {
    return withAdded(parse("g (int64[batch, tokens] x) => (y) { y = Identity(x) }"),
                     {"embedding 16", "positions", text("transformer block x{}", blocks), "dense 50"});
}

} // namespace tensorloom::test
