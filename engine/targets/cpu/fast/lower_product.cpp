#include "engine/compute/workers.h"
#include "engine/targets/cpu/fast/matrices.h"

namespace tensorloom::cpu {
namespace {

Storage storageOf(const Builder& builder, const View& right) {
    if (builder.precision() == Precision::BFloat16)
        return Storage::BFloat16;
    return builder.isConstant(right) && builder.holdsHalves(right) ? Storage::Float16 : Storage::Float32;
}

float* advanced(float* pointer, int64_t by) {
    return pointer ? pointer + by : nullptr;
}

void addBatchedProduct(Builder& builder, const ProductStep& step, const Shape& shape) {
    const Matrices left(step.left, shape);
    const Matrices right(step.right, shape);
    const PackedMatrix form(right.rows, right.columns, storageOf(builder, step.right));
    const int64_t workers = std::min(workerCount(), std::ssize(left.starts));
    builder.add(
        "Batched product",
        {step.left, step.right, step.bias, step.residual, step.result, builder.scratch(workers * form.floatCount())},
        [=, activation = step.activation](const Arguments& at) {
            const int64_t size = left.rows * right.columns;
            forItemsOfWorkers(workers, std::ssize(left.starts), size * left.columns, [&](int64_t worker, int64_t item) {
                const PackedMatrix packed = form.at(at[5] + worker * form.floatCount());
                right.packInto(packed, at[1], item);
                packed.multiply({at[0] + left.starts[item],
                                 left.offsets.rows,
                                 left.offsets.depth,
                                 at[4] + item * size,
                                 right.columns,
                                 {at[2], advanced(at[3], item * size), activation}});
            });
        });
}

} // namespace

Shape offsetsAlong(const View& view, int64_t firstAxis, int64_t endAxis) {
    return offsetsOf({view.shape.begin() + firstAxis, view.shape.begin() + endAxis},
                     {view.strides.begin() + firstAxis, view.strides.begin() + endAxis});
}

Activation activationOf(const NodeGraph& graph, const Node& node) {
    Activation activation = node.activation;
    activation.guardsHalves = graph.makesHalves(node);
    return activation;
}

void addProduct(Builder& builder, ProductStep step) {
    const PackedMatrix form(std::ssize(step.rightDepthOffsets), step.columns,
                            step.rework.apply && builder.precision() == Precision::Float32
                                ? Storage::Float32
                                : storageOf(builder, step.right));
    const auto packAll = [form, groups = step.groups, groupStride = step.rightGroupStride,
                          offsets = std::move(step.rightDepthOffsets),
                          columnStride = step.rightColumnStride](const float* right, float* packed) {
        for (int64_t group = 0; group < groups; ++group)
            form.at(packed + group * form.floatCount()).pack(right + group * groupStride, offsets, columnStride);
    };
    const int64_t floats = step.groups * form.floatCount();
    const auto packWeights = [&](float* packed) {
        const float* weights = builder.constantFloats(step.right);
        const Array reworked = step.rework.apply ? step.rework.apply(weights) : Array();
        packAll(step.rework.apply ? reworked.values<float>().data() : weights, packed);
    };
    const std::string purpose = text("{} of {} {} at {}", step.kernelName, step.groups, step.rework.name,
                                     std::to_underlying(builder.precision()));
    float* prepacked =
        builder.isConstant(step.right) ? builder.packedOnce({step.right}, purpose, floats, packWeights) : nullptr;
    step.rework = {};
    std::vector views{step.left,   prepacked ? View{} : step.right,
                      step.bias,   step.residual,
                      step.result, prepacked ? View{} : builder.scratch(floats)};
    std::string name = std::move(step.kernelName);
    builder.add(
        std::move(name), std::move(views),
        [=, step = std::move(step)](const Arguments& at) {
            float* packed = prepacked ? prepacked : at[5];
            if (!prepacked)
                packAll(at[1], packed);
            for (int64_t group = 0; group < step.groups; ++group, packed += form.floatCount()) {
                const int64_t column = group * step.columns;
                form.at(packed).multiply({at[0] + group * step.leftGroupStride,
                                          step.leftOffsets.rows,
                                          step.leftOffsets.depth,
                                          at[4] + column,
                                          step.groups * step.columns,
                                          {advanced(at[2], column), advanced(at[3], column), step.activation}});
            }
        },
        prepacked ? floats : 0);
}

bool isFastProduct(const NodeGraph& graph, const Node& node) {
    if (node.quantised)
        return !node.is(Trait::Convolves);
    if (node.is("MatMul"))
        return graph.isAllFloat(node) && graph.rank(node.operand(0)) >= 2 && graph.rank(node.operand(1)) >= 2;
    if (!node.is("Gemm") || !graph.isAllFloat(node))
        return false;
    const OpView op(node.op);
    const Shape& shape = graph.shape(node.op.op->result(0));
    return op.number("alpha") == 1 &&
           (!node.operand(2) ||
            (op.number("beta") == 1 && spansLastAxes(graph.shape(node.operand(2)), shape, shape[1])));
}

bool lowerProduct(Builder& builder, const Node& node) {
    if (!isFastProduct(builder.graph(), node))
        return false;
    const auto factor = [&](int index, std::string_view transposes) {
        const View view = builder.view(node.operand(index));
        return OpView(node.op).flag(transposes) ? view.permuted({1, 0}) : view;
    };
    ProductStep step{.kernelName = "Product",
                     .left = factor(0, "transA"),
                     .right = factor(1, "transB"),
                     .bias = builder.rowMajor(node.bias ? node.bias : node.operand(2)),
                     .residual = builder.rowMajor(node.residual),
                     .activation = activationOf(builder.graph(), node),
                     .result = builder.result(node.result())};
    const View& left = step.left;
    const View& right = step.right;
    step.columns = right.shape.back();
    if (right.size() != left.shape.back() * step.columns) {
        addBatchedProduct(builder, step, builder.graph().shape(node.op.op->result(0)));
        return true;
    }
    // Against one matrix, a batch is simply more rows.
    step.leftOffsets = {offsetsAlong(left, 0, left.rank() - 1), offsetsAlong(left, left.rank() - 1, left.rank())};
    step.rightDepthOffsets = offsetsAlong(right, 0, right.rank() - 1);
    step.rightColumnStride = right.strides.back();
    addProduct(builder, std::move(step));
    return true;
}

} // namespace tensorloom::cpu
