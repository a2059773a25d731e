// Arithmetic, norms, pools and losses in the terms that PopART has.

#include "engine/targets/popart/rewrites.h"

#include "engine/autodiff/expose.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;
using Results = std::optional<Terms>;

// At opset 11, these take only floating-point numbers.
Results integerExtreme(OpTerms& op) {
    if (isFloat(op.x().element))
        return {};
    const auto larger = [](const Term& a, const Term& b) { return where(call("Greater", {a, b}), a, b); };
    const auto smaller = [](const Term& a, const Term& b) { return where(call("Less", {a, b}), a, b); };
    Term y = cast(op.x(), bitsOf(op.x().element) < 32 ? ElementType::Int32 : op.x().element);
    if (op.opType() == "Relu")
        y = larger(y, y.number(0));
    for (int index = 1; index < op.operandCount(); ++index) {
        if (!op.has(index))
            continue;
        const bool raises = op.opType() == "Max" || (op.opType() == "Clip" && index == 1);
        y = raises ? larger(y, cast(op.x(index), y.element)) : smaller(y, cast(op.x(index), y.element));
    }
    return Terms{cast(y, op.x().element)};
}

Results clip(OpTerms& op) {
    const auto varies = [&](int operand) { return op.has(operand) && !op.x(operand).facts().constant; };
    if (!isFloat(op.x().element) || !(varies(1) || varies(2)))
        return integerExtreme(op);
    const Term raised = op.has(1) ? call("Max", {op.x(), op.x(1)}) : op.x();
    return Terms{op.has(2) ? call("Min", {raised, op.x(2)}) : raised};
}

Results power(OpTerms& op) {
    const ElementType element = op.x().element;
    if (isFloat(element))
        return op.x(1).element == element ? Results{} : Terms{call("Pow", {op.x(), cast(op.x(1), element)})};
    const Term real = call("Pow", {cast(op.x(), ElementType::Float32), cast(op.x(1), ElementType::Float32)});
    return Terms{cast(isFloat(op.x(1).element) ? real : call("Round", {real}), element)};
}

// For the types that opset 11 lacks in an op that has them today.
Results widened(OpTerms& op) {
    const ElementType element = op.y().element;
    if (isFloat(element) || bitsOf(element) >= 32)
        return {};
    Terms operands;
    for (int index = 0; index < op.operandCount(); ++index)
        operands.push_back(op.x(index).element == element ? cast(op.x(index), ElementType::Int32) : op.x(index));
    return Terms{cast(call(op.opType(), operands, op.attributes()), element)};
}

Results chooseTruth(OpTerms& op) {
    if (op.y().element != ElementType::Bool)
        return {};
    return Terms{call("Or", {call("And", {op.x(), op.x(1)}), call("And", {call("Not", {op.x()}), op.x(2)})})};
}

Results exclusiveOr(OpTerms& op) {
    return Terms{call("Not", {call("Equal", {op.x(), op.x(1)})})};
}

Results gelu(OpTerms& op) {
    return op.string("approximate") == "tanh" ? Terms{call("ai.graphcore.Gelu", {op.x()})} : Results{};
}

Term groupNormalised(const OpTerms& op, const Terms& operands, int64_t groups) {
    const ElementType element = op.x().element;
    return op.builder().add("ai.graphcore.GroupNormalization", operands,
                            {whole("num_groups", groups), {"epsilon", op.number("epsilon")}},
                            {element, element, element})[0];
}

// Each row is one example with one group, as PopTorch has it.
Results layerNormalization(OpTerms& op) {
    const Shape shape = fixedShape(op.x());
    const int64_t width = elementCount(std::span(shape).subspan(op.axis()));
    const auto coversRow = [&](int operand) {
        const Shape own = fixedShape(op.x(operand));
        return elementCount(own) == width && std::ssize(own) <= std::ssize(shape) - op.axis();
    };
    if (op.wants(1) || op.wants(2) || width == 0 || !coversRow(1) || (op.has(2) && !coversRow(2)))
        return {};
    const Term bias = op.has(2) ? reshaped(op.x(2), {width}) : op.x().constant(Array::zeros(op.x().element, {width}));
    const Term rows = reshaped(op.x(), {elementCount(shape) / width, width});
    return Terms{reshaped(groupNormalised(op, {rows, reshaped(op.x(1), {width}), bias}, 1), shape)};
}

