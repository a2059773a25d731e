// Norms, Softmax, and sums and means.

#include "engine/base/parallel.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

// A long sum is taken in so many parts, whatever the threads, so that its rounding is always the same.
constexpr int64_t kParts = 16;
constexpr int64_t kFewestRowsInParts = 1024;

template <class Work>
void forRows(int64_t rows, int64_t length, const Work& work) {
    const auto runRange = [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
            work(row);
    };
    parallelFor(rows, length, std::cref(runRange));
}

// Over the middle axis of a dense array.
struct Sum {
    int64_t outer = 1;
    int64_t summed = 1;
    int64_t inner = 1;
    float factor = 1;

    void add(const float* source, int64_t rows, float weight, float* result) const {
        if (inner == 1)
            *result = sumOfRow(source, rows) * weight;
        else
            sumColumns(source, rows, inner, weight, result, inner);
    }

    bool isInParts() const { return outer == 1 && summed >= kFewestRowsInParts; }

    void operator()(const Arguments& at) const {
        if (!isInParts())
            return forRows(outer, summed * inner, [&](int64_t item) {
                add(at[0] + item * summed * inner, summed, factor, at[1] + item * inner);
            });
        forRows(kParts, summed * inner / kParts, [&](int64_t part) {
            const int64_t first = summed * part / kParts;
            add(at[0] + first * inner, summed * (part + 1) / kParts - first, 1, at[2] + part * inner);
        });
        add(at[2], kParts, factor, at[1]);
    }
};

std::optional<Shape> reducedAxes(const NodeGraph& graph, const Node& node) {
    const int64_t rank = graph.rank(node.operand(0));
    if (node.is(Trait::Averages) && !node.is(Trait::Reduces))
        return rowMajorOrder(rank) | std::views::drop(2) | std::ranges::to<Shape>();
    const auto axes =
        node.is(Trait::Reduces) && node.is(Trait::LinearInFirst) ? graph.integers(node, 1, "axes") : std::nullopt;
    if (!axes || (axes->empty() && OpView(node.op).flag("noop_with_empty_axes")))
        return {};
    return axes->empty() ? rowMajorOrder(rank) : normalAxes(*axes, rank);
}

} // namespace

bool spansLastAxes(const Shape& part, const Shape& whole, int64_t length) {
    const std::span sizes(std::ranges::find_if(part, [](int64_t size) { return size != 1; }), part.end());
    return part.size() <= whole.size() && elementCount(part) == length &&
           std::ranges::equal(sizes, std::span(whole).last(sizes.size()));
}

bool isSoftmaxOfRows(const NodeGraph& graph, const Node& node) {
    if (!node.is("Softmax") || !graph.isAllFloat(node))
        return false;
    const int64_t rank = graph.rank(node.result());
    return rank > 0 && normalAxis(OpView(node.op).integer("axis"), rank) == rank - 1;
}

bool lowerRows(Builder& builder, const Node& node) {
    const bool isNorm = node.kind == Node::Kind::Norm;
    if (!isNorm && !isSoftmaxOfRows(builder.graph(), node))
        return false;
    const View source = builder.rowMajor(node.operand(0));
    const int64_t length = isNorm ? node.rowLength : source.shape.back();
    builder.add(
        isNorm ? "Norm" : "Softmax",
        {source, builder.rowMajor(node.operand(1)), builder.rowMajor(node.operand(2)), builder.result(node.result())},
        [=, rows = source.size() / length, form = node.norm](const Arguments& at) {
            forRows(rows, 2 * length, [&](int64_t row) {
                if (isNorm)
                    normaliseRow(form, at[0] + row * length, at[1], at[2], at[3] + row * length, length);
                else
                    softmaxOfRow({}, at[0] + row * length, nullptr, at[3] + row * length, length);
            });
        });
    if (isNorm)
        builder.guardHalves(node, builder.view(node.result()));
    return true;
}

bool lowerReduction(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const std::optional<Shape> axes = graph.isFloat(node.operand(0)) ? reducedAxes(graph, node) : std::nullopt;
    if (!axes)
        return false;
    // The summed axes are brought together where the last of them lies. As a rule they are so already.
    const View source = builder.view(node.operand(0));
    const auto isSummed = [&](int64_t axis) { return source.shape[axis] > 1 && std::ranges::contains(*axes, axis); };
    Shape order = source.order();
    const auto inner = std::find_if(order.rbegin(), order.rend(), isSummed).base();
    const auto summed = std::stable_partition(order.begin(), inner, std::not_fn(isSummed));
    Sum sum;
    Shape kept = source.shape;
    for (auto axis = order.begin(); axis != order.end(); ++axis) {
        (axis < summed ? sum.outer : axis < inner ? sum.summed : sum.inner) *= source.shape[*axis];
        kept[*axis] = isSummed(*axis) ? 1 : kept[*axis];
    }
    sum.factor = node.is(Trait::Totals) ? 1 : 1 / static_cast<float>(sum.summed);
    const View result = builder.temporary(ElementType::Float32, kept, order);
    builder.place(node.result(), result.reshaped(graph.shape(node.result())).value());
    builder.add(
        "Sum", {builder.denseIn(order, source), result, sum.isInParts() ? builder.scratch(kParts * sum.inner) : View{}},
        sum);
    builder.guardHalves(node, result);
    return true;
}

} // namespace tensorloom::cpu
