// Ops that combine two or more tensors element by element, with broadcasting.

#include "engine/ops/families/elementwise.h"

#include <numeric>

namespace tensorloom::ops {
namespace {

Dim plus(const Dim& a, const Dim& b) {
    return a + b;
}

Dim minus(const Dim& a, const Dim& b) {
    return a - b;
}

Dim times(const Dim& a, const Dim& b) {
    return a * b;
}

// ONNX's integer division rounds towards zero.
Dim truncatedQuotient(const Dim& a, const Dim& b) {
    if (b.range().high < 0)
        return truncatedQuotient(-a, -b);
    return b.range().low >= 0 ? floorDiv(maxOf(a, 0), b) - floorDiv(maxOf(-a, 0), b) : Dim{};
}

template <Dim (*kCombine)(const Dim&, const Dim&)>
void inferWithElements(ShapeContext& op) {
    broadcastDims(op);
    op.combineElements(
        [](std::span<const Dim> x) { return std::accumulate(x.begin() + 1, x.end(), x.front(), kCombine); });
}

// Exporters scale sizes in floating point, as in floor(height * 0.5). Elements are fractions for that.
void scaleFractions(ShapeContext& op, bool divides) {
    for (const int scaled : {0, 1}) {
        if (!op.facts(scaled).elements || (divides && scaled == 1))
            continue;
        SymbolicElements elements = *op.facts(scaled).elements;
        const auto factors = op.elements(1 - scaled);
        if (!factors || factors->numerators.empty() ||
            std::ranges::count(factors->numerators, factors->numerators[0]) != std::ssize(factors->numerators))
            continue;
        Dim numerator = factors->numerators[0];
        Dim denominator = factors->denominator;
        if (divides)
            std::swap(numerator, denominator);
        const auto common = (denominator * elements.denominator).number();
        if (common.value_or(0) <= 0)
            continue;
        for (Dim& element : elements.numerators)
            element = element * numerator;
        elements.denominator = *common;
        op.setElements(0, std::move(elements));
    }
}

void inferMul(ShapeContext& op) {
    inferWithElements<times>(op);
    if (isFloat(op.element(0)) && !op.result(0).elements && !op.result(0).constant)
        scaleFractions(op, false);
}

void inferDiv(ShapeContext& op) {
    if (!isFloat(op.element(0))) {
        inferWithElements<truncatedQuotient>(op);
        return;
    }
    broadcastDims(op);
    scaleFractions(op, true);
}

void inferMod(ShapeContext& op) {
    if (isFloat(op.element(0)) && !op.flag("fmod"))
        fail("For floating-point operands, fmod must be 1.");
    broadcastDims(op);
    op.combineElements([&](std::span<const Dim> x) {
        return op.flag("fmod") ? x[0] - x[1] * truncatedQuotient(x[0], x[1]) : floorMod(x[0], x[1]);
    });
}

void inferPow(ShapeContext& op) {
    constexpr int64_t kHighestPower = 4;
    broadcastDims(op);
    op.combineElements([](std::span<const Dim> x) {
        const int64_t power = x[1].number().value_or(-1);
        return power >= 0 && power <= kHighestPower ? product(Dims(power, x[0])) : Dim{};
    });
}

template <class T>
void checkDivisor(T dividend, T divisor) {
    if (divisor == 0)
        fail("The integer {} is divided by zero.", dividend);
}

template <class T>
T quotientOf(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
        checkDivisor(a, b);
        if (std::is_signed_v<T> && b == T(-1))
            return kTimes(a, b);
    }
    return a / b;
}

template <class T>
T remainderOf(T a, T b, bool followsDividend) {
    if constexpr (std::is_integral_v<T>) {
        checkDivisor(a, b);
        const T remainder = std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
        return !followsDividend && remainder != 0 && (remainder < T{}) != (b < T{}) ? remainder + b : remainder;
    } else {
        return std::fmod(a, b);
    }
}

int64_t integerPower(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
    int64_t power = 1;
    for (; exponent > 0; exponent /= 2, base = kTimes(base, base))
        power = exponent % 2 == 1 ? kTimes(power, base) : power;
    return power;
}

void evaluatePow(KernelContext& op) {
    if (isInteger(op.element(0)) && isInteger(op.element(1))) {
        combineAs<int64_t>(op, integerPower);
        return;
    }
    // std::pow is many times slower than multiplying, and norms and Gelu raise whole tensors to these powers.
    const double exponent = op.operand(1).size() == 1 ? op.single<double>(1) : 0;
    withFloatType(isFloat(op.element(0)) ? op.element(0) : ElementType::Float64, [&]<class T> {
        if (exponent == 2)
            mapAs<T>(op, [](T x) { return x * x; });
        else if (exponent == 3)
            mapAs<T>(op, [](T x) { return x * x * x; });
        else
            combineAs<T>(op, [](T x, T y) { return std::pow(x, y); });
    });
}

void evaluateMean(KernelContext& op) {
    combineNumbers(op, kPlus);
    if (op.operandCount() > 1)
        withFloatType(op.element(0), [&]<class T> {
            for (T& sum : op.out<T>(0))
                sum /= static_cast<T>(op.operandCount());
        });
}

// These ops broadcast from opset 8 on, and Add does from 7.
void changeVariadic(VersionChange& op) {
    if (op.fallsBelow(8) && op.opType() == "Sum" && op.operandCount() > 1) {
        TensorId sum = op.operand(0);
        for (int operand = 1; operand + 1 < op.operandCount(); ++operand)
            sum = op.builder().addOp("Add", {sum, op.operand(operand)});
        op.setOperands({sum, op.operand(op.operandCount() - 1)});
        op.setOpType("Add");
        return;
    }

    for (int operand = 1; operand < op.operandCount() && op.fallsBelow(8); ++operand)
        if (const std::optional<Dims>& dims = op.facts(operand).type.dims;
            !dims || dims != op.facts(0).type.dims || !std::ranges::all_of(*dims, &Dim::isKnown))
            op.refuse("this with operands of different shapes");
}

OpDef binary(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&),
             void (*infer)(ShapeContext&)) {
    return elementwiseOp(name, OpFamily::Arithmetic, summary, evaluate, infer);
}

