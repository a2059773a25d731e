#include "engine/autodiff/backward.h"
#include "engine/autodiff/rule.h"

#include <numbers>

namespace tensorloom::autodiff {
namespace {

// The seed where x is positive, and the seed times `slope` elsewhere.
void bentAtZero(Chain& op, const Term& slope) {
    op.add(0, where(greater(op.x(), 0), op.seed(), op.seed() * slope));
}

void parametricRelu(Chain& op) {
    if (op.needs(0))
        bentAtZero(op, op.x(1));
    if (op.needs(1))
        op.addBroadcast(1, op.seed() * call("Min", {op.x(), op.x().number(0)}));
}

void selu(Chain& op) {
    const double gamma = op.number("gamma");
    op.add(0, op.seed() * where(greater(op.x(), 0), op.x().number(gamma), op.y() + gamma * op.number("alpha")));
}

void gelu(Chain& op) {
    constexpr double kCubic = 0.044715;
    constexpr double kDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    const Term x = op.x();
    const Term square = x * x;
    if (op.string("approximate") == "tanh") {
        const Term t = call("Tanh", {x * (square * kCubic + 1) * (2 * kDensity)});
        op.add(0, op.seed() * ((t + 1) * 0.5 + x * (1 - t * t) * (square * (3 * kCubic) + 1) * kDensity));
    } else {
        const Term share = (call("Erf", {x * (1 / std::numbers::sqrt2)}) + 1) * 0.5;
        op.add(0, op.seed() * (share + x * call("Exp", {square * -0.5}) * kDensity));
    }
}

void hardSwish(Chain& op) {
    const Term x = op.x();
    op.add(0, op.seed() * masked(greater(x, -3), where(less(x, 3), x * (1.0 / 3) + 0.5, x.number(1))));
}

void clip(Chain& op) {
    const Term x = op.x();
    op.add(0, masked(call("Equal", {x, op.y()}), op.seed()));
    if (op.needs(1))
        op.addBroadcast(1,
                        masked(call("And", {call("Less", {x, op.x(1)}), call("Equal", {op.y(), op.x(1)})}), op.seed()));
    if (op.needs(2))
        op.addBroadcast(2, masked(call("Greater", {op.has(1) ? call("Max", {x, op.x(1)}) : x, op.x(2)}), op.seed()));
}

// A row that is wholly masked is NaN. Where the graph looks for that, as exported attention does, it has no slope.
void softmax(Chain& op) {
    const Model& forward = op.backward().forward();
    const bool isGuarded = std::ranges::any_of(forward[op.resolved().op->result(0)].readers,
                                               [&](Port reader) { return forward[reader.op].is("IsNaN"); });
    const Term y = isGuarded ? where(op.builder().add("IsNaN", {op.y()}, {}, {ElementType::Bool}).front(),
                                     op.y().number(0), op.y())
                             : op.y();
    op.add(0, y * (op.seed() - sumOver(op.seed() * y, {op.integer("axis")}, true)));
}

void logSoftmax(Chain& op) {
    op.add(0, op.seed() - call("Exp", {op.y()}) * sumOver(op.seed(), {op.integer("axis")}, true));
}

void dropout(Chain& op) {
    if (!op.has(2) || op.knownIntegers(2) == Shape{0}) {
        op.add(0, op.seed());
        return;
    }
    const Term ratio = op.has(1) ? cast(op.x(1), op.x().element) : op.x().number(0.5);
    op.add(0, masked(op.keptResult(1, ElementType::Bool), op.seed() / (1 - masked(op.x(2), ratio))));
}

} // namespace

std::vector<Rule> activationRules() {
    return {
        // It reads the result, which the next op keeps anyway.
        {"Relu", [](Chain& op) { op.add(0, masked(greater(op.y(), 0), op.seed())); }},
        {"LeakyRelu", [](Chain& op) { bentAtZero(op, op.x().number(op.number("alpha"))); }},
        {"PRelu", parametricRelu},
        {"Elu", [](Chain& op) { bentAtZero(op, op.y() + op.number("alpha")); }},
        {"Celu", [](Chain& op) { bentAtZero(op, op.y() * (1.0 / op.number("alpha")) + 1); }},
        {"Selu", selu},
        {"ThresholdedRelu", [](Chain& op) { op.add(0, masked(greater(op.x(), op.number("alpha")), op.seed())); }},
        {"Sigmoid", [](Chain& op) { op.add(0, op.seed() * (op.y() * (1 - op.y()))); }},
        {"Tanh", [](Chain& op) { op.add(0, op.seed() * (1 - op.y() * op.y())); }},
        {"Softplus", [](Chain& op) { op.add(0, op.seed() * call("Sigmoid", {op.x()})); }},
        {"Gelu", gelu},
        {"HardSigmoid",
         [](Chain& op) {
             op.add(0, masked(call("And", {greater(op.y(), 0), less(op.y(), 1)}), op.seed() * op.number("alpha")));
         }},
        {"HardSwish", hardSwish},
        {"Clip", clip},
        {"Softmax", softmax},
        {"LogSoftmax", logSoftmax},
        {"Dropout", dropout, kFirstOperand},
    };
}

} // namespace tensorloom::autodiff
