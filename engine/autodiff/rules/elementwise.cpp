#include "engine/autodiff/rule.h"

#include <numbers>

namespace tensorloom::autodiff {
namespace {

Term root(const Term& x) {
    return call("Sqrt", {x});
}

void addOrSum(Chain& op) {
    const Term seed = op.is(Trait::Additive) ? op.seed() : op.seed() * (1.0 / op.operandCount());
    for (int index = 0; index < op.operandCount(); ++index)
        if (op.needs(index))
            op.addBroadcast(index, seed);
}

void subtract(Chain& op) {
    if (op.needs(0))
        op.addBroadcast(0, op.seed());
    if (op.needs(1))
        op.add(1, -Chain::summedTo(op.seed(), op.y().dims(), op.x(1)));
}

void multiply(Chain& op) {
    for (const int index : {0, 1})
        if (op.needs(index))
            op.addBroadcast(index, op.seed() * op.x(1 - index));
}

void divide(Chain& op) {
    const Term scaled = op.seed() / op.x(1);
    if (op.needs(0))
        op.addBroadcast(0, scaled);
    if (op.needs(1))
        op.add(1, -Chain::summedTo(scaled * op.y(), op.y().dims(), op.x(1)));
}

// As in PyTorch, x⁰ has no slope in x, and 0ʸ none in y.
void power(Chain& op) {
    const Term base = op.x();
    const Term exponent = cast(op.x(1), base.element);
    if (op.needs(0) && op.knownNumbers(1) == std::vector{2.0})
        op.addBroadcast(0, op.seed() * base * exponent);
    else if (op.needs(0))
        op.addBroadcast(0, where(call("Equal", {exponent, base.number(0)}), base.number(0),
                                 op.seed() * exponent * call("Pow", {base, exponent - 1})));
    if (op.needs(1))
        op.addBroadcast(1, cast(op.seed() * op.y() * call("Log", {where(greater(base, 0), base, base.number(1))}),
                                op.x(1).element));
}

void remainder(Chain& op) {
    if (op.needs(0))
        op.addBroadcast(0, op.seed());
    if (op.needs(1))
        op.addBroadcast(1, op.seed() * call("Round", {(op.y() - op.x()) / op.x(1)}));
}

// Operands that tie share the gradient equally.
void extreme(Chain& op) {
    Terms wins;
    for (int index = 0; index < op.operandCount(); ++index)
        wins.push_back(cast(call("Equal", {op.x(index), op.y()}), op.y().element));
    const Term share = op.seed() / call("Sum", wins);
    for (int index = 0; index < op.operandCount(); ++index)
        if (op.needs(index))
            op.addBroadcast(index, share * wins[index]);
}

void choose(Chain& op) {
    if (op.needs(1))
        op.addBroadcast(1, masked(op.x(), op.seed()));
    if (op.needs(2))
        op.addBroadcast(2, where(op.x(), op.seed().number(0), op.seed()));
}

void convert(Chain& op) {
    op.add(0, cast(op.seed(), op.x().element));
}

void flat(Chain&) {}

} // namespace

std::vector<Rule> elementwiseRules() {
    std::vector<Rule> rules{
        {"Add", addOrSum},
        {"Sum", addOrSum},
        {"Mean", addOrSum},
        {"Sub", subtract},
        {"Mul", multiply},
        {"Div", divide},
        {"Pow", power},
        {"Mod", remainder},
        {"Max", extreme},
        {"Min", extreme},
        {"Where", choose},
        {"Cast", convert},
        {"CastLike", convert, kFirstOperand},
        {"Identity", [](Chain& op) { op.add(0, op.seed()); }},
        {"Neg", [](Chain& op) { op.add(0, -op.seed()); }},
        {"Abs", [](Chain& op) { op.add(0, op.seed() * call("Sign", {op.x()})); }},
        {"Exp", [](Chain& op) { op.add(0, op.seed() * op.y()); }},
        {"Log", [](Chain& op) { op.add(0, op.seed() / op.x()); }},
        {"Sqrt", [](Chain& op) { op.add(0, op.seed() / op.y() * 0.5); }},
        {"Reciprocal", [](Chain& op) { op.add(0, -(op.seed() * op.y() * op.y())); }},
        {"Sin", [](Chain& op) { op.add(0, op.seed() * call("Cos", {op.x()})); }},
        {"Cos", [](Chain& op) { op.add(0, -(op.seed() * call("Sin", {op.x()}))); }},
        {"Tan", [](Chain& op) { op.add(0, op.seed() * (op.y() * op.y() + 1)); }},
        {"Asin", [](Chain& op) { op.add(0, op.seed() / root(1 - op.x() * op.x())); }},
        {"Acos", [](Chain& op) { op.add(0, -(op.seed() / root(1 - op.x() * op.x()))); }},
        {"Atan", [](Chain& op) { op.add(0, op.seed() / (op.x() * op.x() + 1)); }},
        {"Sinh", [](Chain& op) { op.add(0, op.seed() * call("Cosh", {op.x()})); }},
        {"Cosh", [](Chain& op) { op.add(0, op.seed() * call("Sinh", {op.x()})); }},
        {"Asinh", [](Chain& op) { op.add(0, op.seed() / root(op.x() * op.x() + 1)); }},
        {"Acosh", [](Chain& op) { op.add(0, op.seed() / root(op.x() * op.x() - 1)); }},
        {"Atanh", [](Chain& op) { op.add(0, op.seed() / (1 - op.x() * op.x())); }},
        {"Erf",
         [](Chain& op) {
             op.add(0, op.seed() * (call("Exp", {-(op.x() * op.x())}) * (2 * std::numbers::inv_sqrtpi)));
         }},
    };
    // Steps have a slope of zero wherever they have one.
    for (const std::string_view type : {"Floor", "Ceil", "Round", "Sign", "Hardmax"})
        rules.push_back({type, flat});
    // These read only a shape, or a setting.
    for (const std::string_view type :
         {"ConstantOfShape", "EyeLike", "RandomNormalLike", "RandomUniformLike", "Bernoulli", "Range", "OneHot",
          "DequantizeLinear", "DynamicQuantizeLinear", "MelWeightMatrix"})
        rules.push_back({type, flat, 0});
    return rules;
}

} // namespace tensorloom::autodiff
