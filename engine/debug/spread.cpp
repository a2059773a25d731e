#include "engine/debug/spread.h"

#include "engine/base/text.h"

#include <cmath>

namespace tensorloom::debug {
namespace {

template <class T>
void addRun(Spread& spread, int64_t first, std::span<const T> run) {
    for (int64_t index = 0; index < std::ssize(run); ++index) {
        const double element = run[index];
        if (std::isfinite(element)) {
            spread.low = std::min(spread.low, element);
            spread.high = std::max(spread.high, element);
            continue;
        }
        ++(std::isnan(element) ? spread.nans : element > 0 ? spread.plusInfinities : spread.minusInfinities);
        if (spread.firstNonFinite < 0)
            spread.firstNonFinite = first + index;
    }
}

std::string nestedText(const Array& array, int64_t first, std::span<const int64_t> shape) {
    if (shape.empty())
        return elementText(array, first);
    std::vector<std::string> items;
    for (int64_t index = 0; index < shape[0]; ++index)
        items.push_back(nestedText(array, first + index * elementCount(shape.subspan(1)), shape.subspan(1)));
    return "[" + joined(items) + "]";
}

} // namespace

double Spread::magnitude() const {
    return !isFinite() ? std::numeric_limits<double>::infinity() : hasRange() ? std::max(-low, high) : 0;
}

bool Spread::isWorseThan(const Spread& other) const {
    return (nans > 0 && other.nans == 0) || (plusInfinities > 0 && other.plusInfinities == 0) ||
           (minusInfinities > 0 && other.minusInfinities == 0);
}

void Spread::add(const Spread& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    nans += other.nans;
    plusInfinities += other.plusInfinities;
    minusInfinities += other.minusInfinities;
    if (isFinite())
        firstNonFinite = other.firstNonFinite;
}

std::string Spread::faultsText() const {
    std::vector<std::string> parts;
    if (nans > 0)
        parts.push_back(counted(nans, "NaN"));
    if (plusInfinities > 0)
        parts.push_back(counted(plusInfinities, "infinity", "infinities"));
    if (minusInfinities > 0)
        parts.push_back(counted(minusInfinities, "minus infinity", "minus infinities"));
    return listed(parts);
}

Spread spreadOf(const Value& value) {
    Spread spread;
    for (const Value& item : value.items())
        spread.add(spreadOf(item));
    if (value.kind() != Value::Kind::Tensor || !holdsNumbers(value.array()))
        return spread;
    if (value.element() == ElementType::Float32)
        addRun(spread, 0, value.array().values<float>());
    else
        forEachRun(value.array(), [&](int64_t first, std::span<const double> run) { addRun(spread, first, run); });
    return spread;
}

bool holdsNumbers(const Array& array) {
    return isFloat(array.type()) || isInteger(array.type()) || array.type() == ElementType::Bool;
}

void forEachRun(const Array& array, const std::function<void(int64_t, std::span<const double>)>& use) {
    constexpr int64_t kRun = 1 << 14;
    for (int64_t first = 0; first < array.size(); first += kRun)
        use(first, array.part(first, {std::min(kRun, array.size() - first)}).as(ElementType::Float64).values<double>());
}

double numberAt(const Array& array, int64_t index) {
    return array.part(index, {1}).as(ElementType::Float64).values<double>()[0];
}

std::string numberText(double number) {
    if (std::isnan(number))
        return "NaN";
    if (number == 0)
        return "0";
    return std::abs(number) >= 1e3 && std::abs(number) < 1e7 ? text("{:.0f}", number) : text("{:.4g}", number);
}

std::string elementText(const Array& array, int64_t index) {
    constexpr size_t kLongest = 40;
    return isFloat(array.type()) ? numberText(numberAt(array, index)) : array.elementText(index).substr(0, kLongest);
}

std::optional<std::string> briefText(const Value& value) {
    constexpr int64_t kMostElements = 6;
    if (value.kind() != Value::Kind::Tensor || value.array().size() > kMostElements)
        return std::nullopt;
    return value.array().size() == 0 ? "[]" : nestedText(value.array(), 0, value.array().shape());
}

std::string indexText(const Shape& shape, int64_t index) {
    std::vector<std::string> indices(shape.size());
    for (size_t axis = shape.size(); axis-- > 0 && shape[axis] > 0; index /= shape[axis])
        indices[axis] = std::to_string(index % shape[axis]);
    return shape.empty() ? "" : "[" + joined(indices) + "]";
}

} // namespace tensorloom::debug
