// Comparisons, truth values and bits.

#include "engine/ops/families/elementwise.h"

namespace tensorloom::ops {
namespace {

Dim asElement(Truth truth) {
    return truth == Truth::Unknown ? Dim{} : Dim(truth == Truth::Yes ? 1 : 0);
}

template <Truth (*kCompare)(const Dim&, const Dim&), bool kSwaps = false>
void inferComparison(ShapeContext& op) {
    broadcastDims(op);
    op.combineElements(
        [](std::span<const Dim> x) { return asElement(kSwaps ? kCompare(x[1], x[0]) : kCompare(x[0], x[1])); });
}

template <class Compare>
void evaluateComparison(KernelContext& op) {
    withNumberType(op.element(0), [&]<class T> { combineAs<T, bool>(op, Compare{}); });
}

void evaluateEqual(KernelContext& op) {
    if (op.element(0) == ElementType::String)
        combineAs<std::string, bool>(op, std::equal_to{});
    else
        evaluateComparison<std::equal_to<>>(op);
}

void inferWhere(ShapeContext& op) {
    broadcastDims(op);
    op.combineElements([](std::span<const Dim> x) {
        return x[0] == 0 ? x[2] : x[0] == 1 || x[1] == x[2] ? x[1] : Dim{};
    });
}

void evaluateWhere(KernelContext& op) {
    const bool* condition = op.in<bool>(0).data();
    Array& result = op.result(0);
    const auto choose = [&](const auto& copy) {
        forEachBroadcastRow(result.shape(), {op.shape(0), op.shape(1), op.shape(2)}, [&](const BroadcastRow& row) {
            for (int64_t i = 0; i < row.length; ++i) {
                const int chosen = condition[row.first[0] + i * row.step[0]] ? 1 : 2;
                copy(row.result + i, chosen, row.first[chosen] + i * row.step[chosen]);
            }
        });
    };
    if (result.type() == ElementType::Float32) {
        const std::array<const float*, 3> sources{nullptr, op.in<float>(1).data(), op.in<float>(2).data()};
        choose([sources, y = result.writable<float>().data()](int64_t to, int chosen, int64_t from) {
            y[to] = sources[chosen][from];
        });
    } else {
        choose([&](int64_t to, int chosen, int64_t from) { result.copyFrom(to, op.operand(chosen), from, 1); });
    }
}

void evaluateIsInf(KernelContext& op) {
    mapAs<double, bool>(op, [negative = op.flag("detect_negative"), positive = op.flag("detect_positive")](double x) {
        return std::isinf(x) && (x < 0 ? negative : positive);
    });
}

void inferBitShift(ShapeContext& op) {
    op.choice("direction", {"LEFT", "RIGHT"});
    broadcastDims(op);
}

void evaluateBitShift(KernelContext& op) {
    combineAs<uint64_t>(op, [left = op.string("direction") == "LEFT"](uint64_t x, uint64_t by) {
        return by >= 64 ? 0 : left ? x << by : x >> by;
    });
}

template <class T, class Combine>
void evaluateBits(KernelContext& op) {
    combineAs<T>(op, [](T a, T b) { return static_cast<T>(Combine{}(a, b)); });
}

OpDef logic(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&),
            void (*infer)(ShapeContext&) = broadcastDims) {
    return elementwiseOp(name, OpFamily::Logic, summary, evaluate, infer);
}

} // namespace

std::vector<OpDef> logicOps() {
    return {
        logic("Where", "Picks from one tensor or another, by a condition.", evaluateWhere, inferWhere),
        logic("Equal", "Whether elements are equal.", evaluateEqual, inferComparison<equal>),
        logic("Less", "Whether A is below B.", evaluateComparison<std::less<>>, inferComparison<less>),
        logic("LessOrEqual", "Whether A is at most B.", evaluateComparison<std::less_equal<>>,
              inferComparison<lessOrEqual>),
        logic("Greater", "Whether A is above B.", evaluateComparison<std::greater<>>, inferComparison<less, true>),
        logic("GreaterOrEqual", "Whether A is at least B.", evaluateComparison<std::greater_equal<>>,
              inferComparison<lessOrEqual, true>),
        logic("And", "Whether both are true.", evaluateBits<bool, std::bit_and<>>),
        logic("Or", "Whether either is true.", evaluateBits<bool, std::bit_or<>>),
        logic("Xor", "Whether exactly one is true.", evaluateBits<bool, std::bit_xor<>>),
        logic("Not", "Swaps true and false.", [](KernelContext& op) { mapAs<bool>(op, std::logical_not{}); }),
        logic("IsNaN", "Whether a value is not a number.",
              [](KernelContext& op) {
                  withFloatType(op.element(0), [&]<class T> { mapAs<T, bool>(op, [](T x) { return std::isnan(x); }); });
              }),
        logic("IsInf", "Whether a value is infinite.", evaluateIsInf),
        logic("BitwiseAnd", "The bits set in both.", evaluateBits<uint64_t, std::bit_and<>>),
        logic("BitwiseOr", "The bits set in either.", evaluateBits<uint64_t, std::bit_or<>>),
        logic("BitwiseXor", "The bits set in exactly one.", evaluateBits<uint64_t, std::bit_xor<>>),
        logic("BitwiseNot", "Flips every bit.", [](KernelContext& op) { mapAs<uint64_t>(op, std::bit_not{}); }),
        logic("BitShift", "Shifts bits left or right.", evaluateBitShift, inferBitShift),
    };
}

} // namespace tensorloom::ops
