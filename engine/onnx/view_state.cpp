#include "engine/onnx/view_state.h"

#include "engine/graph/queries.h"
#include "engine/graph/saved_view.h"
#include "engine/onnx/state_keys.h"

#include <nlohmann/json.hpp>

namespace tensorloom {
namespace {

using Json = nlohmann::json;

// Its graph's key, then its own.
Json placeOf(const Model& model, OpId op) {
    return Json::array({keyOf(model, model[op].graph), keyOf(model, op)});
}

Json placeOf(const Model& model, TensorId tensor) {
    return Json::array({keyOf(model, model[tensor].graph), keyOf(model[tensor].name)});
}

} // namespace

Json encodeView(const Model& model) {
    const SavedView view = savedViewOf(model);
    Json json;
    if (view.folding != SavedView::Folding::Automatic)
        json["folding"] = SavedView::kFoldingNames[std::to_underlying(view.folding)];
    for (const SavedView::Group& group : view.groups) {
        if (!model.ops.find(group.first) || !model.ops.find(group.last))
            continue;
        Json encoded{{"first", placeOf(model, group.first)}, {"last", placeOf(model, group.last)}};
        if (group.isFolded)
            encoded["folded"] = *group.isFolded;
        if (group.position)
            encoded["position"] = {{"x", group.position->x}, {"y", group.position->y}};
        json["groups"].push_back(std::move(encoded));
    }
    if (view.columnHeight > 0)
        json["column_height"] = view.columnHeight;
    for (const OpId op : view.breakpoints)
        if (model.ops.find(op))
            json["breakpoints"].push_back(placeOf(model, op));
    for (const TensorId tensor : view.watches)
        if (model.tensors.find(tensor))
            json["watches"].push_back(placeOf(model, tensor));
    if (annotationsOf(model).lesson && (view.lessonStep > 0 || !view.stepsDone.empty()))
        json["lesson"] = {{"step", view.lessonStep}, {"done", view.stepsDone}};
    return json;
}

void applyView(const Json& json, Model& model) {
    if (!json.is_object())
        return;
    using Place = std::pair<std::string, std::string>;
    std::map<Place, OpId> ops;
    std::map<Place, TensorId> tensors;
    for (const GraphId graph : allGraphs(model)) {
        const std::string key = keyOf(model, graph);
        for (const OpId op : model[graph].ops)
            ops.emplace(Place(key, keyOf(model, op)), op);
        for (const TensorId tensor : json.contains("watches") ? tensorsOf(model, graph) : std::vector<TensorId>())
            tensors.emplace(Place(key, keyOf(model[tensor].name)), tensor);
    }
    SavedView view;
    if (const auto* name = std::ranges::find(SavedView::kFoldingNames, json.value("folding", ""));
        name != std::end(SavedView::kFoldingNames))
        view.folding = static_cast<SavedView::Folding>(name - SavedView::kFoldingNames);
    for (const Json& saved : json.value("groups", Json::array())) {
        SavedView::Group group{ops[saved.at("first").get<Place>()], ops[saved.at("last").get<Place>()]};
        if (saved.contains("folded"))
            group.isFolded = saved["folded"].get<bool>();
        if (saved.contains("position"))
            group.position = Position{saved["position"].value("x", 0.0), saved["position"].value("y", 0.0)};
        if (group.first && group.last)
            view.groups.push_back(group);
    }
    view.columnHeight = json.value("column_height", 0.0);
    for (const Json& place : json.value("breakpoints", Json::array()))
        view.breakpoints.insert(ops[place.get<Place>()]);
    for (const Json& place : json.value("watches", Json::array()))
        view.watches.insert(tensors[place.get<Place>()]);
    view.breakpoints.erase(OpId{});
    view.watches.erase(TensorId{});
    const Json lesson = json.value("lesson", Json::object());
    view.lessonStep = lesson.value("step", 0);
    view.stepsDone = lesson.value("done", std::set<int>());
    annotate(model, [&](ModelAnnotations& notes) { notes.view = std::make_shared<const SavedView>(std::move(view)); });
}

} // namespace tensorloom