Results groupNormalization(OpTerms& op) {
    return Terms{groupNormalised(op, {op.x(), op.x(1), op.x(2)}, op.integer("num_groups"))};
}

Results crossEntropy(OpTerms& op) {
    if (op.x().rank() != 2 || op.has(2) || op.wants(1))
        return {};
    std::string reduction = op.string("reduction");
    reduction.front() = static_cast<char>(std::toupper(reduction.front()));
    Attributes attributes{{"reduction", reduction}, whole("inputIsLogProbability", 1)};
    if (op.hasAttribute("ignore_index"))
        attributes.push_back(whole("ignoreIndex", op.integer("ignore_index")));
    const Term logs = op.opType() == "SoftmaxCrossEntropyLoss" ? call("LogSoftmax", {op.x()}) : op.x();
    return Terms{call("ai.graphcore.Nll", {logs, cast(op.x(1), ElementType::Int32)}, attributes)};
}

bool dilates(const OpView& op) {
    return std::ranges::any_of(op.integers("dilations"), [](int64_t dilation) { return dilation != 1; });
}

Results maxPool(OpTerms& op) {
    if (dilates(op) || op.wants(1) || !(op.hasAttribute("dilations") || op.hasAttribute("storage_order")))
        return {};
    return Terms{
        call("MaxPool", {op.x()}, op.attributes({"auto_pad", "ceil_mode", "kernel_shape", "pads", "strides"}))};
}

// Padding that counts becomes a Pad.
Results averagePool(OpTerms& op) {
    if (dilates(op) || !(op.hasAttribute("dilations") || op.hasAttribute("count_include_pad")))
        return {};
    if (!op.flag("count_include_pad"))
        return Terms{
            call("AveragePool", {op.x()}, op.attributes({"auto_pad", "ceil_mode", "kernel_shape", "pads", "strides"}))};
    const Shape from = fixedShape(op.x());
    const Shape to = fixedShape(op.y());
    const size_t axes = from.size() - 2;
    const Shape stated = op.integers("pads", Shape(2 * axes, 0));
    const Shape strides = op.integers("strides", Shape(axes, 1));
    const std::string mode = op.string("auto_pad");
    Shape pads(2 * from.size(), 0);
    for (size_t axis = 0; axis < axes; ++axis) {
        const int64_t needed = std::max<int64_t>(
            (to[axis + 2] - 1) * strides[axis] + op.integers("kernel_shape")[axis] - from[axis + 2], 0);
        const int64_t before = mode == "SAME_UPPER" ? needed / 2 : needed - needed / 2;
        pads[axis + 2] = mode.starts_with("SAME") ? before : stated[axis];
        // Padding that no window reaches would give ceil_mode one window more.
        pads[from.size() + axis + 2] =
            std::clamp<int64_t>(needed - pads[axis + 2], 0, mode.starts_with("SAME") ? needed : stated[axes + axis]);
    }
    const Term padded = call("Pad", {op.x(), op.x().integers(pads)});
    return Terms{call("AveragePool", {padded}, op.attributes({"ceil_mode", "kernel_shape", "strides"}))};
}

// PopART's ignores both attributes.
Results infinityOfOneSign(OpTerms& op) {
    if (op.attributes().empty())
        return {};
    const Term either = op.builder().add("IsInf", {op.x()}, {}, {ElementType::Bool}).front();
    const Term positive = call("And", {greater(op.x(), 0), op.x().constant(Array::scalar(op.flag("detect_positive")))});
    const Term negative = call("And", {less(op.x(), 0), op.x().constant(Array::scalar(op.flag("detect_negative")))});
    return Terms{call("And", {either, call("Or", {positive, negative})})};
}

