#include "engine/tensor/convert.h"

#include "engine/base/diagnostic.h"

#include <cmath>

namespace tensorloom {
namespace {

// Conversion goes through a buffer of one of three wide types, a chunk at a time.
constexpr int64_t kChunk = 512;

template <class Work>
bool withNativeType(ElementType type, Work&& work) {
    using enum ElementType;
    switch (type) {
    case Float32: work(float{}); return true;
    case Float64: work(double{}); return true;
    case Int64: work(int64_t{}); return true;
    case Int32: work(int32_t{}); return true;
    case Int16: work(int16_t{}); return true;
    case Int8:
    case Int4:
    case Int2: work(int8_t{}); return true;
    case UInt64: work(uint64_t{}); return true;
    case UInt32: work(uint32_t{}); return true;
    case UInt16: work(uint16_t{}); return true;
    case UInt8:
    case UInt4:
    case UInt2:
    case Bool: work(uint8_t{}); return true;
    default: return false;
    }
}

template <class To, class From>
To convertNumber(From value) {
    if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, uint64_t>)
        return value >= 0x1p64 ? UINT64_MAX : value >= 0x1p63 ? static_cast<To>(value) : truncateToInt64(value);
    else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>)
        return static_cast<To>(truncateToInt64(value));
    else
        return static_cast<To>(value);
}

template <class Wide>
Wide parseNumber(const std::string& original) {
    std::string_view digits = original;
    digits.remove_prefix(std::min(digits.find_first_not_of(" \t+"), digits.size()));
    digits = digits.substr(0, digits.find_last_not_of(" \t\r\n") + 1);
    if (const auto exact = numberFrom<Wide>(digits))
        return *exact;
    if (const auto real = numberFrom<double>(digits))
        return convertNumber<Wide>(*real);
    fail("The text \"{}\" is not a number.", original);
}

template <class Wide>
std::string printNumber(Wide value, ElementType sourceType) {
    if constexpr (std::is_floating_point_v<Wide>) {
        if (!std::isfinite(value))
            return std::isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF";
        if (sourceType != ElementType::Float64)
            return text("{}", static_cast<float>(value));
    }
    return text("{}", value);
}

template <class Wide>
void widen(const Array& source, int64_t first, std::span<Wide> wide) {
    const bool isNative = withNativeType(source.type(), [&]<class T>(T) {
        const T* from = reinterpret_cast<const T*>(source.bytes()) + first;
        for (size_t i = 0; i < wide.size(); ++i)
            wide[i] = convertNumber<Wide>(from[i]);
    });
    if (isNative)
        return;
    if (source.type() == ElementType::String) {
        for (size_t i = 0; i < wide.size(); ++i)
            wide[i] = parseNumber<Wide>(source.values<std::string>()[first + i]);
        return;
    }
    const std::span<const float> values = smallFloatValues(source.type());
    const auto lookUp = [&](const auto* bits) {
        for (size_t i = 0; i < wide.size(); ++i)
            wide[i] = convertNumber<Wide>(values[bits[first + i] & (values.size() - 1)]);
    };
    if (bytesOf(source.type()) == 2)
        lookUp(reinterpret_cast<const uint16_t*>(source.bytes()));
    else
        lookUp(reinterpret_cast<const uint8_t*>(source.bytes()));
}

template <class Wide>
void narrowToSmallFloat(std::span<const Wide> wide, Array& target, int64_t first, Rounding rounding) {
    std::array<double, kChunk> reals;
    std::array<uint16_t, kChunk> bits;
    std::copy(wide.begin(), wide.end(), reals.begin());
    encodeSmallFloats(target.type(), std::span(reals).first(wide.size()), rounding, bits.data());
    if (bytesOf(target.type()) == 2)
        std::copy_n(bits.begin(), wide.size(), reinterpret_cast<uint16_t*>(target.writableBytes()) + first);
    else
        std::copy_n(bits.begin(), wide.size(), reinterpret_cast<uint8_t*>(target.writableBytes()) + first);
}

template <class Wide>
void narrow(std::span<const Wide> wide, ElementType sourceType, Array& target, int64_t first, Rounding rounding) {
    if (target.type() == ElementType::Bool) {
        std::ranges::transform(wide, target.writable<bool>().begin() + first, [](Wide value) { return value != 0; });
    } else if (target.type() == ElementType::String) {
        for (size_t i = 0; i < wide.size(); ++i)
            target.writable<std::string>()[first + i] = printNumber(wide[i], sourceType);
    } else if (!withNativeType(target.type(), [&]<class T>(T) {
                   T* to = reinterpret_cast<T*>(target.writableBytes()) + first;
                   for (size_t i = 0; i < wide.size(); ++i)
                       to[i] = convertNumber<T>(wide[i]);
                   if constexpr (sizeof(T) == 1) {
                       const int spare = 8 - bitsOf(target.type());
                       for (size_t i = 0; spare > 0 && i < wide.size(); ++i)
                           to[i] = static_cast<T>(to[i] << spare) >> spare;
                   }
               })) {
        narrowToSmallFloat(wide, target, first, rounding);
    }
}

template <class Wide>
void convertThrough(Array& target, const Array& source, Rounding rounding) {
    std::array<Wide, kChunk> buffer;
    for (int64_t first = 0; first < source.size(); first += kChunk) {
        const std::span<Wide> wide = std::span(buffer).first(std::min(kChunk, source.size() - first));
        widen(source, first, wide);
        narrow<Wide>(wide, source.type(), target, first, rounding);
    }
}

bool isConvertible(ElementType type) {
    return isFloat(type) || isInteger(type) || type == ElementType::Bool || type == ElementType::String;
}

} // namespace

int64_t truncateToInt64(double value) {
    if (value >= -0x1p63 && value < 0x1p63)
        return static_cast<int64_t>(value);
    return std::isnan(value) ? 0 : value < 0 ? INT64_MIN : INT64_MAX;
}

void convertInto(Array& target, const Array& source, Rounding rounding) {
    assert(target.size() == source.size());
    if (target.type() == source.type()) {
        target.copyFrom(0, source, 0, source.size());
        return;
    }
    if (!isConvertible(source.type()) || !isConvertible(target.type()))
        fail("{} cannot be converted to {}.", nameOf(source.type()), nameOf(target.type()));
    const ElementType decisive = source.type() == ElementType::String ? target.type() : source.type();
    if (decisive == ElementType::UInt64)
        convertThrough<uint64_t>(target, source, rounding);
    else if (isInteger(decisive) || source.type() == ElementType::Bool)
        convertThrough<int64_t>(target, source, rounding);
    else
        convertThrough<double>(target, source, rounding);
}

void swapBytes(Array& array) {
    const bool isComplex = array.type() == ElementType::Complex64 || array.type() == ElementType::Complex128;
    const int width = bytesOf(array.type()) / (isComplex ? 2 : 1);
    for (int64_t at = 0; at < array.byteSize(); at += width)
        std::reverse(array.writableBytes() + at, array.writableBytes() + at + width);
}

} // namespace tensorloom
