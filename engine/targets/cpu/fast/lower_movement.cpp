// Ops that only move elements. All but Concat, Pad and Resize become strides, and cost nothing until a reader needs
// them otherwise.

#include "engine/base/limits.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

Shape permutationOf(const NodeGraph& graph, const Node& node) {
    const Shape reversed = rowMajorOrder(graph.rank(node.result())) | std::views::reverse | std::ranges::to<Shape>();
    return OpView(node.op).integers("perm", reversed);
}

int64_t axisOf(const NodeGraph& graph, const Node& node) {
    return normalAxis(OpView(node.op).integer("axis"), graph.rank(node.operand(0)));
}

bool placeReshaped(Builder& builder, TensorId result, const View& view) {
    const Shape& shape = builder.graph().shape(result);
    std::optional<View> reshaped = view.reshaped(shape);
    if (!reshaped)
        reshaped = builder.denseIn(rowMajorOrder(view.rank()), view).reshaped(shape);
    builder.place(result, reshaped.value());
    return true;
}

bool lowerSlice(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const auto starts = graph.integers(node, 1, "starts");
    const auto named = graph.integers(node, 3, "axes");
    const auto steps = graph.integers(node, 4, "steps");
    if (!starts || !named || !steps || !graph.integers(node, 2, "ends"))
        return false;
    View view = builder.view(node.operand(0));
    const Shape axes = normalAxes(named->empty() ? rowMajorOrder(std::ssize(*starts)) : *named, view.rank());
    for (const auto [index, axis] : std::views::enumerate(axes)) {
        const int64_t start = (*starts)[index];
        const int64_t first =
            std::clamp<int64_t>(start < 0 ? start + view.shape[axis] : start, 0, view.shape[axis] - 1);
        view = view.sliced(axis, first, graph.shape(node.result())[axis], steps->empty() ? 1 : (*steps)[index]);
    }
    builder.place(node.result(), view);
    return true;
}

bool lowerSplit(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    if (std::ranges::contains(node.results, TensorId{}))
        return false;
    const int64_t axis = axisOf(graph, node);
    int64_t first = 0;
    for (const TensorId part : node.results) {
        builder.place(part, builder.view(node.operand(0)).sliced(axis, first, graph.shape(part)[axis]));
        first += graph.shape(part)[axis];
    }
    return true;
}

bool lowerGatherOfOne(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    if (!graph.isConstant(node.operand(1)) || graph.constant(node.operand(1)).size() != 1)
        return false;
    const int64_t axis = axisOf(graph, node);
    const int64_t size = graph.shape(node.operand(0))[axis];
    const int64_t index = graph.constant(node.operand(1)).toVector<int64_t>().front();
    return index >= -size && index < size &&
           placeReshaped(builder, node.result(), builder.view(node.operand(0)).sliced(axis, (index + size) % size, 1));
}

bool lowerConcat(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const int64_t axis = axisOf(graph, node);
    // Images keep their channels last.
    const auto isTurned = [&](TensorId part) {
        const View view = builder.view(part);
        return view.rank() > 3 && view.isDenseIn(view.order()) && !view.isDenseIn(rowMajorOrder(view.rank()));
    };
    const TensorId largest = std::ranges::max(
        node.operands, {}, [&](TensorId part) { return std::pair(graph.shape(part)[axis], isTurned(part)); });
    const View whole = isTurned(largest) && !graph.isWanted(node.result())
                           ? builder.result(node.result(), builder.view(largest).order())
                           : builder.result(node.result());
    std::vector<std::pair<View, View>> copies;
    int64_t first = 0;
    for (const TensorId part : node.operands) {
        copies.emplace_back(builder.view(part), whole.sliced(axis, first, graph.shape(part)[axis]));
        first += graph.shape(part)[axis];
    }
    builder.addCopies("Concat", copies);
    return true;
}

// Whether each element of the source is simply repeated, a whole number of times along each axis.
bool onlyRepeats(const NodeGraph& graph, const Node& node) {
    const OpView op(node.op);
    const std::string coordinates = op.string("coordinate_transformation_mode");
    const std::string rounding = op.string("nearest_mode");
    const bool picksOwnCell = coordinates == "asymmetric"
                                  ? rounding == "floor"
                                  : coordinates.ends_with("half_pixel") && rounding.starts_with("round");
    if (op.string("mode") != "nearest" || !picksOwnCell || op.hasAttribute("axes") ||
        op.string("keep_aspect_ratio_policy", "stretch") != "stretch")
        return false;
    const std::vector<float> scales =
        node.operand(2) ? graph.constant(node.operand(2)).toVector<float>() : std::vector<float>();
    return std::ranges::all_of(scales, [](float scale) { return scale == std::floor(scale); }) &&
           std::ranges::equal(graph.shape(node.operand(0)), graph.shape(node.result()),
                              [](int64_t from, int64_t to) { return to % from == 0; });
}

