// Sequences and optionals.

#include "engine/ops/families/rearranging.h"

#include <numeric>

namespace tensorloom::ops {
namespace {

using Items = std::vector<ValueType>;

ValueType itemTypeOf(const ShapeContext& op) {
    return {op.element(0), op.type(0).dims};
}

void setSequenceOf(ShapeContext& op, ValueType item) {
    item.kind = ValueType::Kind::Sequence;
    op.result(0) = {std::move(item)};
}

void setSequence(ShapeContext& op, ElementType element, Items items) {
    setSequenceOf(op, std::accumulate(items.begin(), items.end(), items.empty() ? ValueType{element} : items.front(),
                                      [](const ValueType& a, const ValueType& b) { return either(a, b); }));
    if (std::ssize(items) <= kSmallTensorElements)
        op.result(0).items = std::make_shared<const Items>(std::move(items));
}

// `length` itself is a position only where an item is inserted.
int64_t checkedPosition(int64_t position, int64_t length, bool mayBeEnd) {
    if (position < -length || position > length - (mayBeEnd ? 0 : 1))
        fail("The position {} is out of range for a sequence of {}.", position, counted(length, "item"));
    return position < 0 ? position + length : position;
}

// Nothing unless both the position and the items are known.
std::optional<int64_t> knownPosition(const ShapeContext& op, int operand, bool mayBeEnd) {
    const auto& items = op.facts(0).items;
    const auto position = op.has(operand) ? op.single(operand).number()
                          : items         ? std::optional(mayBeEnd ? std::ssize(*items) : -1)
                                          : std::nullopt;
    return items && position ? std::optional(checkedPosition(*position, std::ssize(*items), mayBeEnd)) : std::nullopt;
}

void inferConstruct(ShapeContext& op) {
    Items items;
    for (int i = 0; i < op.operandCount(); ++i)
        items.push_back(op.type(i));
    setSequence(op, op.element(0), std::move(items));
}

void evaluateConstruct(KernelContext& op) {
    std::vector<Value> items;
    for (int i = 0; i < op.operandCount(); ++i)
        items.push_back(op.value(i));
    op.setResult(0, Value::sequence(op.element(0), std::move(items)));
}

void inferInsert(ShapeContext& op) {
    if (op.element(1) != op.element(0))
        fail("A tensor of {} cannot go into a sequence of {}.", nameOf(op.element(1)), nameOf(op.element(0)));
    if (const auto position = knownPosition(op, 2, true)) {
        Items items = *op.facts(0).items;
        items.insert(items.begin() + *position, op.type(1));
        setSequence(op, op.element(0), std::move(items));
    } else {
        setSequenceOf(op, either(itemTypeOf(op), op.type(1)));
    }
}

void evaluateInsert(KernelContext& op) {
    std::vector<Value> items = op.value(0).items();
    items.insert(items.begin() + checkedPosition(op.single<int64_t>(2, std::ssize(items)), std::ssize(items), true),
                 op.value(1));
    op.setResult(0, Value::sequence(op.element(0), std::move(items)));
}

void inferErase(ShapeContext& op) {
    setSequenceOf(op, itemTypeOf(op));
    if (const auto position = knownPosition(op, 1, false)) {
        Items items = *op.facts(0).items;
        items.erase(items.begin() + *position);
        setSequence(op, op.element(0), std::move(items));
    }
}

void evaluateErase(KernelContext& op) {
    std::vector<Value> items = op.value(0).items();
    items.erase(items.begin() + checkedPosition(op.single<int64_t>(1, -1), std::ssize(items), false));
    op.setResult(0, Value::sequence(op.element(0), std::move(items)));
}

void inferAt(ShapeContext& op) {
    const auto position = knownPosition(op, 1, false);
    op.result(0).type = position ? (*op.facts(0).items)[*position] : itemTypeOf(op);
}

void evaluateAt(KernelContext& op) {
    op.setResult(0,
                 op.value(0).items()[checkedPosition(op.single<int64_t>(1), std::ssize(op.value(0).items()), false)]);
}

void inferLength(ShapeContext& op) {
    op.setDims(0, {});
    if (op.facts(0).items)
        op.setElements(0, {{std::ssize(*op.facts(0).items)}});
}

// The sizes of parts of `each`, the last perhaps smaller.
Shape chunksOf(int64_t size, int64_t each) {
    if (each < 1)
        fail("The parts must have a size of at least 1, and split is {}.", each);
    Shape sizes(size / each, each);
    if (size % each != 0)
        sizes.push_back(size % each);
    return sizes;
}

void inferSplitToSequence(ShapeContext& op) {
    setSequenceOf(op, {op.element(0)});
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const Dim& size = op.dims(0)[axis];
    const auto itemOf = [&](const Dim& part) {
        Dims dims = op.dims(0);
        dims[axis] = part;
        if (!op.has(1) && !op.flag("keepdims"))
            dims.erase(dims.begin() + axis);
        return ValueType{op.element(0), dims};
    };
    setSequenceOf(op, itemOf(op.has(1) ? Dim{} : 1));
    Dims parts = op.has(1) ? op.list(1) : Dims{1};
    if (!op.has(1) || op.rank(1) == 0) {
        if (!size.number() || !parts[0].number() ||
            *size.number() / std::max<int64_t>(*parts[0].number(), 1) > kSmallTensorElements)
            return;
        parts = toDims(chunksOf(*size.number(), *parts[0].number()));
    } else if (std::ranges::any_of(
                   parts, [&](const Dim& part) { return part.range().high < 0 || less(size, part) == Truth::Yes; }) ||
               !op.unify(std::accumulate(parts.begin(), parts.end(), Dim(0)), size)) {
        fail("The parts {} do not make up axis {} of {}.", dimsText(parts), axis, op.describe(0));
    }
    Items items;
    std::ranges::transform(parts, std::back_inserter(items), itemOf);
    setSequence(op, op.element(0), std::move(items));
}

void evaluateSplitToSequence(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    std::vector<Value> items;
    int64_t first = 0;
    for (const int64_t size : op.has(1) && op.rank(1) == 1 ? op.operand(1).toVector<int64_t>()
                                                           : chunksOf(op.shape(0)[axis], op.single<int64_t>(1, 1))) {
        const Array part = cut(op.operand(0), axis, std::exchange(first, first + size), size);
        items.emplace_back(op.has(1) || op.flag("keepdims") ? part : part.reshaped(withoutAxis(part.shape(), axis)));
    }
    op.setResult(0, Value::sequence(op.element(0), std::move(items)));
}

void inferConcatFromSequence(ShapeContext& op) {
    op.setElement(0, op.element(0));
    Dims dims = op.dims(0);
    const bool stacks = op.flag("new_axis");
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0) + (stacks ? 1 : 0));
    Dim total = op.facts(0).items ? Dim(0) : op.fresh("joined");
    for (const ValueType& item : op.facts(0).items ? *op.facts(0).items : Items{})
        total = total + (stacks ? Dim(1) : (*item.dims)[axis]);
    (stacks ? *dims.emplace(dims.begin() + axis) : dims[axis]) = total;
    op.setDims(0, std::move(dims));
}

