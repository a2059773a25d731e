#include "ui/document/navigation.h"

#include "engine/edits/wiring.h"
#include "engine/graph/queries.h"

namespace tensorloom::ui {
namespace {

std::optional<Part> neighbourOf(const Model& model, const Part& part, bool isDownstream) {
    TensorId tensor = tensorOf(model, part);
    if (!isDownstream && part.kind == Part::Kind::Op)
        tensor = model[part.op].operand(mainOperandOf(model, part.op).index);
    if (!tensor)
        return {};
    if (!isDownstream)
        return originOf(model, tensor);
    if (!model[tensor].readers.empty() && part.kind != Part::Kind::Output)
        return Part::of(model[tensor].readers[0].op);
    return isOutput(model, tensor) ? std::optional(Part::output(tensor)) : std::nullopt;
}

} // namespace

std::vector<GraphId> graphsInside(const Model& model, OpId op) {
    const Function* function = calledFunction(model, model[op]);
    return function ? std::vector{function->graph} : bodiesOf(model[op]);
}

void enterGraph(Document& document, OpId through, GraphId graph) {
    document.select({});
    document.changePerspective([&](Perspective& next) { next.levels.push_back({through, graph}); });
}

void enterSelection(Document& document) {
    if (const std::optional<Part> part = document.onlySelected(); part && part->kind == Part::Kind::Op)
        if (const std::vector<GraphId> inside = graphsInside(document.model(), part->op); !inside.empty())
            enterGraph(document, part->op, inside[0]);
}

void leaveGraph(Document& document) {
    if (document.perspective().levels.empty())
        return;
    const OpId through = document.perspective().levels.back().through;
    document.changePerspective([](Perspective& next) { next.levels.pop_back(); });
    document.reveal({Part::of(through)});
}

void setFolded(Document& document, const layout::Group& group, bool isFolded) {
    document.select({});
    document.changePerspective([&](Perspective& next) { next.folds.isFolded[group.key] = isFolded; });
}

void foldEverything(Document& document, layout::FoldState::Default how) {
    document.changePerspective([&](Perspective& next) { next.folds = {.byDefault = how}; });
}

void walk(Document& document, bool isDownstream) {
    const Model& model = document.model();
    const Graph& graph = model[document.graph()];
    if (!document.selection().empty()) {
        if (const std::optional<Part> next = neighbourOf(model, *document.selection().begin(), isDownstream))
            document.reveal({*next});
    } else if (!graph.inputs.empty()) {
        document.reveal({Part::source(graph.inputs[0].tensor)});
    } else if (!graph.ops.empty()) {
        document.reveal({Part::of(graph.ops[0])});
    }
}

void selectAll(Document& document) {
    const Graph& graph = document.model()[document.graph()];
    Parts parts;
    for (const OpId op : graph.ops)
        parts.insert(Part::of(op));
    for (const Declaration& input : graph.inputs)
        parts.insert(Part::source(input.tensor));
    for (const Declaration& output : graph.outputs)
        parts.insert(Part::output(output.tensor));
    for (const TensorId weights : graph.weights)
        if (document.model()[weights].readers.empty())
            parts.insert(Part::source(weights));
    document.select(std::move(parts));
}

} // namespace tensorloom::ui
