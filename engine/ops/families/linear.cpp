#include "engine/ops/families/linear.h"

#include "engine/compute/matmul.h"
#include "engine/ops/families/elementwise.h"

namespace tensorloom::ops {
namespace {

// A vector counts as one row on the left, and as one column on the right.
MatMulProblem problemOf(Shape a, Shape b) {
    if (a.size() == 1)
        a.insert(a.begin(), 1);
    if (b.size() == 1)
        b.push_back(1);
    return MatMulProblem::of(std::move(a), std::move(b));
}

void requireInnerSizes(const ShapeContext& op, int a, int b, const Dim& columns, const Dim& rows) {
    if (!op.unify(columns, rows))
        fail("The inner sizes {} and {} differ: {} needs as many columns as {} has rows.", columns.text(), rows.text(),
             op.describe(a), op.describe(b));
}

void evaluateMatMul(KernelContext& op) {
    MatMulProblem problem = problemOf(op.shape(0), op.shape(1));
    problem.bIsConstant = op.environment().isConstant(1);
    withNumberType(op.element(0), [&]<class T> {
        op.cached<MatMul>(problem).run(op.in<T>(0).data(), op.in<T>(1).data(), op.out<T>(0).data());
    });
}

void inferGemm(ShapeContext& op) {
    op.requireRank(0, 2);
    op.requireRank(1, 2);
    const int aRows = op.flag("transA") ? 1 : 0;
    const int bRows = op.flag("transB") ? 1 : 0;
    const Dim& columns = op.dims(0)[1 - aRows];
    const Dim& rows = op.dims(1)[bRows];
    if (aRows + bRows == 0)
        requireInnerSizes(op, 0, 1, columns, rows);
    else if (!op.unify(columns, rows))
        fail("The inner sizes {} and {} differ: {}{} needs as many columns as {}{} has rows.", columns.text(),
             rows.text(), op.describe(0), aRows ? ", transposed," : "", op.describe(1), bRows ? ", transposed," : "");
    op.setDims(0, {op.dims(0)[aRows], op.dims(1)[1 - bRows]});
    op.requireBroadcastsTo(2, op.resultDims(0));
}

template <class T>
void gemm(KernelContext& op) {
    MatMulProblem problem = MatMulProblem::of(op.shape(0), op.shape(1), op.flag("transA"), op.flag("transB"));
    problem.bIsConstant = op.environment().isConstant(1);
    T* y = op.out<T>(0).data();
    op.cached<MatMul>(problem).run(op.in<T>(0).data(), op.in<T>(1).data(), y);

    const T alpha = op.number("alpha");
    const T beta = op.number("beta");
    const bool addsC = op.has(2) && beta != 0;
    const T zero = 0;
    if (addsC || alpha != 1)
        combineArrays<T>(problem.resultShape, problem.resultShape, y, addsC ? op.shape(2) : Shape{},
                         addsC ? op.in<T>(2).data() : &zero, y,
                         [=](T product, T c) { return alpha * product + beta * c; });
}

void evaluateGemm(KernelContext& op) {
    withFloatType(isFloat(op.element(0)) ? op.element(0) : ElementType::Float64, [&]<class T> { gemm<T>(op); });
}

void changeGemm(VersionChange& op) {
    if (!op.fallsBelow(11) || op.has(2))
        return;
    if (!op.facts(0).type.isKnown())
        op.refuse("a Gemm without C, where its element type is not known");
    op.setOperand(2, op.addConstant(Array::zeros(op.facts(0).type.element, {1}), "zero"));
}

void inferDet(ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    if (!op.unify(op.dims(0).back(), op.dims(0)[op.rank(0) - 2]))
        fail("{} must end in square matrices.", op.describe(0));
    op.setDims(0, slice(op.dims(0), 0, op.rank(0) - 2));
}

void evaluateDet(KernelContext& op) {
    const int64_t side = op.shape(0).back();
    const std::span<double> y = op.out<double>(0);
    for (int64_t i = 0; i < std::ssize(y); ++i)
        y[i] = determinantOf(op.in<double>(0).subspan(i * side * side, side * side), side);
}

} // namespace

void inferMatrixProduct(ShapeContext& op, int a, int b) {
    inferMatrixProduct(op, a, b, op.dims(a), op.dims(b));
}

void inferMatrixProduct(ShapeContext& op, int a, int b, std::span<const Dim> left, std::span<const Dim> right) {
    op.requireRankAtLeast(a, 1);
    op.requireRankAtLeast(b, 1);
    const auto batchOf = [](std::span<const Dim> dims) {
        return dims.first(dims.size() - std::min<size_t>(dims.size(), 2));
    };
    requireInnerSizes(op, a, b, left.back(), right[batchOf(right).size()]);
    auto dims = op.broadcast(batchOf(left), batchOf(right));
    if (!dims)
        fail("{} and {} hold different numbers of matrices: the sizes before their last two must be equal or 1.",
             op.describe(a), op.describe(b));
    dims->reserve(dims->size() + 2);
    if (left.size() > 1)
        dims->push_back(left[left.size() - 2]);
    if (right.size() > 1)
        dims->push_back(right.back());
    op.setDims(0, std::move(*dims));
}

Dim matrixProductCost(const ShapeContext& op) {
    return product(op.resultDims(0)) * (op.flag("transA") ? op.dims(0).front() : op.dims(0).back());
}

Array matrixProduct(const Array& a, const Array& b, const Shape& resultShape) {
    Array result(a.type(), resultShape);
    withNumberType(a.type(), [&]<class T> {
        MatMul(problemOf(a.shape(), b.shape()))
            .run(a.values<T>().data(), b.values<T>().data(), result.writable<T>().data());
    });
    return result;
}

std::vector<OpDef> linearOps() {
    return {
        {.name = "Gemm",
         .family = OpFamily::Layer,
         .summary = "A dense layer: multiplies by a matrix and adds a bias.",
         .infer = inferGemm,
         .evaluate = evaluateGemm,
         .multiplyAdds = matrixProductCost,
         .changeVersion = changeGemm,
         .traits = {Product, Totals}},
        {.name = "MatMul",
         .family = OpFamily::Layer,
         .summary = "Multiplies matrices, or batches of them.",
         .infer = [](ShapeContext& op) { inferMatrixProduct(op, 0, 1); },
         .evaluate = evaluateMatMul,
         .multiplyAdds = matrixProductCost,
         .traits = {Product, Totals, Bilinear}},
        {.name = "Det",
         .family = OpFamily::Reduction,
         .summary = "The determinant of each square matrix.",
         .infer = inferDet,
         .evaluate = evaluateDet},
    };
}

} // namespace tensorloom::ops