void evaluateConcatFromSequence(KernelContext& op) {
    std::vector<Array> parts;
    for (const Value& item : op.value(0).items())
        parts.push_back(item.array());
    if (parts.empty())
        fail("The sequence is empty, so there is nothing to join.");
    const int64_t rank = parts.front().rank();
    op.setResult(0, op.flag("new_axis") ? stacked(parts, normalAxis(op.integer("axis"), rank + 1))
                                        : concatenated(parts, normalAxis(op.integer("axis"), rank)));
}

void inferOptional(ShapeContext& op) {
    if (!op.has(0) && !op.hasAttribute("type"))
        fail("It needs an input, or the attribute type.");
    op.result(0).type = op.has(0) ? op.type(0) : op.attribute<ValueType>("type", {});
    op.result(0).type.isOptional = true;
}

void inferGetElement(ShapeContext& op) {
    op.result(0).type = op.type(0);
    op.result(0).type.isOptional = false;
}

void evaluateGetElement(KernelContext& op) {
    if (op.value(0).kind() == Value::Kind::None)
        fail("The optional is empty.");
    op.setResult(0, op.value(0));
}

OpDef sequenceOp(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
                 void (*evaluate)(KernelContext&)) {
    return {.name = name, .family = OpFamily::Sequence, .summary = summary, .infer = infer, .evaluate = evaluate};
}

} // namespace

std::vector<OpDef> sequenceOps() {
    return {
        sequenceOp(
            "SequenceEmpty", "A sequence without items.",
            [](ShapeContext& op) { setSequence(op, op.elementType("dtype", ElementType::Float32), {}); },
            [](KernelContext& op) { op.setResult(0, Value::sequence(op.resultType(0).element, {})); })
            .with({Packs}),
        sequenceOp("SequenceConstruct", "A sequence of the given tensors.", inferConstruct, evaluateConstruct)
            .with({Packs}),
        sequenceOp("SequenceInsert", "Adds an item to a sequence.", inferInsert, evaluateInsert),
        sequenceOp("SequenceErase", "Removes an item from a sequence.", inferErase, evaluateErase),
        sequenceOp("SequenceAt", "One item of a sequence.", inferAt, evaluateAt),
        sequenceOp("SequenceLength", "The number of items in a sequence.", inferLength,
                   [](KernelContext& op) { op.out<int64_t>(0)[0] = std::ssize(op.value(0).items()); }),
        sequenceOp("SplitToSequence", "Cuts a tensor into a sequence of parts.", inferSplitToSequence,
                   evaluateSplitToSequence),
        sequenceOp("ConcatFromSequence", "Joins or stacks a sequence's items.", inferConcatFromSequence,
                   evaluateConcatFromSequence),
        sequenceOp("Optional", "Wraps a value that may be absent.", inferOptional,
                   [](KernelContext& op) { op.setResult(0, op.has(0) ? op.value(0) : Value{}); })
            .with({Packs}),
        sequenceOp(
            "OptionalHasElement", "Whether an optional holds a value.", [](ShapeContext& op) { op.setDims(0, {}); },
            [](KernelContext& op) { op.out<bool>(0)[0] = op.has(0) && op.value(0).kind() != Value::Kind::None; }),
        sequenceOp("OptionalGetElement", "The value that an optional holds.", inferGetElement, evaluateGetElement),
    };
}

} // namespace tensorloom::ops
