#include "engine/ops/families/elementwise.h"

namespace tensorloom::ops {

void forEachBroadcastRow(const Shape& result, std::initializer_list<Shape> operands,
                         const std::function<void(const BroadcastRow&)>& work) {
    Shape outer = result;
    std::vector<Shape> strides;
    for (const Shape& operand : operands)
        strides.push_back(broadcastStrides(operand, result));
    mergeAxes(outer, strides);
    const int64_t length = outer.back();
    outer.pop_back();

    // Threads split elements rather than rows, since there may be only one row.
    parallelFor(elementCount(result), 1, [&](int64_t begin, int64_t end) {
        Odometer at(outer);
        for (at.seek(begin / length); begin < end; ++at) {
            BroadcastRow row{.result = begin, .length = std::min(length - begin % length, end - begin)};
            for (size_t operand = 0; operand < strides.size(); ++operand) {
                row.step[operand] = strides[operand].back();
                row.first[operand] = at.offset(strides[operand]) + begin % length * row.step[operand];
            }
            work(row);
            begin += row.length;
        }
    });
}

void applyMathTo(KernelContext& op, MathFunction function) {
    withFloatType(op.element(0), [&]<class T> {
        constexpr int64_t kCost = 8;
        const std::span<const T> x = op.in<T>(0);
        const std::span<T> y = op.out<T>(0);
        parallelFor(std::ssize(x), kCost, [&](int64_t begin, int64_t end) {
            applyMath(function, x.subspan(begin, end - begin), y.subspan(begin, end - begin));
        });
    });
}

OpDef elementwiseOp(std::string_view name, OpFamily family, std::string_view summary, void (*evaluate)(KernelContext&),
                    void (*infer)(ShapeContext&)) {
    return {.name = name,
            .family = family,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .traits = evaluate ? OpTraits{InPlace} : OpTraits{}};
}

} // namespace tensorloom::ops
