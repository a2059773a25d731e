#include "engine/edits/fixes.h"

#include "engine/edits/building.h"
#include "engine/edits/fitting.h"
#include "engine/edits/free_batch.h"
#include "engine/edits/properties.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

namespace tensorloom {
namespace {

// Puts a new op on the wire into `operand`. `shape`, where given, is its second operand.
Fix insertion(std::string label, Port operand, const std::string& type, const std::vector<Attribute>& attributes = {},
              const Shape& shape = {}) {
    return {std::move(label), [=](const Snapshot& model) {
                return edited(model, [&](ModelEdit& edit) {
                    const Op& reader = (*model)[operand.op];
                    const OpId op = addSimpleOp(edit, reader.graph, type, {reader.operand(operand.index)});
                    for (const Attribute& attribute : attributes)
                        edit.setAttribute(op, attribute.name, attribute.value);
                    if (!shape.empty())
                        setOperandConstant(edit, {op, 1}, Array::list(shape));
                    edit.setOperand(operand.op, operand.index, edit.model()[op].result(0));
                });
            }};
}

Dims dimsOf(const Model& model, const Shapes& shapes, Port operand) {
    return shapes.type(model[operand.op].operand(operand.index)).dims.value_or(Dims{});
}

bool areEqual(const Dim& a, const Dim& b) {
    return equal(a, b) == Truth::Yes;
}

bool differ(const Dim& a, const Dim& b) {
    return equal(a, b) == Truth::No;
}

// For a matrix that is the wrong way round, and for an image with its channels last.
std::optional<Fix> transposeFor(const Model& model, const Shapes& shapes, OpId op) {
    const Dims a = dimsOf(model, shapes, {op, 0});
    const Dims b = dimsOf(model, shapes, {op, 1});
    if (a.size() < 2 || b.size() < 2)
        return {};
    const auto transposing = [&](int operand, size_t rank, size_t lastGoesTo) {
        Shape permutation(rank - 1);
        std::ranges::iota(permutation, 0);
        permutation.insert(permutation.begin() + lastGoesTo, rank - 1);
        return insertion("Insert Transpose", {op, operand}, "Transpose", {{"perm", permutation}});
    };
    if (model[op].is("Conv") && a.size() == b.size() && differ(a[1], b[1]) && areEqual(a.back(), b[1]))
        return transposing(0, a.size(), 1);
    if (!model[op].is("MatMul") || !differ(a.back(), b[b.size() - 2]))
        return {};
    if (areEqual(a.back(), b.back()))
        return transposing(1, b.size(), b.size() - 2);
    if (areEqual(a[a.size() - 2], b[b.size() - 2]))
        return transposing(0, a.size(), a.size() - 2);
    return {};
}

// For an image without a channel axis, and for a list that is meant to go along an axis other than the last.
std::optional<Fix> reshapeFor(const Model& model, const Shapes& shapes, OpId op) {
    const Dims a = dimsOf(model, shapes, {op, 0});
    const Dims b = dimsOf(model, shapes, {op, 1});
    if (model[op].is("Conv") && a.size() > 1 && a.size() + 1 == b.size())
        if (std::optional<Shape> shape = toShape(std::span(a).subspan(1))) {
            shape->insert(shape->begin(), {0, 1});
            return insertion("Insert Reshape", {op, 0}, "Reshape", {}, *shape);
        }
    const OpFamily family = familyOf(model[op]);
    const bool isFirstAList = a.size() == 1;
    const Dims& list = isFirstAList ? a : b;
    const Dims& other = isFirstAList ? b : a;
    if ((family != OpFamily::Arithmetic && family != OpFamily::Logic) || list.size() != 1 || other.size() < 2 ||
        !differ(list[0], other.back()))
        return {};
    for (size_t axis = other.size() - 1; axis-- > 0;)
        if (areEqual(other[axis], list[0])) {
            Shape shape(other.size() - axis, 1);
            shape[0] = -1;
            return insertion("Insert Reshape", {op, isFirstAList ? 0 : 1}, "Reshape", {}, shape);
        }
    return {};
}

std::optional<Fix> flattenFor(const Model& model, const Shapes& shapes, OpId op) {
    const std::optional<Dims>& dims = shapes.type(model[op].operand(0)).dims;
    if (!model[op].is("Gemm") || !dims || dims->size() <= 2)
        return {};
    return insertion("Insert Flatten", {op, 0}, "Flatten");
}

std::optional<Fix> refitFor(const Model& model, const Shapes& shapes, OpId op) {
    if (!hasUnfitWeights(model, shapes, op))
        return {};
    const ValueType& input = shapes.type(model[op].operand(mainOperandOf(model, op).index));
    return Fix{"Reset weights to fit",
               [op, input](const Snapshot& present) { return refitWeights(present, op, input); }};
}

// Where two operands must share an element type, the later one is cast to the earlier one's.
std::optional<Fix> castFor(const Model& model, const Shapes& shapes, OpId op) {
    const OpSchema* schema = schemaOf(model, op);
    std::map<int, ElementType> chosen;
    for (int index = 0; schema && index < model[op].operands.size() && schema->operand(index); ++index) {
        const ValueType& type = shapes.type(model[op].operands[index]);
        const PortSchema& port = *schema->operand(index);
        if (!type.isKnown() || !type.isTensor())
            continue;
        ElementType wanted = port.types.allows(type) ? type.element : ElementType::Float32;
        if (!port.types.allows({.element = wanted}))
            wanted = ElementType::Int64;
        if (port.typeVariable >= 0)
            wanted = chosen.emplace(port.typeVariable, wanted).first->second;
        if (wanted != type.element && port.types.allows({.element = wanted}))
            return insertion(text("Cast {} to {}", port.name, nameOf(wanted)), {op, index}, "Cast",
                             {{"to", static_cast<int64_t>(wanted)}});
    }
    return {};
}

} // namespace

std::optional<Fix> fixFor(const Model& model, const Shapes& shapes, const Diagnostic& problem) {
    if (!model.ops.find(problem.op))
        return {};
    if (problem.severity == Severity::Warning)
        return freeBatchFor(model, shapes, problem.op);
    for (const auto find : {flattenFor, castFor, freeBatchFor, transposeFor, reshapeFor, refitFor})
        if (std::optional<Fix> fix = find(model, shapes, problem.op))
            return fix;
    return {};
}

Result<Snapshot> fixAll(const Snapshot& start, const std::string& label, const std::stop_token& stop) {
    return attempt([&] {
        Snapshot model = start;
        std::set<OpId> mended;
        Inferred known;
        for (Snapshot before; model != before && !stop.stop_requested();) {
            before = model;
            known = inferredOf(before, {.stop = stop, .earlier = known});
            const Shapes& shapes = *known.shapes;
            std::unordered_map<OpId, const Diagnostic*> problems;
            for (const Diagnostic& problem : shapes.problems)
                problems.emplace(problem.op, &problem);
            // What follows a mended op has other shapes now, and waits for the next round.
            std::unordered_set<OpId> outdated;
            for (const OpId op : sortedOps(*before, before->mainGraph)) {
                const auto isOutdated = [&](TensorId read) { return outdated.contains((*before)[read].producer.op); };
                if (std::ranges::any_of(readsOf(*before, op), isOutdated)) {
                    outdated.insert(op);
                } else if (const std::optional<Fix> fix =
                               problems.contains(op) ? fixFor(*before, shapes, *problems[op]) : std::nullopt;
                           fix && fix->label == label && mended.insert(op).second) {
                    model = orFail(followInputs(orFail(fix->apply(model)), known));
                    outdated.insert(op);
                }
            }
        }
        return model;
    });
}

} // namespace tensorloom