// A later operand is read after the result is first written, so none may be overwritten.
OpDef variadic(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&),
               void (*infer)(ShapeContext&)) {
    return {.name = name,
            .family = OpFamily::Arithmetic,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .changeVersion = changeVariadic,
            .traits = {Commutative}};
}

void evaluateAdd(KernelContext& op) {
    combineNumbers(op, kPlus);
}

} // namespace

std::vector<OpDef> arithmeticOps() {
    return {
        binary("Add", "Adds two tensors.", evaluateAdd, inferWithElements<plus>).with({Commutative, Additive}),
        binary(
            "Sub", "Subtracts one tensor from another.",
            [](KernelContext& op) {
                combineNumbers(op, []<class T>(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); });
            },
            inferWithElements<minus>)
            .with({Additive}),
        binary(
            "Mul", "Multiplies two tensors element by element.", [](KernelContext& op) { combineNumbers(op, kTimes); },
            inferMul)
            .with({Commutative, Bilinear}),
        binary(
            "Div", "Divides one tensor by another.",
            [](KernelContext& op) { combineNumbers(op, [](auto a, auto b) { return quotientOf(a, b); }); }, inferDiv)
            .with({LinearInFirst}),
        binary("Pow", "Raises one tensor to the powers in another.", evaluatePow, inferPow),
        binary(
            "Mod", "The remainder of a division.",
            [](KernelContext& op) {
                combineNumbers(op, [fmod = op.flag("fmod")](auto a, auto b) { return remainderOf(a, b, fmod); });
            },
            inferMod),
        variadic("Sum", "Adds any number of tensors.", evaluateAdd, inferWithElements<plus>).with({Additive}),
        variadic("Mean", "Averages any number of tensors.", evaluateMean, broadcastDims),
        variadic(
            "Max", "The largest of several tensors, element by element.",
            [](KernelContext& op) { combineNumbers(op, kLarger); }, inferWithElements<maxOf>),
        variadic(
            "Min", "The smallest of several tensors, element by element.",
            [](KernelContext& op) { combineNumbers(op, kSmaller); }, inferWithElements<minOf>),
    };
}

} // namespace tensorloom::ops