// PopART's rounds halves away from zero.
Results roundHalfToEven(OpTerms& op) {
    const Term below = call("Floor", {op.x()});
    const Term rest = op.x() - below;
    const Term isOdd = greater(below - call("Floor", {below * 0.5}) * 2, 0);
    const Term isHalf = call("Equal", {rest, rest.number(0.5)});
    return Terms{below + cast(call("Or", {greater(rest, 0.5), call("And", {isHalf, isOdd})}), below.element)};
}

// PopART takes a reduction that keeps the shape for an identity.
bool reducesSingles(const OpTerms& op) {
    return fixedShape(op.x()) == fixedShape(op.y()) && !op.flag("noop_with_empty_axes");
}

// PopART's needs an axis after the channels.
Results batchNormalizationOfMatrix(OpTerms& op) {
    if (op.x().rank() != 2)
        return {};
    Terms operands = op.operands();
    operands[0] = unsqueeze(op.x(), {2});
    std::vector<ElementType> elements;
    for (int index = 0; index < op.resultCount(); ++index)
        elements.push_back(op.y(index).element);
    Terms results = op.builder().add(op.opType(), operands, op.attributes(), elements);
    results[0] = squeeze(results[0], {2});
    return results;
}

// PopART's multiplies by a float32 matrix.
Results runningSum(OpTerms& op) {
    if (op.x().element == ElementType::Float32)
        return {};
    return Terms{cast(call("CumSum", {cast(op.x(), ElementType::Float32), op.x(1)}, op.attributes()), op.x().element)};
}

Results sortedTop(OpTerms& op) {
    if (op.flag("sorted"))
        return {};
    return op.builder().add("TopK", op.operands(), op.attributes({"axis", "largest"}),
                            {op.x().element, ElementType::Int64});
}

// PopART has no gradient for the one, and a wrong one for the other.
Results differentiable(OpTerms& op) {
    if (op.opType() == "PRelu")
        return Terms{where(less(op.x(), 0), op.x() * op.x(1), op.x())};
    return op.opType() == "LRN" ? findRule(*op.resolved().op)->lower(op) : Results{};
}

Results hardmax(OpTerms& op) {
    const Term largest = op.builder().add("ArgMax", {op.x()}, {whole("axis", op.axis())}, {ElementType::Int64}).front();
    const Term places = unsqueeze(positions(op.x().size(op.axis())), axesFrom(1, op.x().rank() - op.axis()));
    return Terms{cast(call("Equal", {largest, places}), op.x().element)};
}

// A tensor in an Einsum, with a letter for each axis.
struct Lettered {
    Term term;
    std::string letters;
    std::map<char, int64_t> sizes;

    Shape shapeOf(std::string_view some) const {
        return some | std::views::transform([&](char letter) { return sizes.at(letter); }) | std::ranges::to<Shape>();
    }
    std::string thoseThat(const std::function<bool(char)>& pass) const {
        return letters | std::views::filter(pass) | std::ranges::to<std::string>();
    }
    // Sums over the letters that `wanted` lacks.
    Term arranged(std::string_view wanted) const {
        Shape summed;
        for (size_t axis = 0; axis < letters.size(); ++axis)
            if (!wanted.contains(letters[axis]))
                summed.push_back(static_cast<int64_t>(axis));
        const std::string kept = thoseThat([&](char letter) { return wanted.contains(letter); });
        Shape order;
        for (const char letter : wanted)
            order.push_back(static_cast<int64_t>(kept.find(letter)));
        return transpose(sumOver(term, summed), order);
    }
};

// An axis of size 1 is dropped, since it may be broadcast. A repeated letter keeps the diagonal.
Lettered lettered(const Term& term, const std::string& letters) {
    const Shape shape = fixedShape(term);
    Lettered made{term};
    for (const auto [letter, size] : std::views::zip(letters, shape))
        if (size != 1 && made.sizes.emplace(letter, size).second)
            made.letters += letter;
    const Shape distinct = made.shapeOf(made.letters);
    if (elementCount(distinct) == elementCount(shape))
        return {reshaped(term, distinct), made.letters, made.sizes};
    Term places = term.integer(0);
    for (const auto [letter, stride] : std::views::zip(letters, rowMajorStrides(shape)))
        if (const size_t axis = made.letters.find(letter); axis != std::string::npos)
            places = places + unsqueeze(positions(term.integers({distinct[axis]})) * term.integer(stride),
                                        axesFrom(1, static_cast<int64_t>(distinct.size() - axis)));
    return {call("Gather", {reshaped(term, {-1}), places}), made.letters, made.sizes};
}

