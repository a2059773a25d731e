#include "engine/compute/vector_math.h"

#include <Eigen/Core>
#include <Eigen/LU>
#include <unsupported/Eigen/SpecialFunctions>

#include <numbers>

namespace tensorloom {
namespace {

template <class T>
auto mapped(std::span<const T> values) {
    return Eigen::Map<const Eigen::ArrayX<T>>(values.data(), std::ssize(values));
}

template <class T>
auto writable(std::span<T> values) {
    return Eigen::Map<Eigen::ArrayX<T>>(values.data(), std::ssize(values));
}

} // namespace

template <class T>
void applyMath(MathFunction function, std::span<const T> source, std::span<T> result) {
    const auto x = mapped(source);
    auto y = writable(result);
    constexpr T kHalf = 0.5;
    constexpr T kRootOfHalf = std::numbers::sqrt2 / 2;
    constexpr T kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr T kCubicWeight = 0.044715;
    switch (function) {
    case MathFunction::Exp: y = x.exp(); break;
    case MathFunction::Tanh: y = x.tanh(); break;
    case MathFunction::Sigmoid: y = x.logistic(); break;
    case MathFunction::Erf: y = x.erf(); break;
    case MathFunction::Gelu: y = kHalf * x * (1 + (x * kRootOfHalf).erf()); break;
    case MathFunction::GeluByTanh:
        y = kHalf * x * (1 + (kRootOfTwoOverPi * (x + kCubicWeight * x.cube())).tanh());
        break;
    }
}

template <class T>
void softmaxRow(std::span<const T> source, std::span<T> result, bool takesLog) {
    auto y = writable(result);
    y = mapped(source) - mapped(source).maxCoeff();
    if (takesLog) {
        y -= std::log(y.exp().sum());
    } else {
        y = y.exp();
        y /= y.sum();
    }
}

template <class T>
T sumOf(std::span<const T> values) {
    // In pieces, so that rounding errors do not grow with the length.
    constexpr size_t kPiece = 1024;
    double total = 0;
    for (size_t first = 0; first < values.size(); first += kPiece)
        total += mapped(values.subspan(first, std::min(kPiece, values.size() - first))).sum();
    return static_cast<T>(total);
}

template <class T>
Moments<T> momentsOf(std::span<const T> values, bool isCentred) {
    const auto count = static_cast<T>(values.size());
    const T mean = isCentred ? sumOf(values) / count : 0;
    return {mean, (mapped(values) - mean).square().sum() / count};
}

double determinantOf(std::span<const double> matrix, int64_t side) {
    return side == 0 ? 1 : Eigen::Map<const Eigen::MatrixXd>(matrix.data(), side, side).fullPivLu().determinant();
}

template void applyMath(MathFunction, std::span<const float>, std::span<float>);
template void applyMath(MathFunction, std::span<const double>, std::span<double>);
template void softmaxRow(std::span<const float>, std::span<float>, bool);
template void softmaxRow(std::span<const double>, std::span<double>, bool);
template Moments<float> momentsOf(std::span<const float>, bool);
template Moments<double> momentsOf(std::span<const double>, bool);
template float sumOf(std::span<const float>);
template double sumOf(std::span<const double>);

} // namespace tensorloom
