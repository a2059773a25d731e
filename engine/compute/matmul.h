#pragma once

#include "engine/tensor/array.h"

#include <memory>

namespace tensorloom {

// A batch of matrix products. Shapes have equal rank and end in rows and columns; a batch axis of size 1 is
// broadcast. The result is row-major.
struct MatMulProblem {
    Shape aShape;
    Shape aStrides;
    Shape bShape;
    Shape bStrides;
    Shape resultShape;
    bool bIsConstant = false; // then it is packed once, on the first run

    // Of row-major operands of rank 2 or more, whose last two axes may be swapped.
    static MatMulProblem of(Shape a, Shape b, bool transposesA = false, bool transposesB = false);

    bool operator==(const MatMulProblem&) const = default;
};

// float goes through oneDNN, on all threads; double, int64_t and uint64_t through Eigen.
class MatMul {
public:
    explicit MatMul(MatMulProblem problem);
    ~MatMul();

    const MatMulProblem& problem() const { return m_problem; }

    template <class T>
    void run(const T* a, const T* b, T* result);

private:
    struct Primitive;
    MatMulProblem m_problem;
    std::unique_ptr<Primitive> m_primitive;
};

} // namespace tensorloom