Lettered contracted(const Lettered& a, const Lettered& b, const std::string& needed) {
    const auto inA = [&](char letter) { return a.letters.contains(letter); };
    const auto inB = [&](char letter) { return b.letters.contains(letter); };
    const std::string batch = a.thoseThat([&](char letter) { return inB(letter) && needed.contains(letter); });
    const std::string inner = a.thoseThat([&](char letter) { return inB(letter) && !needed.contains(letter); });
    const std::string rows = a.thoseThat([&](char letter) { return !inB(letter) && needed.contains(letter); });
    const std::string columns = b.thoseThat([&](char letter) { return !inA(letter) && needed.contains(letter); });
    Lettered product{{}, batch + rows + columns, a.sizes};
    product.sizes.insert(b.sizes.begin(), b.sizes.end());
    const auto size = [&](const std::string& letters) { return elementCount(product.shapeOf(letters)); };
    const Term left = reshaped(a.arranged(batch + rows + inner), {size(batch), size(rows), size(inner)});
    const Term right = reshaped(b.arranged(batch + inner + columns), {size(batch), size(inner), size(columns)});
    product.term = reshaped(call("MatMul", {left, right}), product.shapeOf(product.letters));
    return product;
}

Results einsum(OpTerms& op) {
    const std::vector<std::string> terms = einsumTerms(op);
    Lettered sum = lettered(op.x(), terms.front());
    for (int index = 1; index < op.operandCount(); ++index)
        sum = contracted(sum, lettered(op.x(index), terms[index]), joined(std::span(terms).subspan(index + 1), ""));
    std::string order = terms.back();
    std::erase_if(order, [&](char letter) { return !sum.letters.contains(letter); });
    return Terms{reshaped(sum.arranged(order), fixedShape(op.y()))};
}

ByOpType<Rewrite::second_type> allRewrites() {
    ByOpType<Rewrite::second_type> all{
        {"Max|Min|Relu", integerExtreme},
        {"Clip", clip},
        {"Pow", power},
        {"Add|Sub|Mul|Div|ReduceMax|ReduceMin", widened},
        {"Where", chooseTruth},
        {"Xor", exclusiveOr},
        {"Gelu", gelu},
        {"LayerNormalization", layerNormalization},
        {"GroupNormalization", groupNormalization},
        {"SoftmaxCrossEntropyLoss|NegativeLogLikelihoodLoss", crossEntropy},
        {"MaxPool", maxPool},
        {"AveragePool", averagePool},
        {"IsInf", infinityOfOneSign},
        {"Round", roundHalfToEven},
        {"ReduceL1|ReduceL2",
         [](OpTerms& op) { return reducesSingles(op) ? Terms{call("Abs", {op.x()})} : Results{}; }},
        {"ReduceLogSum", [](OpTerms& op) { return reducesSingles(op) ? Terms{call("Log", {op.x()})} : Results{}; }},
        {"ReduceSumSquare", [](OpTerms& op) { return reducesSingles(op) ? Terms{op.x() * op.x()} : Results{}; }},
        {"BatchNormalization", batchNormalizationOfMatrix},
        {"CumSum", runningSum},
        {"TopK", sortedTop},
        {"Hardmax", hardmax},
        {"Einsum", einsum},
    };
    for (const auto more : {indexingRewrites, quantisationRewrites, recurrentRewrites, windowRewrites})
        all.add(more());
    return all;
}

} // namespace

std::optional<Terms> rewritten(OpTerms& op, bool isForTraining) {
    static const auto kRewrites = allRewrites();
    for (const auto rewrite : kRewrites.allFor(*op.resolved().op))
        if (Results results = rewrite(op))
            return results;
    return isForTraining && op.resolved().op->isStandard() ? differentiable(op) : std::nullopt;
}

} // namespace tensorloom::popart
