#pragma once

// Rules and small tools that many families share.

#include "engine/base/parallel.h"
#include "engine/ops/axis_use.h"
#include "engine/ops/families/families.h"
#include "engine/ops/kernel_context.h"
#include "engine/ops/shape_context.h"
#include "engine/ops/version_change.h"
#include "engine/tensor/strided.h"

#include <cmath>

namespace tensorloom::ops {

void sameDims(ShapeContext& op);
void broadcastDims(ShapeContext& op);

// The kernel of ops that only give their operand another shape.
void viewOfOperand(KernelContext& op);

// An object that depends on the op's attributes alone, kept from one run to the next.
template <class T>
const T& madeOnce(KernelContext& op) {
    std::any& cache = op.environment().cache;
    const T* kept = std::any_cast<T>(&cache);
    return kept ? *kept : cache.emplace<T>(op);
}

// A shape seen as three axes: all before one axis, that axis, and all after it.
struct AroundAxis {
    int64_t outer;
    int64_t size;
    int64_t inner;

    AroundAxis(std::span<const int64_t> shape, int64_t axis)
        : outer(elementCount(shape.first(axis))), size(shape[axis]), inner(elementCount(shape.subspan(axis + 1))) {}

    // A lane is one run along the axis; its elements lie `inner` apart.
    int64_t lanes() const { return outer * inner; }
    int64_t at(int64_t lane, int64_t index) const { return (lane / inner * size + index) * inner + lane % inner; }
};

template <class T>
std::vector<T> slice(const std::vector<T>& items, int64_t first, int64_t end = INT64_MAX) {
    return {items.begin() + first, items.begin() + std::min(end, std::ssize(items))};
}

template <class T>
std::vector<T> concat(std::vector<T> first, const std::vector<T>& second) {
    for (const T& item : second)
        first.push_back(item);
    return first;
}

Shape countingUpTo(int64_t count);

// Sizes that a list operand gives; an unknown one gets a fresh symbol.
Dims sizesFrom(ShapeContext& op, int operand);

// Before opset 11, most ops take no negative axes. This converts the attribute `axis` or `axes`, or the list
// in `operand` that becomes `axes`. With `areNew`, the axes count in a result that they are inserted into.
void countAxesFromFront(VersionChange& op, std::optional<int> operand = {}, bool areNew = false);
// The whole version change of ops that need no other.
void changeAxis(VersionChange& op);

// A positive scale as a fraction with a small denominator, where it is exactly one.
std::optional<std::pair<int64_t, int64_t>> asFraction(double scale);

// Integers wrap on overflow instead of being undefined.
template <class T>
auto wrapping(T value) {
    if constexpr (std::is_integral_v<T>)
        return static_cast<uint64_t>(value);
    else
        return value;
}

// A NaN wins, as in NumPy.
inline constexpr auto kLarger = []<class T>(T a, T b) {
    return a < b || b != b ? b : a; // NOLINT(misc-redundant-expression)
};
inline constexpr auto kSmaller = []<class T>(T a, T b) {
    return b < a || b != b ? b : a; // NOLINT(misc-redundant-expression)
};
inline constexpr auto kPlus = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); };
inline constexpr auto kTimes = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); };

template <class T>
constexpr T lowestOf() {
    return std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                : std::numeric_limits<T>::lowest();
}

template <class T>
constexpr T highestOf() {
    return std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
}

} // namespace tensorloom::ops
