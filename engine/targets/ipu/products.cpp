#include "engine/targets/ipu/products.h"

#include "engine/graph/by_op_type.h"
#include "engine/ops/families/window.h"
#include "engine/tensor/strided.h"

namespace tensorloom::ipu {
namespace {

using namespace ops;

enum class Form { Other, MatMul, Gemm, Conv, Transposed, FilterGradient };

Form formOf(const Op& op) {
    static const ByOpType<Form> kForms{{"MatMul", Form::MatMul},
                                       {"Gemm", Form::Gemm},
                                       {"Conv", Form::Conv},
                                       {"ConvTranspose|tensorloom.ConvInputGrad", Form::Transposed},
                                       {"tensorloom.ConvWeightGrad", Form::FilterGradient}};
    return kForms.valueOr(op, Form::Other);
}

// NumPy's view of MatMul's operands. Where the right one is a single matrix, the left one's batch joins its rows.
struct MatMulSizes {
    Shape leftBatch;
    Shape rightBatch;
    Shape batch;
    int64_t rows = 1;
    int64_t depth = 1;
    int64_t columns = 1;

    MatMulSizes(const Shape& left, const Shape& right, const Shape& result)
        : leftBatch(left.begin(), left.end() - std::min<int64_t>(2, std::ssize(left))),
          rightBatch(right.begin(), right.end() - std::min<int64_t>(2, std::ssize(right))),
          batch(result.begin(), result.begin() + std::max(std::ssize(leftBatch), std::ssize(rightBatch))),
          rows(left.size() > 1 ? left[left.size() - 2] : 1), depth(left.back()),
          columns(right.size() > 1 ? right.back() : 1) {
        if (elementCount(rightBatch) == 1) {
            rows *= elementCount(leftBatch);
            leftBatch = rightBatch = batch = {};
        }
    }
};

Product convolutionOf(const OpView& op, Form form, const Shape& first, const Shape& second, const Shape& result) {
    const Shape& filters = form == Form::FilterGradient ? result : second;
    const int64_t strides = elementCount(op.integers("strides"));
    Product product{.groups = op.integer("group", 1), .taps = elementCount(spatial(filters))};
    product.isConvolution = true;
    product.isPlanar = filters.size() > 3;
    product.sumsPositions = form == Form::FilterGradient;
    // Where the kernel is wider than the image, most taps of a transposed convolution meet its padding.
    if (form == Form::Transposed)
        product.spreading = std::max(strides, elementCount(spatial(result)) / elementCount(spatial(first)));
    else
        product.stride = strides;
    const Shape& outer = product.sumsPositions ? second : result;
    product.rows = outer[0] * elementCount(spatial(outer));
    product.depth = first[1] / product.groups * product.taps;
    product.columns = outer[1] / product.groups;
    if (product.sumsPositions)
        std::swap(product.rows, product.depth);
    return product;
}

std::optional<FoundProduct> likeProduct(const ResolvedOp& op, const Shape& result, int64_t multiplyAdds) {
    const bool isRecurrent = op.op->is(Trait::Recurrent);
    const bool isConvolution = op.op->is(Trait::Convolves) && result.size() > 2;
    FoundProduct found;
    if (isRecurrent && result.size() == 4)
        found.repeats = result[OpView(op).flag("layout") ? 1 : 0];
    const int64_t elements = elementCount(result);
    found.product.columns = result.empty() ? 1 : isConvolution ? result[1] : result.back();
    found.product.rows = elements / found.product.columns / found.repeats;
    found.product.depth = ceilDiv(multiplyAdds, elements);
    return found;
}

// The offset of every index of `sizes`, in row-major order.
Shape offsetsOf(const Shape& sizes, const Shape& strides) {
    Shape offsets;
    for (Odometer at(sizes); at; ++at)
        offsets.push_back(at.offset(strides));
    return offsets;
}

Shape line(int64_t size, int64_t stride) {
    return offsetsOf({size}, {stride});
}

Shape scaled(Shape strides, const Shape& factors) {
    std::ranges::transform(strides, factors, strides.begin(), std::multiplies{});
    return strides;
}

Matrices matricesOf(const Array& elements, const Shape& own, const Shape& batch, int64_t rows, int64_t columns,
                    bool isTransposed = false) {
    return {elements, offsetsOf(batch, scaled(broadcastStrides(own, batch), Shape(batch.size(), rows * columns))),
            line(rows, isTransposed ? 1 : columns), line(columns, isTransposed ? rows : 1)};
}

// Rows are positions, and columns the channels of a group.
Matrices imageOf(const Array& image, int64_t groups) {
    const int64_t channels = image.shape()[1] / groups;
    const int64_t area = elementCount(spatial(image.shape()));
    return {image, line(groups, channels * area), offsetsOf({image.shape()[0], area}, {groups * channels * area, 1}),
            line(channels, area)};
}

// Rows are a group's channels with their taps, and columns its filters.
Matrices filtersOf(const Array& filters, int64_t groups) {
    const int64_t count = filters.shape()[0] / groups;
    const int64_t size = elementCount(slice(filters.shape(), 1));
    return {filters, line(groups, count * size), line(size, 1), line(count, size)};
}

// The same where channels and filters have changed places, and the taps run backwards.
Matrices flippedFiltersOf(const Array& filters, int64_t groups) {
    const int64_t channels = filters.shape()[0] / groups;
    const int64_t taps = elementCount(spatial(filters.shape()));
    const int64_t size = filters.shape()[1] * taps;
    Shape rows = offsetsOf({channels, taps}, {size, -1});
    for (int64_t& row : rows)
        row += taps - 1;
    return {filters, line(groups, channels * size), std::move(rows), line(filters.shape()[1], taps)};
}

// Rows are the windows at `positions`, and columns a group's channels with their taps. A transposed convolution is
// a plain one over an image whose elements stand a stride apart.
Matrices windowsOf(const Array& image, int64_t groups, const Window& window, const Shape& positions,
                   bool isTransposed) {
    const Shape ones(positions.size(), 1);
    const Shape& steps = isTransposed ? ones : window.strides;
    const Shape& gaps = isTransposed ? window.strides : ones;
    Shape before = numbers(window.padsBefore);
    Shape sizes;
    for (size_t axis = 0; axis < positions.size(); ++axis) {
        const int64_t extent = *window.extent(axis).number();
        before[axis] = isTransposed ? extent - 1 - before[axis] : before[axis];
        sizes.push_back((positions[axis] - 1) * steps[axis] + extent);
    }
    const Shape strides = rowMajorStrides(sizes);
    const int64_t area = elementCount(sizes);
    const int64_t planes = image.shape()[0] * image.shape()[1];
    Array padded = Array::zeros(ElementType::Float32, {planes, area});
    const int64_t givenArea = elementCount(spatial(image.shape()));
    for (Odometer at(spatial(image.shape())); at; ++at) {
        int64_t offset = 0;
        for (size_t axis = 0; axis < sizes.size() && offset >= 0; ++axis) {
            const int64_t index = at[axis] * gaps[axis] + before[axis];
            offset = index < 0 || index >= sizes[axis] ? -1 : offset + index * strides[axis];
        }
        for (int64_t plane = 0; plane < planes && offset >= 0; ++plane)
            padded.writable<float>()[plane * area + offset] = image.values<float>()[plane * givenArea + at.flat()];
    }
    const int64_t channels = image.shape()[1] / groups;
    return {
        padded, line(groups, channels * area),
        offsetsOf(concat({image.shape()[0]}, positions), concat({groups * channels * area}, scaled(strides, steps))),
        offsetsOf(concat({channels}, numbers(window.kernel)), concat({area}, scaled(strides, window.dilations)))};
}

} // namespace

std::optional<FoundProduct> productOf(const DeviceProgram& program, const ResolvedOp& op) {
    const auto shapeOf = [&](TensorId tensor) { return program.shapes.type(tensor).shape(); };
    const int64_t multiplyAdds = program.shapes.multiplyAdds[op.id.index].number().value_or(0);
    const auto made = std::ranges::find_if(op.op->results, [](TensorId tensor) { return bool(tensor); });
    if (multiplyAdds == 0 || made == op.op->results.end() || !op.op->operand(0) || program[*made].elements == 0)
        return std::nullopt;
    const auto first = shapeOf(op.op->operand(0));
    const auto second = shapeOf(op.op->operand(1));
    const auto result = shapeOf(*made);
    if (!result)
        return std::nullopt;

    std::optional<FoundProduct> found = FoundProduct{};
    const Form form = first && second ? formOf(*op.op) : Form::Other;
    if (form == Form::Other) {
        found = likeProduct(op, *result, multiplyAdds);
    } else if (form == Form::MatMul) {
        const MatMulSizes sizes(*first, *second, *result);
        found->product = {elementCount(sizes.batch), sizes.rows, sizes.depth, sizes.columns};
    } else if (form == Form::Gemm) {
        found->product = {1, (*result)[0], (*first)[OpView(op).flag("transA") ? 0 : 1], (*result)[1]};
    } else {
        found->product = convolutionOf(OpView(op), form, *first, *second, *result);
    }

    const IpuPlacement own = placementOf(*op.op);
    const bool isHalf = program[op.op->operand(0)].isHalf;
    const bool hasHalfPartials = own.hasHalfPartials.value_or(program.settings.partials == Partials::Half);
    found->product.elementBytes = isHalf ? 2 : 4;
    found->product.partialBytes = isHalf && hasHalfPartials ? 2 : 4;
    found->product.memoryProportion =
        std::clamp(own.memoryProportion.value_or(program.settings.memoryProportion), 0.0, 1.0);
    return found;
}

bool isComputedInPieces(const Op& op) {
    return formOf(op) != Form::Other;
}

ProductOperands layOut(const OpView& op, const Array& first, const Array& second, const Shape& resultShape) {
    const Array result(ElementType::Float32, resultShape);
    const Form form = formOf(*op.resolved().op);
    if (form == Form::MatMul) {
        const MatMulSizes sizes(first.shape(), second.shape(), resultShape);
        return {matricesOf(first, sizes.leftBatch, sizes.batch, sizes.rows, sizes.depth),
                matricesOf(second, sizes.rightBatch, sizes.batch, sizes.depth, sizes.columns),
                matricesOf(result, sizes.batch, sizes.batch, sizes.rows, sizes.columns)};
    }
    if (form == Form::Gemm) {
        const int64_t depth = first.shape()[op.flag("transA") ? 0 : 1];
        return {matricesOf(first, {}, {}, resultShape[0], depth, op.flag("transA")),
                matricesOf(second, {}, {}, depth, resultShape[1], op.flag("transB")),
                matricesOf(result, {}, {}, resultShape[0], resultShape[1])};
    }

    const int64_t groups = op.integer("group", 1);
    const Dims kernel = toDims(spatial(form == Form::FilterGradient ? resultShape : second.shape()));
    const Dims image = toDims(spatial(first.shape()));
    if (form == Form::Transposed) {
        const Window window = op.resolved().op->isStandard()
                                  ? Window::spreading(op, image, kernel)
                                  : Window::sliding(op, toDims(spatial(resultShape)), kernel);
        return {windowsOf(first, groups, window, spatial(resultShape), true), flippedFiltersOf(second, groups),
                imageOf(result, groups)};
    }
    const Window window = Window::sliding(op, image, kernel);
    Matrices windows = windowsOf(first, groups, window, numbers(window.result), false);
    if (form == Form::Conv)
        return {std::move(windows), filtersOf(second, groups), imageOf(result, groups)};
    std::swap(windows.rows, windows.columns);
    return {std::move(windows), imageOf(second, groups), filtersOf(result, groups)};
}

} // namespace tensorloom::ipu
