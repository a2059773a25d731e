#include "engine/tensor/npy.h"

#include "engine/base/limits.h"
#include "engine/tensor/convert.h"
#include "engine/tensor/strided.h"

#include <array>
#include <charconv>
#include <cstring>
#include <numeric>

namespace tensorloom {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Code {
    std::string_view text;
    ElementType type;
};

constexpr auto kCodes = std::to_array<Code>({
    {"f2", ElementType::Float16},
    {"f4", ElementType::Float32},
    {"f8", ElementType::Float64},
    {"i1", ElementType::Int8},
    {"i2", ElementType::Int16},
    {"i4", ElementType::Int32},
    {"i8", ElementType::Int64},
    {"u1", ElementType::UInt8},
    {"u2", ElementType::UInt16},
    {"u4", ElementType::UInt32},
    {"u8", ElementType::UInt64},
    {"b1", ElementType::Bool},
    {"c8", ElementType::Complex64},
    {"c16", ElementType::Complex128},
});

// The header is a Python dictionary. Returns what follows the key's colon.
std::string_view entry(std::string_view header, std::string_view key) {
    const size_t at = header.find(key);
    const size_t start = header.find_first_not_of("'\": ", at == std::string_view::npos ? at : at + key.size());
    if (start == std::string_view::npos)
        fail("The .npy header has no {}.", key);
    return header.substr(start);
}

Shape shapeIn(std::string_view header) {
    std::string_view tuple = entry(header, "shape");
    tuple = tuple.substr(0, tuple.find(')'));
    Shape shape;
    for (size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
        const auto [end, error] = std::from_chars(tuple.begin() + at, tuple.end(), shape.emplace_back());
        if (error != std::errc{})
            fail("The .npy header's shape {}) is not a list of numbers.", tuple);
        at = end - tuple.begin();
    }
    if (shape.size() > limits::kAxes)
        fail("The array has {} axes, and the limit is {}.", shape.size(), limits::kAxes);
    return shape;
}

Array decode(std::string_view bytes) {
    if (!isNpy(bytes) || bytes.size() < 12)
        fail("It is not a .npy file.");
    const size_t lengthBytes = bytes[kMagic.size()] == 1 ? 2 : 4;
    uint32_t headerLength = 0;
    std::memcpy(&headerLength, bytes.data() + 8, lengthBytes);
    bytes.remove_prefix(8 + lengthBytes);
    if (headerLength > bytes.size())
        fail("The .npy file is cut off in its header.");
    const std::string_view header = bytes.substr(0, headerLength);
    bytes.remove_prefix(headerLength);

    std::string_view descriptor = entry(header, "descr");
    descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
    const auto code = std::ranges::find(kCodes, descriptor.substr(1), &Code::text);
    if (code == kCodes.end())
        fail("NumPy's type {} is not supported; save an array of numbers or booleans.", descriptor);

    Shape shape = shapeIn(header);
    const int64_t needed = elementCount(shape) * bytesOf(code->type);
    if (needed > std::ssize(bytes))
        fail("The .npy file is cut off: shape {} needs {}, and it holds {}.", shapeText(shape), counted(needed, "byte"),
             withSeparators(std::ssize(bytes)));

    const bool isColumnMajor = entry(header, "fortran_order").starts_with("True");
    if (isColumnMajor)
        std::ranges::reverse(shape);
    Array array(code->type == ElementType::Bool ? ElementType::UInt8 : code->type, shape);
    std::memcpy(array.writableBytes(), bytes.data(), needed);
    if (descriptor.front() == '>')
        swapBytes(array);
    if (isColumnMajor) {
        Shape reversed(shape.size());
        std::iota(reversed.rbegin(), reversed.rend(), 0);
        array = transposed(array, reversed);
    }
    return array.as(code->type);
}

std::string encode(Array array) {
    if (array.type() == ElementType::String)
        fail("Strings cannot be saved as .npy; use .pb.");
    if (!std::ranges::contains(kCodes, array.type(), &Code::type))
        array = array.as(isFloat(array.type()) ? ElementType::Float32 : ElementType::Int8);
    std::string sizes;
    for (const int64_t size : array.shape())
        sizes += text("{},", size);
    std::string header = text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                              std::ranges::find(kCodes, array.type(), &Code::type)->text, sizes);
    header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');

    std::string bytes(kMagic);
    bytes += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
    bytes += header;
    bytes.append(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
    return bytes;
}

} // namespace

bool isNpy(std::string_view bytes) {
    return bytes.starts_with(kMagic);
}

Result<Array> decodeNpy(std::string_view bytes) {
    return attempt([&] { return decode(bytes); });
}

Result<std::string> encodeNpy(const Array& array) {
    return attempt([&] { return encode(array); });
}

} // namespace tensorloom
