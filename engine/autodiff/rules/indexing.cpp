#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

// For any op that only picks elements: applied to their positions, it tells where each seed belongs.
Term pickedBack(const Chain& op, int operandCount) {
    const Term x = op.x();
    const Term flat = x.integers({-1});
    const std::optional<Shape> shape = x.facts().type.shape();
    const Term count = shape ? x.integers({elementCount(*shape)}) : call("ReduceProd", {x.shape()});
    Terms operands{reshapeLike(positions(count), x)};
    for (int index = 1; index < operandCount; ++index)
        operands.push_back(isFloat(op.x(index).element) ? Term{} : op.x(index));
    const Term sources = call(op.opType(), operands, op.attributes());
    return reshapeLike(scatteredInto(count, reshape(sources, flat), reshape(op.seed(), flat), 0), x);
}

void pick(Chain& op) {
    op.add(0, pickedBack(op, op.operandCount()));
}

// How many elements a slice with steps of 1 leaves out in front of each axis, where those are numbers.
std::optional<Shape> skippedBySlice(const Chain& op) {
    const std::optional<Shape> starts = op.knownIntegers(1);
    const std::optional<Shape> axes = op.has(3) || !starts ? op.knownIntegers(3) : axesFrom(0, std::ssize(*starts));
    if (!starts || !axes || (op.has(4) && op.knownIntegers(4) != Shape(starts->size(), 1)))
        return std::nullopt;
    Shape skipped(op.x().rank());
    for (size_t index = 0; index < axes->size(); ++index) {
        const int64_t axis = normalAxis((*axes)[index], op.x().rank());
        const int64_t start = (*starts)[index];
        const std::optional<int64_t> size = op.x().dims()[axis].number();
        if (!size && (start < 0 || start > INT32_MAX))
            return std::nullopt;
        skipped[axis] = size ? std::clamp<int64_t>(start < 0 ? start + *size : start, 0, *size) : start;
    }
    return skipped;
}

void slice(Chain& op) {
    const std::optional<Shape> skipped = skippedBySlice(op);
    if (!skipped)
        return pick(op);
    const Term x = op.x();
    Shape after;
    for (size_t axis = 0; axis < skipped->size(); ++axis)
        if (const auto left = (x.dims()[axis] - op.y().dims()[axis] - (*skipped)[axis]).number())
            after.push_back(*left);
    const Term before = x.integers(*skipped);
    const Term rest = after.size() == skipped->size() ? x.integers(after) : x.shape() - op.y().shape() - before;
    op.add(0, call("Pad", {op.seed(), join({before, rest})}));
}

void pad(Chain& op) {
    if (op.string("mode") != "constant")
        return pick(op);
    const Term inner = call("Pad", {op.seed(), -op.x(1), {}, op.x(3)});
    op.add(0, inner);
    if (op.needs(2))
        op.add(2, reshapeLike(call("ReduceSum", {op.seed()}) - call("ReduceSum", {inner}), op.x(2)));
}

// ScatterElements, because ONNX Runtime's ScatterND adds repeated indices on several threads at once.
void gather(Chain& op) {
    const Term x = op.x();
    const int64_t axis = op.axis();
    const std::optional<Shape> listed = op.x(1).facts().type.shape();
    const Term count = listed ? x.integers({elementCount(*listed)}) : call("ReduceProd", {op.x(1).shape()});
    const Term shape = join({x.sizes(0, axis), count, x.sizes(axis + 1, x.rank())});
    Shape column(x.rank(), 1);
    column[axis] = -1;
    const Term indices = expand(reshape(op.x(1), x.integers(column)), shape);
    op.add(0, scatteredInto(x.shape(), indices, reshape(op.seed(), shape), axis));
}

// ScatterElements and ScatterND.
void scatter(Chain& op) {
    const std::string gatherType = op.is(Trait::IndexesAllAxes) ? "GatherND" : "GatherElements";
    const auto gathered = [&](const Term& from) { return call(gatherType, {from, op.x(1)}, op.attributes({"axis"})); };
    const auto scattered = [&](const Term& into, const Term& updates, const char* reduction) {
        Attributes attributes = op.attributes({"axis"});
        attributes.push_back({"reduction", reduction});
        return call(op.opType(), {into, op.x(1), updates}, attributes);
    };
    const std::string reduction = op.string("reduction");
    if (reduction == "none" || reduction == "add") {
        if (op.needs(0))
            op.add(0, reduction == "add" ? op.seed() : scattered(op.seed(), zerosLike(op.x(2)), "none"));
        if (op.needs(2))
            op.add(2, gathered(op.seed()));
    } else if (reduction == "mul") {
        op.add(0, scattered(op.seed(), op.x(2), "mul"));
        op.add(2, gathered(op.seed() * op.y()) / op.x(2));
    } else {
        const Term dataWins = cast(call("Equal", {op.x(), op.y()}), op.y().element);
        const Term updateWins = cast(call("Equal", {op.x(2), gathered(op.y())}), op.y().element);
        const Term share = op.seed() / scattered(dataWins, updateWins, "add");
        op.add(0, share * dataWins);
        op.add(2, gathered(share) * updateWins);
    }
}

} // namespace

std::vector<Rule> indexingRules() {
    return {
        {"Slice", slice},
        {"Pad", pad},
        {"Gather", gather},
        {"GatherElements", [](Chain& op) { op.add(0, scatteredInto(op.x().shape(), op.x(1), op.seed(), op.axis())); }},
        {"GatherND", pick},
        {"Compress", pick},
        {"ScatterElements", scatter},
        {"ScatterND", scatter},
        {"TopK",
         [](Chain& op) {
             op.add(0, scatteredInto(op.x().shape(), op.keptResult(1, ElementType::Int64), op.seed(), op.axis()));
         }},
    };
}

} // namespace tensorloom::autodiff
