#pragma once

// Loops for ops that work element by element. A result may be the very memory of an operand.

#include "engine/compute/vector_math.h"
#include "engine/ops/families/common.h"

namespace tensorloom::ops {

// One run of elements of a broadcast: where it starts in each operand and the result, and each operand's step,
// which is 0 or 1.
struct BroadcastRow {
    std::array<int64_t, 3> first;
    std::array<int64_t, 3> step;
    int64_t result;
    int64_t length;
};

// Covers `result` with rows, in parallel, for up to three operands.
void forEachBroadcastRow(const Shape& result, std::initializer_list<Shape> operands,
                         const std::function<void(const BroadcastRow&)>& work);

void applyMathTo(KernelContext& op, MathFunction function);

template <class T, class Out = T, class Map>
void mapAs(KernelContext& op, Map map) {
    const T* x = op.in<T>(0).data();
    const std::span<Out> y = op.out<Out>(0);
    parallelFor(std::ssize(y), 1, [=](int64_t begin, int64_t end) {
#pragma omp simd
        for (int64_t i = begin; i < end; ++i)
            y.data()[i] = static_cast<Out>(map(x[i]));
    });
}

template <class Map>
void mapFloats(KernelContext& op, Map map) {
    withFloatType(op.element(0), [&]<class T> { mapAs<T>(op, map); });
}

template <class Map>
void mapNumbers(KernelContext& op, Map map) {
    withNumberType(op.element(0), [&]<class T> { mapAs<T>(op, map); });
}

template <class T, class Out, class Combine>
void combineArrays(const Shape& shape, const Shape& aShape, const T* a, const Shape& bShape, const T* b, Out* result,
                   Combine combine) {
    forEachBroadcastRow(shape, {aShape, bShape}, [=](const BroadcastRow& row) {
        const T* x = a + row.first[0];
        const T* y = b + row.first[1];
        Out* z = result + row.result;
        const int64_t length = row.length;
        if constexpr (std::is_same_v<T, float>) {
            if (row.step[0] == 1 && row.step[1] == 1) {
#pragma omp simd
                for (int64_t i = 0; i < length; ++i)
                    z[i] = combine(x[i], y[i]);
                return;
            }
            if (const T same = *y; row.step[0] == 1) {
#pragma omp simd
                for (int64_t i = 0; i < length; ++i)
                    z[i] = combine(x[i], same);
                return;
            }
        }
        for (int64_t i = 0; i < length; ++i)
            z[i] = combine(x[i * row.step[0]], y[i * row.step[1]]);
    });
}

// The first two operands, broadcast. `combine` must not throw where T is float.
template <class T, class Out = T, class Combine>
void combineAs(KernelContext& op, Combine combine) {
    combineArrays(op.resultShape(0), op.shape(0), op.in<T>(0).data(), op.shape(1), op.in<T>(1).data(),
                  op.out<Out>(0).data(), combine);
}

// Folds any number of operands from the left.
template <class Combine>
void combineNumbers(KernelContext& op, Combine combine) {
    if (op.operandCount() == 1) {
        op.setResult(0, op.operand(0));
        return;
    }
    withNumberType(op.element(0), [&]<class T> {
        combineAs<T>(op, combine);
        const Shape shape = op.resultShape(0);
        for (int next = 2; next < op.operandCount(); ++next)
            combineArrays<T>(shape, shape, op.out<T>(0).data(), op.shape(next), op.in<T>(next).data(),
                             op.out<T>(0).data(), combine);
    });
}

OpDef elementwiseOp(std::string_view name, OpFamily family, std::string_view summary, void (*evaluate)(KernelContext&),
                    void (*infer)(ShapeContext&) = sameDims);

} // namespace tensorloom::ops
