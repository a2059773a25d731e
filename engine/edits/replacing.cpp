#include "engine/edits/replacing.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/outline/region.h"

namespace tensorloom {
namespace {

void keepOperands(ModelEdit& edit, OpId id, const Op& former, const OpSchema* formerSchema, int formerMain) {
    const Model& model = edit.model();
    const OpSchema& schema = *schemaOf(model, id);
    const int main = mainOperandOf(model, id).index;
    for (int index = 0; index < std::ssize(former.operands); ++index) {
        const TensorId tensor = former.operands[index];
        const int target = index == formerMain && model[id].operand(index) ? main : index;
        const PortSchema* port = schema.operand(target);
        const PortSchema* formerPort = formerSchema ? formerSchema->operand(index) : nullptr;
        if (!port || !tensor)
            continue;
        const bool isWanted = port->arity != PortSchema::Arity::Optional && !model[id].operand(target);
        if (isWanted || (formerPort && formerPort->name == port->name)) {
            const TensorId made = model[id].operand(target);
            edit.setOperand(id, target, tensor);
            dropIfOrphaned(edit, made);
        }
    }
}

void replaceOp(ModelEdit& edit, OpId id, const PaletteEntry& entry, const LayerSizes& sizes) {
    const Model& model = edit.model();
    const Op former = model[id];
    const OpSchema* formerSchema = schemaOf(model, id);
    const int formerMain = mainOperandOf(model, id).index;
    for (const Attribute& attribute : former.attributes)
        edit.removeAttribute(id, attribute.name);
    if (const size_t at = former.name.find(former.type); at != std::string::npos) // as exporters name ops
        edit.renameOp(id, edit.uniqueOpName(std::string(former.name).replace(at, former.type.size(), entry.type)));
    else if (former.name.starts_with(lowerCase(former.type)))
        edit.renameOp(id, edit.uniqueOpName(lowerCase(entry.type)));
    furnishOp(edit, id, entry, {}, sizes);
    keepOperands(edit, id, former, formerSchema, formerMain);
    for (const TensorId operand : former.operands)
        dropIfOrphaned(edit, operand);

    const OpSchema& schema = *schemaOf(model, id);
    for (const Attribute& attribute : former.attributes) {
        const AttributeSchema* described = schema.attribute(attribute.name);
        const bool isAsked = !sizes.window.empty() && (attribute.name == "kernel_shape" || attribute.name == "strides");
        if (described && described->kind == kindOf(attribute.value) && described->kind != AttributeKind::Graph &&
            !isAsked)
            edit.setAttribute(id, attribute.name, attribute.value);
    }
    std::vector<TensorId> results = model[id].results;
    for (; !schema.result(results.size() - 1); results.pop_back()) {
        if (!isUnused(model, results.back()))
            fail("{} has no result to take the place of '{}'.", entry.name, model[results.back()].name);
        if (results.back())
            edit.removeTensor(results.back());
    }
    edit.setResults(id, results);
}

TensorId flowInto(const Model& model, OpId op) {
    return tensorAt(model, {mainOperandOf(model, op)});
}

OpId bypassPartnerOf(const Model& model, OpId op) {
    const std::optional<int> number = annotationsOf(model[op]).bypass;
    if (const TensorId source = flowInto(model, op); source && number)
        for (const Port reader : model[source].readers)
            if (reader.op != op && annotationsOf(model[reader.op]).bypass == number &&
                isIdentity(model[reader.op]) != isIdentity(model[op]) && model[reader.op].result(0))
                return reader.op;
    return {};
}

void setBypassNumber(ModelEdit& edit, OpId op, std::optional<int> number) {
    annotate(edit.change(op), [&](OpAnnotations& annotations) { annotations.bypass = number; });
}

void swapFirstResults(ModelEdit& edit, OpId first, OpId second) {
    const TensorId ofFirst = edit.model()[first].result(0);
    edit.setResult(first, 0, edit.model()[second].result(0));
    edit.setResult(second, 0, ofFirst);
}

void bypass(ModelEdit& edit, OpId op) {
    const Model& model = edit.model();
    const TensorId source = flowInto(model, op);
    if (!source || !model[op].result(0) || isIdentity(model[op]))
        fail("{} has no flow that could be led around it.", describe(model, op));
    std::set<std::optional<int>> taken;
    for (const Port reader : model[source].readers)
        taken.insert(annotationsOf(model[reader.op]).bypass);
    int number = 0;
    while (taken.contains(number))
        ++number;
    const OpId identity = addSimpleOp(edit, model[op].graph, "Identity", {source});
    swapFirstResults(edit, op, identity);
    setBypassNumber(edit, op, number);
    setBypassNumber(edit, identity, number);
}

// Returns the op that is back in the flow.
OpId restore(ModelEdit& edit, OpId op, OpId identity) {
    if (isIdentity(edit.model()[op]))
        std::swap(op, identity);
    const TensorId spare = edit.model()[op].result(0);
    swapFirstResults(edit, op, identity);
    edit.replaceTensor(spare, edit.model()[op].result(0));
    edit.removeOp(identity);
    setBypassNumber(edit, op, {});
    return op;
}

} // namespace

Result<Snapshot> replaceOps(const Snapshot& model, std::span<const OpId> ops, const PaletteEntry& entry,
                            const LayerSizes& sizes) {
    return attempt([&] {
        if (entry.kind != PaletteEntry::Kind::Op)
            fail("Only an op can take the place of an op.");
        ModelEdit edit(upgradedFor(model, entry));
        for (const OpId op : ops)
            replaceOp(edit, op, entry, sizes);
        return edit.finish();
    });
}

Result<Snapshot> replaceOccurrences(const Snapshot& model, std::span<const Occurrence> places,
                                    const PaletteEntry& entry, const LayerSizes& sizes) {
    return attempt([&] {
        if (places.empty())
            return model;
        if (places[0].ops.size() == 1) {
            std::vector<OpId> ops;
            for (const Occurrence& place : places)
                ops.push_back(place.ops[0]);
            return orFail(replaceOps(model, ops, entry, sizes));
        }
        const Snapshot upgraded = upgradedFor(model, entry);
        const auto isComputed = [&](TensorId input) { return !isLiteral(*model, input); };
        const Snapshot blank = singleOpReplacement(
            *upgraded, {.type = "Sum"}, static_cast<int>(std::ranges::count_if(places[0].inputs, isComputed)),
            static_cast<int>(places[0].outputs.size()));
        const Snapshot replacement = orFail(replaceOps(blank, blank->main().ops, entry, sizes));
        return orFail(replaceOccurrences(upgraded, places, replacement));
    });
}

Result<Made> toggleBypass(const Snapshot& model, std::span<const OpId> ops) {
    return attempt([&] {
        ModelEdit edit(model);
        Parts toggled;
        for (const OpId op : ops) {
            if (!edit.model().ops.find(op) || toggled.contains(Part::of(op)))
                continue;
            const OpId partner = bypassPartnerOf(edit.model(), op);
            if (!partner)
                bypass(edit, op);
            toggled.insert(Part::of(partner ? restore(edit, op, partner) : op));
        }
        return Made{edit.finish(), toggled};
    });
}

} // namespace tensorloom
