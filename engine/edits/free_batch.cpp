#include "engine/edits/free_batch.h"

#include "engine/edits/building.h"
#include "engine/edits/fitting.h"
#include "engine/edits/properties.h"
#include "engine/edits/signature.h"
#include "engine/graph/queries.h"
#include "engine/outline/region.h"
#include "engine/shapes/batch.h"

namespace tensorloom {
namespace {

// The axis of `target` that the examples go along: in row-major order, it has to span what the batch does in `source`.
std::optional<size_t> placeOfBatch(const Shape& source, size_t axis, const Shape& target) {
    const int64_t before = elementCount(std::span(source).first(axis));
    std::optional<size_t> first;
    for (size_t place = 0; place < target.size(); ++place) {
        const int64_t ahead = elementCount(std::span(target).first(place));
        if (target[place] == 1 && ahead >= before && ahead <= before * source[axis])
            return place;
        if (ahead == before && !first)
            first = place;
    }
    // An axis of size 1 that the target lacks has joined the one before it, unless what follows it is split. The last
    // axis holds features, so it never takes the batch.
    const bool hasVanished =
        source[axis] == 1 && before > 1 &&
        (!first || *first + 1 == target.size() ||
         std::ranges::equal(std::span(source).subspan(axis + 1), std::span(target).subspan(*first)));
    return hasVanished ? std::optional(first.value_or(target.size()) - 1) : first;
}

// For a source whose batch is another number, or that has other symbols too: the batch is taken to lead.
std::optional<Shape> withFirstSizeFreed(Shape target, const Dims& source) {
    const std::optional<int64_t> count = product(source).number();
    const std::optional<int64_t> rest = product(toDims(std::span(target).subspan(1))).number();
    if (target[0] < 1 || source.empty() || !source[0].isKnown() || source[0] == target[0] ||
        (count ? rest && *rest != 0 && *count % *rest != 0 : source[0].number().has_value()))
        return std::nullopt;
    target[0] = std::ranges::contains(target, -1) ? 0 : -1;
    return target;
}

// At the batch that it was written for, the target is worked out in full. Then the batch's place becomes the -1.
std::optional<Shape> freedTarget(const Shape& stated, const ValueType& source, const std::string& batch) {
    const std::optional<int> axis = axisWith(source, batch);
    const Dims dims = source.dims.value_or(Dims{});
    const std::optional<int64_t> each = product(dims).evaluate({{batch, 1}});
    if (!axis || each.value_or(0) == 0 || std::ranges::contains(stated, 0) || std::ranges::count(stated, -1) > 1)
        return withFirstSizeFreed(stated, dims);
    const bool hasWildcard = std::ranges::contains(stated, -1);
    const int64_t statedCount = std::abs(product(toDims(stated)).number().value_or(0));
    const int64_t written = !hasWildcard ? statedCount / *each : dims[*axis].symbolName() && *axis == 0 ? stated[0] : 1;
    if (written < 1 || statedCount == 0 || written * *each % statedCount != 0)
        return withFirstSizeFreed(stated, dims);
    Shape target = stated;
    std::ranges::replace(target, -1, written * *each / statedCount);
    Shape sizes;
    for (const Dim& size : dims)
        sizes.push_back(size.evaluate({{batch, written}}).value_or(1));
    const std::optional<size_t> place = written > 1 && *axis == 0 ? 0 : placeOfBatch(sizes, *axis, target);
    if (!place)
        return std::nullopt;
    target[*place] = -1;
    return target == stated ? std::nullopt : std::optional(target);
}

void removeOpsThatOnlyMade(ModelEdit& edit, TensorId unread) {
    const Model& model = edit.model();
    const auto isIdle = [&](TensorId result) { return isUnused(model, result); };
    for (std::vector pending{unread}; !pending.empty();) {
        edit.tidy();
        const Tensor* tensor = model.tensors.find(pending.back());
        pending.pop_back();
        if (const OpId maker = tensor ? tensor->producer.op : OpId{};
            maker && std::ranges::all_of(model[maker].results, isIdle)) {
            pending.append_range(model[maker].operands);
            edit.removeOp(maker);
        }
    }
}

// Older exporters put the shape together from its sizes.
std::optional<Fix> freeReshape(const Model& model, const Shapes& shapes, OpId op, const std::string& batch) {
    const TensorId shape = model[op].operand(1);
    const Stored stored = shapes[shape].constant;
    if (!stored || stored->type() != ElementType::Int64 || stored->size() < 1 || !stored->load())
        return {};
    const std::optional<Shape> target =
        freedTarget(stored->load()->toVector<int64_t>(), shapes.type(model[op].operand(0)), batch);
    if (!target)
        return {};
    return Fix{kFreeBatch, [op, freed = Array::list(*target)](const Snapshot& present) {
                   return edited(present, [&](ModelEdit& edit) {
                       setOperandConstant(edit, {op, 1}, freed);
                       removeOpsThatOnlyMade(edit, (*present)[op].operand(1));
                       if (freed.toVector<int64_t>().front() == 0)
                           edit.removeAttribute(op, "allowzero");
                   });
               }};
}

// Puts an Expand on the wire into `operand`, to as many items along `axis` as `like` has.
void repeatForEachExample(ModelEdit& edit, Port operand, int64_t rank, int axis, TensorId like) {
    const GraphId graph = edit.model()[operand.op].graph;
    const auto add = [&](const std::string& type, std::vector<TensorId> operands) {
        return edit.model()[addSimpleOp(edit, graph, type, std::move(operands))].result(0);
    };
    const auto constant = [&](const char* name, const Shape& values) {
        return addConstant(edit, graph, name, Array::list(values));
    };
    std::vector sizes{add("Gather", {add("Shape", {like}), constant("batch_axis", {axis})})};
    if (axis + 1 < rank) {
        sizes.push_back(constant("ones", Shape(rank - axis - 1, 1)));
        sizes = {add("Concat", sizes)};
        edit.setAttribute(edit.model()[sizes.front()].producer.op, "axis", int64_t{0});
    }
    edit.setOperand(operand.op, operand.index,
                    add("Expand", {edit.model()[operand.op].operand(operand.index), sizes.front()}));
}

std::optional<Fix> freeOneExample(const Model& model, const Shapes& shapes, OpId id, const std::string& batch) {
    const Op& op = model[id];
    const auto like = std::ranges::find_if(
        op.operands, [&](TensorId operand) { return axisWith(shapes.type(operand), batch).has_value(); });
    if (like == op.operands.end())
        return {};
    const int axis = *axisWith(shapes.type(*like), batch);
    const auto rank = std::ssize(*shapes.type(*like).dims);
    const Attribute* joining = findAttribute(op.attributes, "axis");
    if (joining && (joining->value == AttributeValue(int64_t{axis}) || joining->value == AttributeValue(axis - rank)))
        return {};
    std::vector<int> single;
    for (int index = 0; index < std::ssize(op.operands); ++index)
        if (const std::optional<Dims>& dims = shapes.type(op.operands[index]).dims;
            dims && std::ssize(*dims) == rank && (*dims)[axis] == 1 &&
            (!op.is(Trait::Recurrent) || op.reads(OperandRole::State, index)))
            single.push_back(index);
    if (single.empty())
        return {};
    return Fix{kFreeBatch, [id, single, rank, axis, like = *like](const Snapshot& present) {
                   return edited(present, [&](ModelEdit& edit) {
                       for (const int index : single)
                           repeatForEachExample(edit, {id, index}, rank, axis, like);
                   });
               }};
}

} // namespace

std::optional<Fix> freeBatchFor(const Model& model, const Shapes& shapes, OpId id) {
    const Op& op = model[id];
    const std::string batch = batchSymbolOf(model, shapes.symbols);
    if (op.is("Reshape"))
        return freeReshape(model, shapes, id, batch);
    const bool takesOneForEach = op.is("Concat") || op.is(Trait::Recurrent);
    return takesOneForEach ? freeOneExample(model, shapes, id, batch) : std::nullopt;
}

Result<Snapshot> makeBatchDynamic(const Snapshot& model, TensorId input, const std::stop_token& stop) {
    return setInputSize(model, input, 0, "batch").and_then([&](const Snapshot& opened) {
        return followInputs(opened).and_then([&](const Snapshot& fitted) { return fixAll(fitted, kFreeBatch, stop); });
    });
}

} // namespace tensorloom
