// A gradient does not travel in a sequence. What takes tensors out of one is rewired to those that went in.

#include "engine/autodiff/expose.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"

namespace tensorloom::autodiff {
namespace {

constexpr int64_t kMostItems = 100'000;

// The op that makes a tensor, with what it needs to stay valid.
class Maker {
public:
    Maker(const OpTerms& reader, TensorId tensor)
        : m_op(OpResolver(*reader.resolved().model, reader.resolved().op->graph)
                   .resolve((*reader.resolved().model)[tensor].producer.op)),
          m_terms(m_op, reader.builder(), m_noCopies) {}

    OpTerms& terms() { return m_terms; }

private:
    ResolvedOp m_op;
    TensorMap m_noCopies;
    OpTerms m_terms;
};

const Op* producerOf(const Model& model, TensorId tensor) {
    return model[tensor].producer.op ? &model[model[tensor].producer.op] : nullptr;
}

// One item of SplitToSequence, at a position that may be known only in the run.
Term itemOfSplit(const OpTerms& split, const Term& position) {
    const Term x = split.x();
    const int64_t axis = split.axis();
    if (!split.has(1))
        return call("Gather", {x, reshape(position, x.integers(split.flag("keepdims") ? Shape{1} : Shape{}))},
                    {whole("axis", axis)});
    const Term one = x.integers({1});
    const Term at = reshape(cast(position, ElementType::Int64), one);
    Term size = cast(split.x(1), ElementType::Int64);
    Term start;
    if (split.x(1).rank() == 0) {
        start = call("Mod", {at, (x.size(axis) + size - one) / size}) * size;
    } else {
        start = call("Gather", {call("CumSum", {size, x.integer(0)}, {whole("exclusive", 1)}), at});
        size = call("Gather", {size, at});
    }
    return call("Slice", {x, start, start + size, x.integers({axis})});
}

// An item is made only when it is asked for.
using Item = std::function<Term()>;
using Items = std::vector<Item>;

std::optional<Items> itemsOf(const OpTerms& reader, TensorId sequence);

std::optional<Items> itemsOfSplit(const std::shared_ptr<Maker>& maker) {
    const OpTerms& split = maker->terms();
    const int64_t axis = split.axis();
    const std::optional<int64_t> length = split.x().dims()[axis].number();
    const std::optional<Shape> sizes = split.has(1) ? split.knownIntegers(1) : Shape{1};
    const bool isListed = split.has(1) && split.x(1).rank() == 1;
    const std::optional<int64_t> count = isListed ? split.x(1).dims()[0].number()
                                         : length && sizes
                                             ? std::optional((*length + sizes->front() - 1) / sizes->front())
                                             : std::nullopt;
    if (!count || *count > kMostItems)
        return std::nullopt;
    Items items;
    for (int64_t index = 0, start = 0; index < *count; ++index) {
        const int64_t end = sizes ? start + (*sizes)[isListed ? index : 0] : 0;
        items.emplace_back([=, isKnown = sizes && split.has(1)] {
            const Term x = maker->terms().x();
            return isKnown ? part(x, axis, start, end) : itemOfSplit(maker->terms(), x.integer(index));
        });
        start = end;
    }
    return items;
}

std::optional<Items> itemsOfMap(const std::shared_ptr<Maker>& maker, int result) {
    const OpTerms& map = maker->terms();
    std::vector<std::optional<Items>> operands;
    for (int index = 0; index < map.operandCount(); ++index) {
        const bool isSequence = !map.x(index).facts().type.isTensor();
        operands.push_back(isSequence ? itemsOf(map, map.x(index).id)
                                      : Items(operands[0]->size(), [x = map.x(index)] { return x; }));
        if (!operands.back() || operands.back()->size() != operands[0]->size())
            return std::nullopt;
    }
    Items items;
    for (size_t index = 0; index < operands[0]->size(); ++index) {
        Items own;
        for (const std::optional<Items>& operand : operands)
            own.push_back((*operand)[index]);
        items.emplace_back([maker, own, result] {
            Terms inputs;
            for (const Item& item : own)
                inputs.push_back(item());
            return inlinedBody(maker->terms(), maker->terms().body("body"), inputs)[result];
        });
    }
    return items;
}

std::optional<Items> firstItems(const OpTerms& reader, TensorId sequence) {
    const Model& model = *reader.resolved().model;
    const Op* op = producerOf(model, sequence);
    if (op && op->is("SplitToSequence"))
        return itemsOfSplit(std::make_shared<Maker>(reader, sequence));
    if (op && op->is("SequenceMap"))
        return itemsOfMap(std::make_shared<Maker>(reader, sequence), model[sequence].producer.index);
    if (!op || !op->is(Trait::Packs))
        return std::nullopt;
    Items items;
    for (const TensorId operand : op->operands)
        items.emplace_back([item = reader.term(operand)] { return item; });
    return items;
}

// Nothing where the items, or their order, depend on data.
std::optional<Items> itemsOf(const OpTerms& reader, TensorId sequence) {
    const Model& model = *reader.resolved().model;
    std::vector<TensorId> changed;
    sequence = beforeIdentities(model, sequence);
    while (const auto change = match({model}, "SequenceInsert|SequenceErase(before, ...)"_pattern, sequence))
        changed.push_back(std::exchange(sequence, beforeIdentities(model, (*change)["before"])));

    std::optional<Items> items = firstItems(reader, sequence);
    for (size_t left = changed.size(); items && left-- > 0;) {
        Maker maker(reader, changed[left]);
        const OpTerms& change = maker.terms();
        const bool inserts = change.opType() == "SequenceInsert";
        const int64_t count = std::ssize(*items);
        const int64_t last = inserts ? count : count - 1;
        const std::optional<Shape> given =
            change.has(inserts ? 2 : 1) ? change.knownIntegers(inserts ? 2 : 1) : Shape{last};
        if (!given || given->front() < -count || given->front() > last || last < 0)
            return std::nullopt;
        const auto place = items->begin() + (given->front() < 0 ? given->front() + count : given->front());
        if (inserts)
            items->emplace(place, [item = change.x(1)] { return item; });
        else
            items->erase(place);
    }
    return items;
}

Term joinedItems(const Items& items, int64_t axis, bool isNewAxis) {
    Terms parts;
    for (const Item& item : items)
        parts.push_back(isNewAxis ? unsqueeze(item(), {axis}) : item());
    return concat(parts, axis);
}

} // namespace

std::optional<Terms> itemAt(OpTerms& op) {
    const Model& model = *op.resolved().model;
    const TensorId sequence = beforeIdentities(model, op.x().id);
    const std::optional<Items> items = itemsOf(op, sequence);
    const int64_t count = items ? std::ssize(*items) : 0;
    if (const std::optional<Shape> at = op.knownIntegers(1); at && -count <= at->front() && at->front() < count)
        return Terms{(*items)[(at->front() + count) % count]()};
    if (const Op* maker = producerOf(model, sequence); maker && maker->is("SplitToSequence"))
        return Terms{itemOfSplit(Maker(op, sequence).terms(), op.x(1))};
    const std::optional<Dims>& dims = op.x().facts().type.dims;
    if (count == 0 || !dims || !std::ranges::all_of(*dims, &Dim::isKnown))
        return std::nullopt;
    return Terms{call("Gather", {joinedItems(*items, 0, true), reshape(op.x(1), op.x().integers({}))})};
}

std::optional<Terms> joinedSequence(OpTerms& op) {
    const std::optional<Items> items = itemsOf(op, op.x().id);
    if (!items || items->empty())
        return std::nullopt;
    return Terms{joinedItems(*items, op.integer("axis"), op.flag("new_axis"))};
}

std::optional<Terms> contentOfOptional(OpTerms& op) {
    const Model& model = *op.resolved().model;
    return match({model}, "Optional(content)"_pattern, beforeIdentities(model, op.x().id))
        .transform([&](const Found& found) { return Terms{op.term(found["content"])}; });
}

} // namespace tensorloom::autodiff
