#include "engine/graph/fixed_value.h"

#include "engine/graph/annotations.h"
#include "engine/graph/typed_text.h"
#include "engine/tensor/strided.h"

namespace tensorloom {

void requireBroadcast(const Array& value, std::span<const Dim> dims) {
    const auto mayFit = [](int64_t size, const Dim& dim) { return size == 1 || equal(size, dim) != Truth::No; };
    if (value.rank() > std::ssize(dims) || !std::ranges::equal(value.shape(), dims.last(value.rank()), mayFit))
        fail("A fixed value of {} cannot be broadcast to {}.", shapeText(value.shape()), dimsText(dims));
}

std::optional<Array> fixedValueOf(const Model& model, TensorId input, ElementType type, const Shape& shape) {
    const std::optional<std::string>& typed = annotationsOf(model[input]).fixedValue;
    if (!typed)
        return {};
    const Array elements = readArray(*typed, type);
    requireBroadcast(elements, toDims(shape));
    return broadcastTo(elements, shape);
}

} // namespace tensorloom
