// Convolutions and pools.

#include "engine/ops/families/window.h"

#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

Shape fixedSizes(const Dims& dims, std::string_view what) {
    const std::optional<Shape> shape = toShape(dims);
    if (!shape)
        fail("Its gradient needs {} to be fixed numbers.", what);
    return *shape;
}

Attribute filterShape(const Chain& op) {
    return {"kernel_shape", fixedSizes(ops::spatial(op.x(1).dims()), "the sizes of the filters")};
}

void addBiasGradient(Chain& op) {
    if (op.needs(2))
        op.add(2, sumOver(op.seed(), ops::concat({0}, axesFrom(2, op.y().rank()))));
}

// Exported, this is a convolution whose channels are the batch, and runtimes take none without channels. So a batch
// that may be empty, such as the boxes that were found, gains an example of zeros.
Term filtersGradient(const Chain& op, Terms images, const Attributes& attributes) {
    const std::optional<Dims>& dims = op.x().facts().type.dims;
    if (dims && dims->front().isKnown() && dims->front().range().low < 1)
        for (Term& each : images)
            each = call("Pad", {each, each.integers({0, 1}), {}, each.integers({0})});
    return call("tensorloom.ConvWeightGrad", images, attributes);
}

void convolution(Chain& op) {
    Attributes attributes = op.attributes({"auto_pad", "dilations", "group", "pads", "strides"});
    attributes.push_back(filterShape(op));
    addBiasGradient(op);
    if (op.needs(1))
        op.add(1, filtersGradient(op, {op.x(), op.seed()}, attributes));
    if (op.needs(0))
        op.add(0, call("tensorloom.ConvInputGrad", {op.seed(), op.x(1), op.x().shape()}, attributes));
}

// It is a convolution's gradient, so its own is that convolution. What the padding added has no source.
void transposedConvolution(Chain& op) {
    const ops::Window window = ops::Window::spreading(op, ops::spatial(op.x().dims()), ops::spatial(op.x(1).dims()));
    Shape pads = fixedSizes(ops::concat(window.padsBefore, window.padsAfter), "its padding");
    Shape cuts;
    for (int64_t& pad : pads)
        cuts.push_back(std::min<int64_t>(std::exchange(pad, std::max<int64_t>(pad, 0)), 0));
    Term seed = op.seed();
    if (std::ranges::min(cuts) < 0)
        seed = call("Pad", {seed, seed.integers(cuts), {}, seed.integers(axesFrom(2, op.y().rank()))});
    Attributes attributes = op.attributes({"dilations", "group", "strides"});
    attributes.append_range(Attributes{filterShape(op), {"pads", pads}});
    addBiasGradient(op);
    if (op.needs(1))
        op.add(1, filtersGradient(op, {seed, op.x()}, attributes));
    if (op.needs(0))
        op.add(0, call("Conv", {seed, op.x(1)}, attributes));
}

// A convolution and its two gradients are linear in each operand, and each is made of the other two.
void inputGradient(Chain& op) {
    if (op.needs(0))
        op.add(0, call("Conv", {op.seed(), op.x(1)}, op.attributes()));
    if (op.needs(1))
        op.add(1, call("tensorloom.ConvWeightGrad", {op.seed(), op.x()}, op.attributes()));
}

void weightGradient(Chain& op) {
    if (op.needs(0))
        op.add(0, call("tensorloom.ConvInputGrad", {op.x(1), op.seed(), op.x().shape()}, op.attributes()));
    if (op.needs(1))
        op.add(1, call("Conv", {op.x(), op.seed()}, op.attributes()));
}

// Filters that each pick one position of the block cut the image into its blocks again.
void blocksToImage(Chain& op) {
    const std::optional<Shape> block = op.knownIntegers(2);
    if (!block)
        fail("Its gradient needs block_shape to be a constant.");
    const Term x = op.x();
    const Term taps = positions(x.integers({elementCount(*block)}));
    const Term filters =
        reshape(cast(call("Equal", {unsqueeze(taps, {1}), taps}), x.element), x.integers(ops::concat({-1, 1}, *block)));
    const Term planes = reshape(op.seed(), join({x.integers({-1, 1}), op.x(1)}));
    op.add(0, reshapeLike(call("Conv", {planes, filters}, op.attributes()), x));
}

Attributes windowOf(const OpView& op, const Attributes& all) {
    Attributes attributes = all;
    std::erase_if(attributes, [&](const Attribute& attribute) {
        return attribute.name == "storage_order" || (attribute.name == "p" && op.opType() == "LpPool");
    });
    return attributes;
}

void globalAverage(Chain& op) {
    const Term x = op.x();
    const Term sizes = x.sizes(2, x.rank());
    const Array* known = op.builder().madeConstant(sizes.id);
    const Term count = known ? x.number(static_cast<double>(elementCount(known->values<int64_t>())))
                             : cast(call("ReduceProd", {sizes}), x.element);
    op.add(0, expand(op.seed() / count, x.shape()));
}

Terms lowerGlobalMax(OpTerms& op) {
    return {call("ReduceMax", {op.x(), op.x().integers(axesFrom(2, op.x().rank()))})};
}

Term powersOf(const OpTerms& op) {
    return call("Pow", {call("Abs", {op.x()}), op.x().number(static_cast<double>(op.integer("p")))});
}

Term rootsOf(const OpTerms& op, const Term& sums) {
    return call("Pow", {sums, sums.number(1.0 / static_cast<double>(op.integer("p")))});
}

Terms lowerLpPool(OpTerms& op) {
    if (op.flag("ceil_mode"))
        fail("It has no gradient with ceil_mode.");
    Attributes attributes = windowOf(op, op.attributes());
    attributes.push_back(whole("count_include_pad", 1));
    const auto taps = static_cast<double>(elementCount(op.integers("kernel_shape")));
    return {rootsOf(op, call("AveragePool", {powersOf(op)}, attributes) * taps)};
}

// The indices count in the shape that the window implies, whatever output_shape says.
void unpool(Chain& op) {
    Term seed = op.seed();
    if (op.has(2)) {
        const Term natural = call("MaxUnpool", {op.x(), op.x(1)}, op.attributes()).shape();
        seed = call("Pad", {seed, join({seed.integers(Shape(op.x().rank(), 0)), natural - op.y().shape()})});
    }
    op.add(0, call("Gather", {reshape(seed, seed.integers({-1})), op.x(1)}));
}

} // namespace

std::vector<Rule> windowRules() {
    return {
        {"Conv", convolution},
        {"ConvTranspose", transposedConvolution},
        {"tensorloom.ConvInputGrad", inputGradient},
        {"tensorloom.ConvWeightGrad", weightGradient},
        {"Col2Im", blocksToImage},
        {"MaxPool",
         [](Chain& op) {
             op.add(0, call("tensorloom.MaxPoolGrad", {op.x(), op.seed()}, windowOf(op, op.attributes())));
         }},
        {"AveragePool",
         [](Chain& op) {
             op.add(0, call("tensorloom.AveragePoolGrad", {op.seed(), op.x().shape()}, op.attributes()));
         }},
        {"MaxUnpool", unpool},
        {"GlobalAveragePool", globalAverage},
        {.type = "GlobalMaxPool", .lower = lowerGlobalMax},
        {.type = "LpPool", .lower = lowerLpPool},
        {.type = "GlobalLpPool",
         .lower =
             [](OpTerms& op) { return Terms{rootsOf(op, sumOver(powersOf(op), axesFrom(2, op.x().rank()), true))}; }},
    };
}

} // namespace tensorloom::autodiff
