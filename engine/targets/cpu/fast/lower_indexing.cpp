// Gather and ScatterND, as copies of whole slices.

#include "engine/base/parallel.h"
#include "engine/graph/literals.h"
#include "engine/onnx/weight_files.h"
#include "engine/targets/cpu/fast/lowering.h"

#include <cstring>

namespace tensorloom::cpu {
namespace {

struct GatherKernel {
    int64_t outer = 0;
    int64_t rows = 0;
    int64_t picks = 0;
    int64_t rowBytes = 0;
    bool hasWideIndices = false;
    Stored table; // where it is read from the file as it lies there
    const std::byte* mapped = nullptr;

    void operator()(const Arguments& at) const {
        const std::byte* source = mapped ? mapped : static_cast<const std::byte*>(at.pointers[0]);
        const auto copyRange = [&](int64_t begin, int64_t end) {
            for (int64_t item = begin; item < end; ++item) {
                const int64_t index = hasWideIndices ? static_cast<const int64_t*>(at.pointers[1])[item % picks]
                                                     : static_cast<const int32_t*>(at.pointers[1])[item % picks];
                if (index < -rows || index >= rows)
                    throw UnsuitedValues{"An index lies outside its axis."};
                std::memcpy(static_cast<std::byte*>(at.pointers[2]) + item * rowBytes,
                            source + (item / picks * rows + (index < 0 ? index + rows : index)) * rowBytes, rowBytes);
            }
        };
        parallelFor(outer * picks, rowBytes / 4, std::cref(copyRange));
    }
};

bool lowerGather(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const TensorId data = node.operand(0);
    const std::span<const int64_t> shape = graph.shape(data);
    const int64_t axis = normalAxis(OpView(node.op).integer("axis"), graph.rank(data));
    GatherKernel kernel{.outer = elementCount(shape.first(axis)),
                        .rows = shape[axis],
                        .picks = elementCount(graph.shape(node.operand(1))),
                        .hasWideIndices = graph.element(node.operand(1)) == ElementType::Int64,
                        .table = graph.isConstant(data) ? literalValue(*graph.program().model, data) : nullptr};
    kernel.mapped = kernel.table ? mappedElements(*kernel.table) : nullptr;
    const View result = kernel.mapped ? builder.storedResult(node.result()) : builder.result(node.result());
    kernel.rowBytes = elementCount(shape.subspan(axis + 1)) * bytesOf(result.element);
    builder.add("Look-up", {kernel.mapped ? View{} : builder.rowMajor(data), builder.rowMajor(node.operand(1)), result},
                kernel);
    return true;
}

bool lowerScatter(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    if (!graph.isConstant(node.operand(1)) || OpView(node.op).string("reduction", "none") != "none")
        return false;
    const Shape& shape = graph.shape(node.operand(0));
    const Shape strides = rowMajorStrides(shape);
    const int64_t axes = graph.shape(node.operand(1)).back();
    const int64_t bytes = bytesOf(graph.element(node.result()));
    std::vector<std::pair<int64_t, int64_t>> runs; // where each goes, and its length, in bytes
    for (const Shape indices = graph.constant(node.operand(1)).toVector<int64_t>();
         const auto index : indices | std::views::chunk(axes)) {
        int64_t place = 0;
        for (int64_t axis = 0; axis < axes; ++axis) {
            if (index[axis] < -shape[axis] || index[axis] >= shape[axis])
                return false;
            place += (index[axis] + shape[axis]) % shape[axis] * strides[axis] * bytes;
        }
        if (runs.empty() || runs.back().first + runs.back().second != place)
            runs.emplace_back(place, 0);
        runs.back().second += strides[axes - 1] * bytes;
    }
    builder.add("Scatter",
                {builder.rowMajor(node.operand(0)), builder.rowMajor(node.operand(2)), builder.result(node.result())},
                [runs, whole = elementCount(shape) * bytes](const Arguments& at) {
                    std::memcpy(at.pointers[2], at.pointers[0], whole);
                    for (const auto* update = static_cast<const std::byte*>(at.pointers[1]);
                         const auto& [place, length] : runs)
                        std::memcpy(static_cast<std::byte*>(at.pointers[2]) + place,
                                    std::exchange(update, update + length), length);
                });
    return true;
}

} // namespace

bool lowerIndexing(Builder& builder, const Node& node) {
    static const ByOpType<Lowering> kLowerings{{"Gather", lowerGather}, {"ScatterND", lowerScatter}};
    const Lowering* lower = node.rowIn(kLowerings);
    return lower && (*lower)(builder, node);
}

} // namespace tensorloom::cpu
