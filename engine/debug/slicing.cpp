#include "engine/debug/slicing.h"

#include "engine/graph/typed_text.h"

namespace tensorloom::debug {
namespace {

struct Pick {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
    bool keepsAxis = true;
};

std::vector<std::string> splitAt(std::string_view typed, char separator) {
    return typed | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

Pick readPick(const std::string& typed, int64_t size, size_t axis) {
    if (!typed.contains(':')) {
        const int64_t index = readInteger(typed);
        if (index < -size || index >= size)
            fail("Axis {} has {}, so there is no index {}.", axis, counted(size, "element"), index);
        return {index < 0 ? index + size : index, 1, 1, false};
    }
    const std::vector<std::string> parts = splitAt(typed, ':');
    if (parts.size() > 3)
        fail("Write a range as first:end or first:end:step, not as {}.", typed);
    const auto bound = [&](size_t at, int64_t otherwise) {
        const int64_t number = parts[at].empty() ? otherwise : readInteger(parts[at]);
        return std::clamp<int64_t>(number < 0 ? number + size : number, 0, size);
    };
    const int64_t step = parts.size() < 3 || parts[2].empty() ? 1 : readInteger(parts[2]);
    if (step < 1)
        fail("A step must be 1 or more.");
    const int64_t length = bound(1, size) - bound(0, 0);
    return {bound(0, 0), length > 0 ? (length - 1) / step + 1 : 0, std::min(step, size)};
}

std::vector<Pick> readPicks(std::string_view typed, const Shape& shape) {
    std::string plain(typed);
    std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '[' || letter == ']'; });
    std::vector<std::string> parts = splitAt(plain, ',');
    if (!parts.empty() && parts.back().empty())
        parts.pop_back();
    auto gap = std::ranges::find(parts, "...");
    if (gap != parts.end())
        gap = parts.erase(gap);
    if (parts.size() > shape.size())
        fail("It has {}, not {}.", counted(std::ssize(shape), "axis", "axes"), parts.size());
    parts.insert(gap, shape.size() - parts.size(), ":");
    std::vector<Pick> picks;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        picks.push_back(readPick(parts[axis], shape[axis], axis));
    return picks;
}

} // namespace

int64_t Slice::indexInWhole(int64_t element) const {
    int64_t index = origin;
    for (size_t axis = axes.size(); axis-- > 0; element /= array.shape()[axis])
        index += element % array.shape()[axis] * axes[axis].step * axes[axis].stride;
    return index;
}

Result<Slice> slice(const Array& array, std::string_view typed) {
    return attempt([&] {
        std::vector<Pick> picks = readPicks(typed, array.shape());
        Slice made;
        Shape shape;
        const Shape strides = rowMajorStrides(array.shape());
        for (size_t axis = 0; axis < picks.size(); ++axis) {
            made.origin += picks[axis].first * strides[axis];
            if (picks[axis].keepsAxis) {
                shape.push_back(picks[axis].count);
                made.axes.push_back({picks[axis].first, picks[axis].step, strides[axis]});
            }
        }
        if (elementCount(shape) == array.size()) {
            made.array = array.reshaped(shape);
            return made;
        }
        // The whole axes at the end are copied in one piece.
        int64_t run = 1;
        for (; picks.back().count == array.shape()[picks.size() - 1]; picks.pop_back())
            run *= picks.back().count;
        made.array = Array(array.type(), shape);
        for (int64_t to = 0; to < made.array.size(); to += run)
            made.array.copyFrom(to, array, made.indexInWhole(to), run);
        return made;
    });
}

} // namespace tensorloom::debug
