#include "engine/tensor/element_type.h"

#include <array>

namespace tensorloom {
namespace {

enum class Category { Float, Signed, Unsigned, Other };

struct Traits {
    std::string_view name;
    std::string_view shortName;
    std::string_view onnxName;
    int bits;
    Category category;
};

// Indexed by ElementType.
constexpr std::array<Traits, 27> kTraits{{
    {"unknown", "?", "undefined", 0, Category::Other},
    {"float32", "f32", "float", 32, Category::Float},
    {"uint8", "u8", "uint8", 8, Category::Unsigned},
    {"int8", "i8", "int8", 8, Category::Signed},
    {"uint16", "u16", "uint16", 16, Category::Unsigned},
    {"int16", "i16", "int16", 16, Category::Signed},
    {"int32", "i32", "int32", 32, Category::Signed},
    {"int64", "i64", "int64", 64, Category::Signed},
    {"string", "str", "string", 0, Category::Other},
    {"bool", "bool", "bool", 8, Category::Other},
    {"float16", "f16", "float16", 16, Category::Float},
    {"float64", "f64", "double", 64, Category::Float},
    {"uint32", "u32", "uint32", 32, Category::Unsigned},
    {"uint64", "u64", "uint64", 64, Category::Unsigned},
    {"complex64", "c64", "complex64", 64, Category::Other},
    {"complex128", "c128", "complex128", 128, Category::Other},
    {"bfloat16", "bf16", "bfloat16", 16, Category::Float},
    {"float8e4m3fn", "f8e4m3fn", "float8e4m3fn", 8, Category::Float},
    {"float8e4m3fnuz", "f8e4m3fnuz", "float8e4m3fnuz", 8, Category::Float},
    {"float8e5m2", "f8e5m2", "float8e5m2", 8, Category::Float},
    {"float8e5m2fnuz", "f8e5m2fnuz", "float8e5m2fnuz", 8, Category::Float},
    {"uint4", "u4", "uint4", 4, Category::Unsigned},
    {"int4", "i4", "int4", 4, Category::Signed},
    {"float4e2m1", "f4e2m1", "float4e2m1", 4, Category::Float},
    {"float8e8m0", "f8e8m0", "float8e8m0", 8, Category::Float},
    {"uint2", "u2", "uint2", 2, Category::Unsigned},
    {"int2", "i2", "int2", 2, Category::Signed},
}};

const Traits& traitsOf(ElementType type) {
    return kTraits[static_cast<size_t>(type)];
}

} // namespace

std::span<const ElementType> allElementTypes() {
    using enum ElementType;
    static constexpr std::array kAll{
        Float32,    Float16,    BFloat16, Float64, Int64,  Int32,        Int16,          Int8,       UInt8,
        UInt16,     UInt32,     UInt64,   Bool,    String, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ,
        Float8E8M0, Float4E2M1, Int4,     UInt4,   Int2,   UInt2,        Complex64,      Complex128};
    static_assert(kAll.size() + 1 == kTraits.size());
    return kAll;
}

ElementType elementTypeFromNumber(int64_t number) {
    return number > 0 && number < std::ssize(kTraits) ? static_cast<ElementType>(number) : ElementType::Undefined;
}

std::optional<ElementType> elementTypeNamed(std::string_view name) {
    for (const ElementType type : allElementTypes())
        if (name == nameOf(type) || name == shortNameOf(type) || name == onnxNameOf(type))
            return type;
    return std::nullopt;
}

std::string_view nameOf(ElementType type) {
    return traitsOf(type).name;
}

std::string_view shortNameOf(ElementType type) {
    return traitsOf(type).shortName;
}

std::string_view onnxNameOf(ElementType type) {
    return traitsOf(type).onnxName;
}

int bitsOf(ElementType type) {
    return traitsOf(type).bits;
}

int64_t packedBytes(ElementType type, int64_t count) {
    return bitsOf(type) < 8 ? (count * bitsOf(type) + 7) / 8 : count * bytesOf(type);
}

int bytesOf(ElementType type) {
    return type == ElementType::String ? sizeof(std::string) : (bitsOf(type) + 7) / 8;
}

bool isFloat(ElementType type) {
    return traitsOf(type).category == Category::Float;
}

bool isInteger(ElementType type) {
    return traitsOf(type).category == Category::Signed || traitsOf(type).category == Category::Unsigned;
}

bool isSigned(ElementType type) {
    return traitsOf(type).category == Category::Signed || isFloat(type);
}

IntegerRange rangeOf(ElementType integerType) {
    if (integerType == ElementType::Bool)
        return {0, 1};
    const int valueBits = bitsOf(integerType) - (isSigned(integerType) ? 1 : 0);
    const int64_t highest = valueBits >= 63 ? INT64_MAX : (int64_t{1} << valueBits) - 1;
    return {isSigned(integerType) ? -highest - 1 : 0, highest};
}

} // namespace tensorloom
