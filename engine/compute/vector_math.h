#pragma once

// Eigen's vectorised maths for float and double, behind plain functions. The source may be the result.

#include <cstdint>
#include <span>

namespace tensorloom {

enum class MathFunction { Exp, Tanh, Sigmoid, Erf, Gelu, GeluByTanh };

template <class T>
void applyMath(MathFunction function, std::span<const T> source, std::span<T> result);

template <class T>
void softmaxRow(std::span<const T> source, std::span<T> result, bool takesLog);

template <class T>
struct Moments {
    T mean;
    T variance;
};

// Without `isCentred`, the mean is taken to be 0.
template <class T>
Moments<T> momentsOf(std::span<const T> values, bool isCentred = true);

template <class T>
T sumOf(std::span<const T> values);

// Of a row-major square matrix.
double determinantOf(std::span<const double> matrix, int64_t side);

} // namespace tensorloom
