#include "engine/targets/cpu/fast/view.h"

#include "engine/compute/strided_walk.h"
#include "engine/tensor/strided.h"

namespace tensorloom::cpu {

Shape rowMajorOrder(int64_t rank) {
    return std::views::iota(int64_t{0}, rank) | std::ranges::to<Shape>();
}

Shape channelsLastOrder(int64_t rank) {
    Shape order = rowMajorOrder(rank);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
}

Shape stridesIn(const Shape& order, const Shape& shape) {
    Shape strides(shape.size());
    int64_t stride = 1;
    for (const int64_t axis : std::views::reverse(order))
        strides[axis] = std::exchange(stride, stride * shape[axis]);
    return strides;
}

int64_t View::bytes() const {
    int64_t total = *this ? bytesOf(element) : 0;
    for (int64_t axis = 0; axis < rank(); ++axis)
        total *= strides[axis] == 0 ? 1 : shape[axis];
    return total;
}

Shape View::order() const {
    return axesByStride(strides);
}

bool View::isDenseIn(const Shape& order) const {
    const Shape dense = stridesIn(order, shape);
    return std::ranges::all_of(order, [&](int64_t axis) { return shape[axis] == 1 || strides[axis] == dense[axis]; });
}

View View::permuted(const Shape& axes) const {
    return {buffer, element, tensorloom::permuted(shape, axes), tensorloom::permuted(strides, axes), offset};
}

View View::broadcastTo(const Shape& target) const {
    View view{buffer, element, target, Shape(target.size()), offset};
    for (size_t back = 1; back <= shape.size(); ++back)
        view.strides[target.size() - back] = shape[rank() - back] == 1 ? 0 : strides[rank() - back];
    return view;
}

View View::sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
    View view = *this;
    view.offset += first * strides[axis];
    view.shape[axis] = count;
    view.strides[axis] *= count > 1 ? step : 1;
    return view;
}

// Once neighbours are merged, each new axis must lie within one old one.
std::optional<View> View::reshaped(const Shape& target) const {
    Shape runs = shape;
    Shape steps = strides;
    mergeAxes(runs, std::span(&steps, 1));
    View view{buffer, element, target, Shape(target.size()), offset};
    for (size_t axis = target.size(); axis-- > 0;) {
        if (runs.back() == 1 && runs.size() > 1) {
            runs.pop_back();
            steps.pop_back();
        }
        if (runs.back() % target[axis] != 0)
            return {};
        view.strides[axis] = steps.back();
        runs.back() /= target[axis];
        steps.back() *= target[axis];
    }
    return view;
}

} // namespace tensorloom::cpu
