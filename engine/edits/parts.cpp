#include "engine/edits/parts.h"

#include "engine/edits/notes.h"
#include "engine/graph/queries.h"
#include "engine/search/search.h"

namespace tensorloom {

bool exists(const Model& model, const Part& part) {
    if (part.kind == Part::Kind::Op)
        return model.ops.find(part.op) != nullptr;
    if (part.kind == Part::Kind::Note)
        return findNote(model, part.index) != nullptr;
    if (!model.tensors.find(part.tensor))
        return false;
    if (part.kind == Part::Kind::Output)
        return isOutput(model, part.tensor);
    return !part.op || (model.ops.find(part.op) && model[part.op].operand(part.index) == part.tensor);
}

std::optional<Part> partNamed(const Model& model, std::string_view name) {
    if (const OpId op = findOp(model, model.mainGraph, name))
        return Part::of(op);
    const TensorId tensor = findTensor(model, model.mainGraph, name);
    return tensor ? std::optional(originOf(model, tensor)) : std::nullopt;
}

Result<Parts> partsNamed(const Model& model, const std::string& nameOrSearch, const Shapes* shapes) {
    if (const std::optional<Part> part = partNamed(model, nameOrSearch))
        return Parts{*part};
    return search(model, nameOrSearch, shapes).transform([&](const std::vector<SearchHit>& hits) {
        Parts parts;
        for (const SearchHit& hit : hits)
            parts.insert(hit.op ? Part::of(hit.op) : originOf(model, hit.tensor));
        return parts;
    });
}

std::vector<OpId> opsAmong(const Parts& parts) {
    std::vector<OpId> ops;
    for (const Part& part : parts)
        if (part.kind == Part::Kind::Op)
            ops.push_back(part.op);
    return ops;
}

Parts partsOf(std::span<const OpId> ops) {
    Parts parts;
    for (const OpId op : ops)
        parts.insert(parts.end(), Part::of(op));
    return parts;
}

GraphId graphOf(const Model& model, const Part& part) {
    if (part.kind == Part::Kind::Note)
        return findNote(model, part.index)->graph;
    return part.op ? model[part.op].graph : model[part.tensor].graph;
}

TensorId tensorOf(const Model& model, const Part& part) {
    return part.kind == Part::Kind::Op ? model[part.op].result(0) : part.tensor;
}

Part originOf(const Model& model, TensorId tensor) {
    const OpId producer = model[tensor].producer.op;
    return producer ? Part::of(producer) : Part::source(tensor);
}

std::optional<Position> positionOf(const Model& model, const Part& part) {
    switch (part.kind) {
    case Part::Kind::Op: return annotationsOf(model[part.op]).position;
    case Part::Kind::Source: return annotationsOf(model[part.tensor]).sourcePosition;
    case Part::Kind::Output: return annotationsOf(model[part.tensor]).outputPosition;
    case Part::Kind::Note: return findNote(model, part.index)->position;
    case Part::Kind::Wire: break;
    }
    return {};
}

void setPosition(ModelEdit& edit, const Part& part, std::optional<Position> position) {
    if (part.kind == Part::Kind::Wire || positionOf(edit.model(), part) == position)
        return;
    if (part.kind == Part::Kind::Op)
        annotate(edit.change(part.op), [&](OpAnnotations& op) { op.position = position; });
    else if (part.kind == Part::Kind::Note)
        changeNote(edit, part.index, [&](Note& note) { note.position = position.value_or(note.position); });
    else
        annotate(edit.change(part.tensor), [&](TensorAnnotations& tensor) {
            (part.kind == Part::Kind::Source ? tensor.sourcePosition : tensor.outputPosition) = position;
        });
}

void placeAfter(ModelEdit& edit, OpId op, TensorId source) {
    const Model& model = edit.model();
    const Part origin = originOf(model, source);
    if (positionOf(model, origin) || (origin.op && annotationsOf(model[origin.op]).follows))
        annotate(edit.change(op), [](OpAnnotations& annotations) { annotations.follows = true; });
}

TensorId addResultFor(ModelEdit& edit, OpId op) {
    return edit.addTensor(edit.model()[op].graph, edit.uniqueTensorName(displayName(edit.model(), op) + "_out"));
}

Result<Snapshot> edited(const Snapshot& model, const std::function<void(ModelEdit&)>& change) {
    return attempt([&] {
        ModelEdit edit(model);
        change(edit);
        return edit.finish();
    });
}

Result<Snapshot> moveParts(const Snapshot& model, const std::map<Part, Position>& positions) {
    return edited(model, [&](ModelEdit& edit) {
        for (const auto& [part, position] : positions) {
            setPosition(edit, part, position);
        }
    });
}

Result<Snapshot> forgetPositions(const Snapshot& model, GraphId graph) {
    return edited(model, [&](ModelEdit& edit) {
        for (const OpId op : (*model)[graph].ops) {
            setPosition(edit, Part::of(op), {});
            if (annotationsOf((*model)[op]).follows)
                annotate(edit.change(op), [](OpAnnotations& annotations) { annotations.follows.reset(); });
        }
        for (const TensorId tensor : tensorsOf(*model, graph))
            setPosition(edit, Part::source(tensor), {});
        for (const Declaration& output : (*model)[graph].outputs)
            setPosition(edit, Part::output(output.tensor), {});
    });
}

} // namespace tensorloom
