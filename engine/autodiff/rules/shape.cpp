#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

void reshapeBack(Chain& op) {
    op.add(0, reshapeLike(op.seed(), op.x()));
}

void transposeBack(Chain& op) {
    const Shape order = op.integers("perm");
    Shape inverse(order.size());
    for (size_t axis = 0; axis < order.size(); ++axis)
        inverse[normalAxis(order[axis], std::ssize(order))] = static_cast<int64_t>(axis);
    op.add(0, order.empty() ? call("Transpose", {op.seed()}) : transpose(op.seed(), inverse));
}

void tile(Chain& op) {
    Terms sizes;
    Shape repeatAxes;
    for (int64_t axis = 0; axis < op.x().rank(); ++axis) {
        sizes.append_range(Terms{part(op.x(1), 0, axis, axis + 1), op.x().size(axis)});
        repeatAxes.push_back(2 * axis);
    }
    op.add(0, sizes.empty() ? op.seed()
                            : sumOver(call("Reshape", {op.seed(), join(sizes)}, {whole("allowzero", 1)}), repeatAxes));
}

void concatenate(Chain& op) {
    Terms sizes;
    for (int index = 0; index < op.operandCount(); ++index)
        sizes.push_back(op.x(index).size(op.axis()));
    const Terms parts = op.builder().add("Split", {op.seed(), join(sizes)}, {whole("axis", op.axis())},
                                         std::vector(sizes.size(), op.y().element));
    for (int index = 0; index < op.operandCount(); ++index)
        op.add(index, parts[index]);
}

void split(Chain& op) {
    Terms parts;
    for (int index = 0; index < op.resultCount(); ++index)
        parts.push_back(op.seed(index));
    op.add(0, concat(parts, op.integer("axis")));
}

void depthToSpace(Chain& op) {
    const int64_t block = op.integer("blocksize");
    if (op.string("mode") != "CRD") {
        op.add(0, call("SpaceToDepth", {op.seed()}, op.attributes({"blocksize"})));
        return;
    }
    const Term x = op.x();
    const Term blocks = join({op.y().sizes(0, 2), x.size(2), x.integers({block}), x.size(3), x.integers({block})});
    op.add(0, reshapeLike(transpose(reshape(op.seed(), blocks), {0, 1, 3, 5, 2, 4}), x));
}

} // namespace

std::vector<Rule> shapeRules() {
    return {
        {"Reshape", reshapeBack},
        {"Flatten", reshapeBack},
        {"Squeeze", reshapeBack},
        {"Unsqueeze", [](Chain& op) { op.add(0, call("Squeeze", {op.seed(), op.x(1)})); }},
        {"Transpose", transposeBack},
        {"Expand", [](Chain& op) { op.addBroadcast(0, op.seed()); }},
        {"Tile", tile},
        {"Concat", concatenate},
        {"Split", split},
        {"DepthToSpace", depthToSpace},
        {"SpaceToDepth", [](Chain& op) { op.add(0, call("DepthToSpace", {op.seed()}, op.attributes())); }},
        {"Trilu", [](Chain& op) { op.add(0, call("Trilu", {op.seed(), op.x(1)}, op.attributes())); }},
        {"ReverseSequence",
         [](Chain& op) { op.add(0, call("ReverseSequence", {op.seed(), op.x(1)}, op.attributes())); }},
    };
}

} // namespace tensorloom::autodiff
