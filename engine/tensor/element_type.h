#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace tensorloom {

// Numbered as in ONNX files.
enum class ElementType : int32_t {
    Undefined,
    Float32,
    UInt8,
    Int8,
    UInt16,
    Int16,
    Int32,
    Int64,
    String,
    Bool,
    Float16,
    Float64,
    UInt32,
    UInt64,
    Complex64,
    Complex128,
    BFloat16,
    Float8E4M3FN,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    UInt4,
    Int4,
    Float4E2M1,
    Float8E8M0,
    UInt2,
    Int2,
};

// All but Undefined, common ones first.
std::span<const ElementType> allElementTypes();

// Undefined for a number that names no type.
ElementType elementTypeFromNumber(int64_t number);
std::optional<ElementType> elementTypeNamed(std::string_view name);

std::string_view nameOf(ElementType type);      // float32
std::string_view shortNameOf(ElementType type); // f32
std::string_view onnxNameOf(ElementType type);  // float, as in schemas and ONNX text

// The size in files. Types below a byte are packed there.
int bitsOf(ElementType type);
int64_t packedBytes(ElementType type, int64_t count);
// The size in an Array, where every element has at least a byte of its own.
int bytesOf(ElementType type);

bool isFloat(ElementType type);
bool isInteger(ElementType type);
bool isSigned(ElementType type);

struct IntegerRange {
    int64_t lowest;
    int64_t highest; // for uint64, the largest int64
};
IntegerRange rangeOf(ElementType integerType);

template <class T>
constexpr ElementType elementTypeOf() {
    using enum ElementType;
    if constexpr (std::is_same_v<T, float>)
        return Float32;
    else if constexpr (std::is_same_v<T, double>)
        return Float64;
    else if constexpr (std::is_same_v<T, int64_t>)
        return Int64;
    else if constexpr (std::is_same_v<T, uint64_t>)
        return UInt64;
    else if constexpr (std::is_same_v<T, int32_t>)
        return Int32;
    else if constexpr (std::is_same_v<T, int8_t>)
        return Int8;
    else if constexpr (std::is_same_v<T, uint8_t>)
        return UInt8;
    else if constexpr (std::is_same_v<T, bool>)
        return Bool;
    else {
        static_assert(std::is_same_v<T, std::string>);
        return String;
    }
}

// Kernels compute in one of four types; every other type is widened to one of them and rounded back.
// Calls `work.template operator()<T>()` with that type.
template <class Work>
void withFloatType(ElementType type, Work&& work) {
    if (type == ElementType::Float64)
        work.template operator()<double>();
    else
        work.template operator()<float>();
}

template <class Work>
void withNumberType(ElementType type, Work&& work) {
    if (isFloat(type))
        withFloatType(type, work);
    else if (type == ElementType::UInt64)
        work.template operator()<uint64_t>();
    else
        work.template operator()<int64_t>();
}

} // namespace tensorloom
