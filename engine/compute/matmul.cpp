#include "engine/compute/matmul.h"

#include "engine/compute/onednn.h"
#include "engine/tensor/strided.h"

#include <Eigen/Core>

namespace tensorloom {
namespace {

Shape batchStrides(const Shape& shape, Shape strides) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
        strides[axis] *= shape[axis] == 1 ? 0 : 1;
    return strides;
}

// A product by coefficients spares us compiling Eigen's blocked one for each of these rare types.
template <class T>
void multiplyWithEigen(const MatMulProblem& problem, const T* a, const T* b, T* result) {
    using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    const size_t row = problem.resultShape.size() - 2;
    const auto matrix = [&](const T* data, const Shape& shape, const Shape& strides, const Odometer& batch) {
        return Eigen::Map<const Matrix, 0, Strides>(data + batch.offset(batchStrides(shape, strides)), shape[row],
                                                    shape[row + 1], Strides(strides[row], strides[row + 1]));
    };
    const int64_t rows = problem.resultShape[row];
    const int64_t columns = problem.resultShape[row + 1];
    for (Odometer batch(Shape(problem.resultShape.begin(), problem.resultShape.end() - 2)); batch; ++batch)
        Eigen::Map<Matrix>(result + batch.flat() * rows * columns, rows, columns) =
            matrix(a, problem.aShape, problem.aStrides, batch)
                .lazyProduct(matrix(b, problem.bShape, problem.bStrides, batch));
}

} // namespace

struct MatMul::Primitive {
    dnnl::matmul::primitive_desc description;
    dnnl::matmul primitive;
    dnnl::memory packed;

    explicit Primitive(const MatMulProblem& problem)
        : description(onednn::engine(), onednn::strided(problem.aShape, problem.aStrides),
                      problem.bIsConstant ? onednn::anyLayout(problem.bShape)
                                          : onednn::strided(problem.bShape, problem.bStrides),
                      onednn::rowMajor(problem.resultShape), onednn::withSharedScratch()),
          primitive(description) {}

    void run(const MatMulProblem& problem, const float* a, const float* b, float* result) {
        const dnnl::memory given = onednn::wrap(onednn::strided(problem.bShape, problem.bStrides), b);
        if (!packed && problem.bIsConstant && description.weights_desc() != given.get_desc()) {
            packed = dnnl::memory(description.weights_desc(), onednn::engine());
            onednn::reorder(given, packed);
        }
        onednn::execute(primitive, {{DNNL_ARG_SRC, onednn::wrap(description.src_desc(), a)},
                                    {DNNL_ARG_WEIGHTS, packed ? packed : given},
                                    {DNNL_ARG_DST, onednn::wrap(description.dst_desc(), result)},
                                    {DNNL_ARG_SCRATCHPAD,
                                     onednn::scratch(description.scratchpad_desc(), onednn::Scratch::Primitive)}});
    }
};

MatMulProblem MatMulProblem::of(Shape a, Shape b, bool transposesA, bool transposesB) {
    // Against one matrix, a batch is simply more rows.
    if (b.size() == 2 && !transposesA)
        a = {elementCount(std::span(a).first(a.size() - 1)), a.back()};
    const size_t rank = std::max(a.size(), b.size());
    a.insert(a.begin(), rank - a.size(), 1);
    b.insert(b.begin(), rank - b.size(), 1);
    MatMulProblem problem{a, rowMajorStrides(a), b, rowMajorStrides(b)};
    const auto transpose = [&](Shape& shape, Shape& strides) {
        std::swap(shape[rank - 2], shape[rank - 1]);
        std::swap(strides[rank - 2], strides[rank - 1]);
    };
    if (transposesA)
        transpose(problem.aShape, problem.aStrides);
    if (transposesB)
        transpose(problem.bShape, problem.bStrides);
    for (size_t axis = 0; axis + 2 < rank; ++axis)
        problem.resultShape.push_back(a[axis] == 1 ? b[axis] : a[axis]);
    problem.resultShape.push_back(problem.aShape[rank - 2]);
    problem.resultShape.push_back(problem.bShape[rank - 1]);
    return problem;
}

MatMul::MatMul(MatMulProblem problem) : m_problem(std::move(problem)) {}

MatMul::~MatMul() = default;

template <class T>
void MatMul::run(const T* a, const T* b, T* result) {
    const int64_t count = elementCount(m_problem.resultShape);
    if (count == 0 || m_problem.aShape.back() == 0) {
        std::fill_n(result, count, T{});
    } else if constexpr (std::is_same_v<T, int64_t>) {
        // The same bits, and overflow is defined.
        run(reinterpret_cast<const uint64_t*>(a), reinterpret_cast<const uint64_t*>(b),
            reinterpret_cast<uint64_t*>(result));
    } else if constexpr (std::is_same_v<T, float>) {
        if (m_problem.resultShape.size() > DNNL_MAX_NDIMS) {
            multiplyWithEigen(m_problem, a, b, result);
            return;
        }
        onednn::reportingErrors([&] {
            if (!m_primitive)
                m_primitive = std::make_unique<Primitive>(m_problem);
            m_primitive->run(m_problem, a, b, result);
        });
    } else {
        multiplyWithEigen(m_problem, a, b, result);
    }
}

template void MatMul::run(const float*, const float*, float*);
template void MatMul::run(const double*, const double*, double*);
template void MatMul::run(const int64_t*, const int64_t*, int64_t*);
template void MatMul::run(const uint64_t*, const uint64_t*, uint64_t*);

} // namespace tensorloom