// A copy with two axes for each, of which the second stands still in the source.
bool lowerResize(Builder& builder, const Node& node) {
    const View source = builder.view(node.operand(0));
    if (2 * source.rank() > limits::kAxes || !onlyRepeats(builder.graph(), node))
        return false;
    const View result = builder.result(node.result(), source.order());
    View from{source.buffer, source.element, {}, {}, source.offset};
    View to{result.buffer, result.element};
    for (int64_t axis = 0; axis < source.rank(); ++axis) {
        const int64_t times = result.shape[axis] / source.shape[axis];
        from.shape.append_range(std::array{source.shape[axis], times});
        from.strides.append_range(std::array{source.strides[axis], int64_t{0}});
        to.strides.append_range(std::array{times * result.strides[axis], result.strides[axis]});
    }
    to.shape = from.shape;
    builder.addCopies("Repeat", {{from, to}});
    return true;
}

// The inside is copied first, and each axis's margins then from what is there so far.
bool lowerPad(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const OpView op(node.op);
    const Shape pads = graph.integers(node, 1, "pads").value();
    const std::string mode = op.string("mode");
    const Shape& shape = graph.shape(node.operand(0));
    const int64_t rank = std::ssize(shape);
    const auto fits = [&](int64_t index) {
        return pads[index] >= 0 && (mode != "reflect" || pads[index] < shape[index % rank]);
    };
    if (node.operand(3) || mode == "wrap" || rank == 0 || std::ssize(pads) != 2 * rank ||
        !std::ranges::all_of(std::views::iota(int64_t{0}, 2 * rank), fits))
        return false;
    const View source = builder.view(node.operand(0));
    const View whole =
        builder.result(node.result(), source.isDenseIn(source.order()) ? source.order() : rowMajorOrder(rank));
    const Array value = node.operand(2) ? graph.constant(node.operand(2)) : Array::scalar(op.number("value"));
    const View filler = builder.constant(value.as(source.element).reshaped({}));
    const auto filled = [&](int64_t paddedAxes) {
        View part = whole;
        for (int64_t axis = paddedAxes; axis < rank; ++axis)
            part = part.sliced(axis, pads[axis], shape[axis]);
        return part;
    };
    std::vector<std::pair<View, View>> copies{{source, filled(0)}};
    for (int64_t axis = 0; axis < rank; ++axis) {
        const View part = filled(axis + 1);
        const int64_t end = pads[axis] + shape[axis];
        for (const auto [first, count, edge, mirror] : {std::array{int64_t{0}, pads[axis], pads[axis], 2 * pads[axis]},
                                                        {end, pads[rank + axis], end - 1, end - 2}})
            if (const View margin = part.sliced(axis, first, count); count > 0)
                copies.emplace_back(
                    mode == "reflect"
                        ? part.sliced(axis, mirror, count, -1)
                        : (mode == "edge" ? part.sliced(axis, edge, 1) : filler).broadcastTo(margin.shape),
                    margin);
    }
    builder.addCopies("Pad", copies);
    return true;
}

bool lowerExpand(Builder& builder, const Node& node) {
    builder.place(node.result(), builder.view(node.operand(0)).broadcastTo(builder.graph().shape(node.result())));
    return true;
}

// Sizes that come from data are checked by the op's own kernel.
bool isConfiguredByConstants(const NodeGraph& graph, const Node& node) {
    return std::ranges::all_of(node.operands | std::views::drop(1),
                               [&](TensorId operand) { return !operand || graph.isConstant(operand); });
}

} // namespace

bool keepsOrderOfElements(const NodeGraph& graph, const Node& node) {
    if (node.kind == Node::Kind::Identity)
        return true;
    if (node.is(Trait::Converts))
        return graph.element(node.operand(0)) == graph.element(node.result()) &&
               (graph.isHalf(node.operand(0)) || !graph.isHalf(node.result()));
    if (!isConfiguredByConstants(graph, node) || !node.hasOneResult())
        return false;
    if (node.is("Transpose")) {
        Shape moved = permutationOf(graph, node);
        std::erase_if(moved, [&](int64_t axis) { return graph.shape(node.operand(0))[axis] == 1; });
        return std::ranges::is_sorted(moved);
    }
    if (node.is(Trait::Random) && node.op.op->reads(OperandRole::TrainingSwitch))
        return !node.operand(2) || !graph.constant(node.operand(2)).values<bool>().front();
    return node.is(Trait::View);
}

bool lowerMovement(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    if (node.is("Transpose")) {
        builder.place(node.result(), builder.view(node.operand(0)).permuted(permutationOf(graph, node)));
        return true;
    }
    if (keepsOrderOfElements(graph, node))
        return placeReshaped(builder, node.result(), builder.view(node.operand(0)));
    if (node.is("Concat"))
        return lowerConcat(builder, node);
    static const ByOpType<Lowering> kLowerings{{"Expand", lowerExpand}, {"Slice", lowerSlice},
                                               {"Split", lowerSplit},   {"Gather", lowerGatherOfOne},
                                               {"Pad", lowerPad},       {"Resize", lowerResize}};
    const Lowering* lower = node.rowIn(kLowerings);
    return lower && isConfiguredByConstants(graph, node) && (*lower)(builder, node);
}

} // namespace tensorloom::cpu
