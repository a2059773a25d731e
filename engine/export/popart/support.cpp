#include "engine/export/popart/support.h"

#include "engine/graph/queries.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/op_view.h"

namespace tensorloom::popart {
namespace {

// With those that it rewrites as it loads them.
constexpr std::string_view kStandardOps =
    " Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil Clip Concat"
    " Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Dropout Elu Equal Erf Exp Expand"
    " Flatten Floor GRU Gather Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid Identity If"
    " InstanceNormalization IsInf IsNaN LRN LSTM LeakyRelu Less Log LogSoftmax Loop MatMul Max MaxPool Mean Min Mod Mul"
    " Neg Not OneHot Or PRelu Pad Pow RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal"
    " ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"
    " ReduceSumSquare Relu Reshape Resize RoiAlign Round Scan ScatterElements Selu Shape Shrink Sigmoid Sign Sin Sinh"
    " Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK"
    " Transpose Unsqueeze Where ";

// The operands that set a shape or a bound: the first, and one past the last.
std::pair<int, int> operandsToFix(const Op& op) {
    for (const std::string_view type : {"Reshape", "Expand", "Tile", "Slice", "Pad", "Resize", "TopK", "Clip"})
        if (op.is(type))
            return {1, static_cast<int>(op.operands.size())};
    return op.is("OneHot") ? std::pair{1, 2} : std::pair{0, 0};
}

} // namespace

bool hasOp(const Op& op) {
    return op.isStandard() ? kStandardOps.contains(" " + op.type + " ") : op.domain == ops::kGraphcoreDomain;
}

std::string objectionTo(const ValueType& type) {
    using enum ElementType;
    if (!type.isKnown())
        return {};
    if (!type.isTensor())
        return text("is {}, and PopART has only tensors.", type.text());
    constexpr std::array kTypes{Float32, Float16, Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64};
    if (!std::ranges::contains(kTypes, type.element))
        return text("is {}, which an IPU does not have.", nameOf(type.element));
    return type.shape() ? "" : "has a size that depends on data, and an IPU needs all sizes to be fixed.";
}

std::string objectionTo(const Model& model, const Shapes& shapes, OpId id) {
    const Op& op = model[id];
    if (!hasOp(op))
        return text("PopART has no {}{}{}, and it cannot be written in other ops here.", op.domain,
                    op.domain.empty() ? "" : ".", op.type);
    // What only follows from an earlier op's fault is not held against this one.
    if (std::ranges::any_of(op.operands, [&](TensorId operand) {
            return operand && !model[operand].data && !objectionTo(shapes.type(operand)).empty();
        }))
        return {};
    const ResolvedOp resolved = OpResolver(model, op.graph).resolve(id);
    const auto [first, end] = operandsToFix(op);
    for (int index = first; index < end; ++index)
        if (op.operand(index) && !constantOf(model, op.operand(index)))
            return text("PopART needs {} to be a constant.", OpView(resolved).operandName(index));
    for (const TensorId result : op.results)
        if (const std::string objection = objectionTo(shapes.type(result)); result && !objection.empty())
            return text("Its result '{}' {}", model[result].name, objection);
    if (op.is("MaxPool") && (op.result(1) || findAttribute(op.attributes, "dilations")))
        return "PopART's MaxPool has neither dilations nor indices.";
    return {};
}

} // namespace tensorloom::popart
