#include "engine/targets/popart/support.h"

#include "engine/graph/by_op_type.h"
#include "engine/graph/queries.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/window.h"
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
    static const ByOpType<int> kEnds{{"Reshape|Expand|Tile|Slice|Pad|Resize|TopK|Clip", INT32_MAX},
                                     {"OneHot|CumSum", 2}};
    return {1, std::min(kEnds.valueOr(op, 0), static_cast<int>(op.operands.size()))};
}

std::string objectionToResize(const OpView& op, const Shapes& shapes, bool isForTraining) {
    const std::string mode = op.string("mode");
    const std::string coordinates = op.string("coordinate_transformation_mode");
    if (mode == "cubic" && op.number("cubic_coeff_a") != -0.75F)
        return "PopART's cubic Resize always takes cubic_coeff_a to be -0.75.";
    if (op.flag("exclude_outside"))
        return "PopART's Resize has no exclude_outside.";
    if (coordinates.starts_with("tf_"))
        return text("PopART's Resize has no {} coordinates.", coordinates);
    if (op.has(3))
        return "PopART needs a Resize to be given by scales, and this one cannot be.";
    const Shape from = shapes.type(op.resolved().op->operand(0)).shape().value_or(Shape{});
    const Shape to = shapes.type(op.resolved().op->result(0)).shape().value_or(Shape{});
    const bool repeats = std::ranges::equal(from, to, [](int64_t a, int64_t b) { return a > 0 && b % a == 0; }) &&
                         coordinates.ends_with("half_pixel") && op.string("nearest_mode").starts_with("round");
    const bool floors = coordinates == "asymmetric" && op.string("nearest_mode") == "floor";
    return isForTraining && (mode != "nearest" || !(repeats || floors))
               ? "PopART's gradient of a Resize is right only for the nearest neighbour, with asymmetric coordinates."
               : "";
}

bool hasWindowInPadding(const OpView& op, const Shapes& shapes) {
    const Shape from = shapes.type(op.resolved().op->operand(0)).shape().value_or(Shape{});
    const Shape to = shapes.type(op.resolved().op->result(0)).shape().value_or(Shape{});
    if (!op.flag("ceil_mode") || from.empty() || to.empty())
        return false;
    const ops::Window window =
        ops::Window::sliding(op, toDims(ops::spatial(from)), toDims(op.integers("kernel_shape")));
    return std::ranges::any_of(std::views::iota(size_t{0}, window.axes()), [&](size_t axis) {
        const Dim room = from[axis + 2] + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
        return ceilDiv(room, window.strides[axis]) + 1 != to[axis + 2];
    });
}

// To what the rewrites have had to leave of an op that PopART has.
std::string objectionToForm(const OpView& op, const Shapes& shapes, bool isForTraining) {
    struct Objection {
        bool (*applies)(const OpView&, const Shapes&);
        std::string_view words;
        bool isOfTraining = false;
    };
    constexpr std::string_view kNoGradient = "PopART has no gradient for it.";
    static const ByOpType<Objection> kObjections{
        {"MaxPool",
         {[](auto& pool, auto&) { return pool.wants(1) || pool.hasAttribute("dilations"); },
          "PopART's MaxPool has neither dilations nor indices."}},
        {"MaxPool|AveragePool",
         {hasWindowInPadding, "With ceil_mode, PopART would add a last window that lies wholly in the padding."}},
        {"RoiAlign",
         {[](auto& align, auto&) { return align.string("mode") != "avg"; },
          "PopART's RoiAlign always takes the average."}},
        {"Scan",
         {[](auto& scan, auto&) { return scan.resultCount() > scan.operandCount() - scan.integer("num_scan_inputs"); },
          "It is too long to be written out step by step, and PopART's Scan does not stack its results."}},
        {"Scan|Loop", {[](auto&, auto&) { return true; }, kNoGradient, true}},
        {"Pad", {[](auto& pad, auto&) { return pad.string("mode") != "constant"; }, kNoGradient, true}},
    };
    for (const Objection& objection : kObjections.allFor(*op.resolved().op))
        if ((isForTraining || !objection.isOfTraining) && objection.applies(op, shapes))
            return std::string(objection.words);
    return op.resolved().op->is("Resize") ? objectionToResize(op, shapes, isForTraining) : "";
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

std::string objectionTo(const Model& model, const Shapes& shapes, OpId id, bool isForTraining) {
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
    return resolved.schema ? objectionToForm(OpView(resolved), shapes, isForTraining) : "";
}

} // namespace tensorloom::popart
