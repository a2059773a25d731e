#include "engine/debug/slicing.h"

#include "engine/graph/typed_text.h"
#include "engine/tensor/strided.h"

namespace tensorloom::debug {
namespace {

struct AxisRange {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
    bool keepsAxis = true;
};

AxisRange readAxisRange(const std::string& typed, int64_t size, size_t axis) {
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

std::vector<AxisRange> readAxisRanges(std::string_view typed, const Shape& shape) {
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
    std::vector<AxisRange> ranges;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        ranges.push_back(readAxisRange(parts[axis], shape[axis], axis));
    return ranges;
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
        const std::vector<AxisRange> ranges = readAxisRanges(typed, array.shape());
        Slice made;
        Shape shape;
        Shape steps;
        const Shape strides = rowMajorStrides(array.shape());
        for (size_t axis = 0; axis < ranges.size(); ++axis) {
            made.origin += ranges[axis].first * strides[axis];
            if (ranges[axis].keepsAxis) {
                shape.push_back(ranges[axis].count);
                steps.push_back(ranges[axis].step * strides[axis]);
                made.axes.push_back({ranges[axis].first, ranges[axis].step, strides[axis]});
            }
        }
        if (elementCount(shape) == array.size()) {
            made.array = array.reshaped(shape);
            return made;
        }
        made.array = Array(array.type(), shape);
        copyStrided(made.array, shape, array, made.origin, steps);
        return made;
    });
}

} // namespace tensorloom::debug
