#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace tensorloom {

// Names one thing for the life of a document: edits never renumber or reuse ids. The default id names nothing.
template <class Tag>
struct Id {
    static constexpr uint32_t kNone = UINT32_MAX;
    uint32_t index = kNone;

    explicit operator bool() const { return index != kNone; }
    auto operator<=>(const Id&) const = default;
};

using OpId = Id<struct OpTag>;
using TensorId = Id<struct TensorTag>;
using GraphId = Id<struct GraphTag>;

} // namespace tensorloom

template <class Tag>
struct std::hash<tensorloom::Id<Tag>> {
    size_t operator()(tensorloom::Id<Tag> id) const noexcept { return id.index; }
};
