#include "engine/compute/vector_math.h"
#include "engine/ops/families/window.h"

namespace tensorloom::ops {
namespace {

// The taps of one window along one axis that lie on the input: `count` of them, from `first` on.
struct Taps {
    int64_t first;
    int64_t count;
    int64_t withPadding; // how many lie on the input or its padding
};

struct PoolGeometry {
    Shape input;
    Shape result;
    Shape dilations;
    std::vector<std::vector<Taps>> taps; // by axis and position in the result
    int64_t planes;

    explicit PoolGeometry(const KernelContext& op)
        : input(spatial(op.shape(0))), planes(op.shape(0)[0] * op.shape(0)[1]) {
        const Window window = Window::sliding(op, toDims(input), toDims(op.integers("kernel_shape")));
        result = numbers(window.result);
        dilations = window.dilations;
        for (size_t axis = 0; axis < window.axes(); ++axis) {
            taps.emplace_back();
            for (int64_t at = 0; at < result[axis]; ++at) {
                const int64_t start = at * window.strides[axis] - *window.padsBefore[axis].number();
                const auto tapsBefore = [&](int64_t end) {
                    return std::clamp<int64_t>((end - start + dilations[axis] - 1) / dilations[axis], 0,
                                               *window.kernel[axis].number());
                };
                taps.back().push_back({start + tapsBefore(0) * dilations[axis], tapsBefore(input[axis]) - tapsBefore(0),
                                       tapsBefore(input[axis] + *window.padsAfter[axis].number())});
            }
        }
    }
};

// Maxima and sums separate: pooling one axis after another gives the same as pooling whole windows.
template <class T, class Combine>
void poolAxisByAxis(const PoolGeometry& pool, const T* source, T* result, T neutral, Combine combine) {
    parallelFor(pool.planes, elementCount(pool.input), [&](int64_t begin, int64_t end) {
        std::array<std::vector<T>, 2> buffers;
        for (int64_t plane = begin; plane < end; ++plane) {
            Shape shape = pool.input;
            const T* from = source + plane * elementCount(pool.input);
            for (size_t axis = 0; axis < shape.size(); ++axis) {
                const AroundAxis around(shape, axis);
                shape[axis] = pool.result[axis];
                buffers[axis % 2].resize(elementCount(shape));
                T* const first =
                    axis + 1 == shape.size() ? result + plane * elementCount(shape) : buffers[axis % 2].data();
                std::fill_n(first, elementCount(shape), neutral);
                T* to = first;
                for (int64_t outer = 0; outer < around.outer; ++outer) {
                    for (const Taps& taps : pool.taps[axis]) {
                        for (int64_t tap = 0; tap < taps.count; ++tap) {
                            const T* row =
                                from + (outer * around.size + taps.first + tap * pool.dilations[axis]) * around.inner;
                            for (int64_t i = 0; i < around.inner; ++i)
                                to[i] = combine(to[i], row[i]);
                        }
                        to += around.inner;
                    }
                }
                from = first;
            }
        }
    });
}

void inferPool(ShapeContext& op) {
    op.integerAtLeast("p", 1, 2);
    requireSpatialAxes(op, 0);
    const Dims dims = concat(slice(op.dims(0), 0, 2),
                             Window::sliding(op, spatial(op.dims(0)), toDims(op.integers("kernel_shape"))).result);
    for (Facts& result : op.results())
        result.type.dims = dims;
}

void findIndicesOfMaxima(KernelContext& op, const PoolGeometry& pool) {
    const std::span<const double> x = op.in<double>(0);
    const std::span<int64_t> indices = op.out<int64_t>(1);
    const Shape strides = rowMajorStrides(pool.input);
    Shape reportedStrides = strides;
    if (op.flag("storage_order")) {
        reportedStrides = rowMajorStrides(Shape(pool.input.rbegin(), pool.input.rend()));
        std::ranges::reverse(reportedStrides);
    }
    for (Odometer at(concat({pool.planes}, pool.result)); at; ++at) {
        Shape counts;
        for (size_t axis = 0; axis < strides.size(); ++axis)
            counts.push_back(pool.taps[axis][at[axis + 1]].count);
        int64_t best = -1;
        indices[at.flat()] = -1;
        for (Odometer tap(counts); tap; ++tap) {
            int64_t flat = at[0] * elementCount(pool.input);
            int64_t reported = flat;
            for (size_t axis = 0; axis < strides.size(); ++axis) {
                const int64_t index = pool.taps[axis][at[axis + 1]].first + tap[axis] * pool.dilations[axis];
                flat += index * strides[axis];
                reported += index * reportedStrides[axis];
            }
            if (best < 0 || x[flat] > x[best]) {
                best = flat;
                indices[at.flat()] = reported;
            }
        }
    }
}

void evaluateMaxPool(KernelContext& op) {
    const PoolGeometry pool(op);
    withFloatType(op.element(0), [&]<class T> {
        poolAxisByAxis(pool, op.in<T>(0).data(), op.out<T>(0).data(), lowestOf<T>(), kLarger);
    });
    if (op.wants(1))
        findIndicesOfMaxima(op, pool);
}

void evaluateAveragePool(KernelContext& op) {
    const PoolGeometry pool(op);
    const bool countsPadding = op.flag("count_include_pad");
    std::vector<int64_t> divisors;
    for (Odometer at(pool.result); at; ++at) {
        divisors.push_back(1);
        for (size_t axis = 0; axis < pool.result.size(); ++axis)
            divisors.back() = kTimes(divisors.back(), countsPadding ? pool.taps[axis][at[axis]].withPadding
                                                                    : pool.taps[axis][at[axis]].count);
    }
    withFloatType(op.element(0), [&]<class T> {
        const std::span<T> y = op.out<T>(0);
        poolAxisByAxis(pool, op.in<T>(0).data(), y.data(), T{}, kPlus);
        for (size_t first = 0; first < y.size(); first += divisors.size())
            for (size_t i = 0; i < divisors.size(); ++i)
                y[first + i] /= static_cast<T>(divisors[i]);
    });
}

std::vector<double> powersOf(KernelContext& op) {
    std::vector<double> powers = op.operand(0).toVector<double>();
    const auto p = static_cast<double>(op.integer("p", 2));
    for (double& value : powers)
        value = std::pow(std::abs(value), p);
    return powers;
}

void takeRoots(KernelContext& op) {
    const auto p = static_cast<double>(op.integer("p", 2));
    for (double& sum : op.out<double>(0))
        sum = std::pow(sum, 1 / p);
}

void evaluateLpPool(KernelContext& op) {
    poolAxisByAxis(PoolGeometry(op), powersOf(op).data(), op.out<double>(0).data(), 0.0, kPlus);
    takeRoots(op);
}

void inferGlobalPool(ShapeContext& op) {
    op.integerAtLeast("p", 1, 2);
    op.requireRankAtLeast(0, 2);
    op.setDims(0, concat(slice(op.dims(0), 0, 2), Dims(op.rank(0) - 2, 1)));
}

template <class T, class Reduce>
void reducePlanes(std::span<const T> x, std::span<T> y, Reduce reduce) {
    const size_t size = x.size() / y.size();
    for (size_t plane = 0; plane < y.size(); ++plane)
        y[plane] = reduce(x.subspan(plane * size, size));
}

void evaluateGlobalAveragePool(KernelContext& op) {
    withFloatType(op.element(0), [&]<class T> {
        reducePlanes(op.in<T>(0), op.out<T>(0),
                     [](std::span<const T> plane) { return sumOf(plane) / static_cast<T>(plane.size()); });
    });
}

void evaluateGlobalMaxPool(KernelContext& op) {
    withFloatType(op.element(0), [&]<class T> {
        reducePlanes(op.in<T>(0), op.out<T>(0),
                     [](std::span<const T> plane) { return std::ranges::fold_left(plane, lowestOf<T>(), kLarger); });
    });
}

void evaluateGlobalLpPool(KernelContext& op) {
    reducePlanes<double>(powersOf(op), op.out<double>(0), sumOf<double>);
    takeRoots(op);
}

Dims unpooledDims(const OpView& op, const Dims& input) {
    return concat(slice(input, 0, 2),
                  Window::spreading(op, spatial(input), toDims(op.integers("kernel_shape"))).result);
}

void inferMaxUnpool(ShapeContext& op) {
    requireSpatialAxes(op, 0);
    op.requireDims(1, op.dims(0));
    const Dims natural = unpooledDims(op, op.dims(0));
    op.setDims(0, op.has(2) ? sizesFrom(op, 2) : natural);
    if (op.resultDims(0).size() != natural.size())
        fail("output_shape needs {} sizes, as {} has.", natural.size(), op.describe(0));
}

// Indices count in the shape that the window implies, even where a larger one is asked for.
void evaluateMaxUnpool(KernelContext& op) {
    const Shape shape = op.resultShape(0);
    Odometer natural(numbers(unpooledDims(op, toDims(op.shape(0)))));
    const int64_t count = elementCount(numbers(unpooledDims(op, toDims(op.shape(0)))));
    Array result = Array::zeros(op.element(0), shape);
    const std::span<const int64_t> indices = op.in<int64_t>(1);
    for (int64_t i = 0; i < std::ssize(indices); ++i) {
        natural.seek(checkedIndex(indices[i], count));
        for (size_t axis = 0; axis < shape.size(); ++axis)
            checkedIndex(natural[axis], shape[axis]);
        result.copyFrom(natural.offset(rowMajorStrides(shape)), op.operand(0), i, 1);
    }
    op.setResult(0, result);
}

// Dilations of 1 are the default, but are not the attribute's stated default value.
void changePool(VersionChange& op) {
    if (std::ranges::all_of(op.integers("dilations"), [](int64_t dilation) { return dilation == 1; }) &&
        op.target() < op.resolved().opset)
        op.removeAttribute("dilations");
}

OpDef pool(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
           void (*evaluate)(KernelContext&)) {
    return {.name = name,
            .family = OpFamily::Pooling,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .changeVersion = changePool};
}

} // namespace

std::vector<OpDef> poolingOps() {
    return {
        pool("MaxPool", "Keeps the largest value of each window.", inferPool, evaluateMaxPool),
        pool("AveragePool", "Averages each window.", inferPool, evaluateAveragePool),
        pool("GlobalAveragePool", "Averages each whole channel.", inferGlobalPool, evaluateGlobalAveragePool)
            .with({Averages}),
        pool("GlobalMaxPool", "Keeps the largest value of each channel.", inferGlobalPool, evaluateGlobalMaxPool),
        pool("LpPool", "The p-norm of each window.", inferPool, evaluateLpPool),
        pool("GlobalLpPool", "The p-norm of each whole channel.", inferGlobalPool, evaluateGlobalLpPool),
        pool("MaxUnpool", "Puts pooled maxima back where they came from.", inferMaxUnpool, evaluateMaxUnpool),
    };
}

} // namespace tensorloom::ops
