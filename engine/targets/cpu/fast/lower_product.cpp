#include "engine/compute/workers.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

// Attention takes so many queries at a time, so that their scores stay in the cache.
constexpr int64_t kQueriesAtOnce = 96;

Shape offsetsAlong(const View& view, int64_t firstAxis, int64_t endAxis) {
    return offsetsOf({view.shape.begin() + firstAxis, view.shape.begin() + endAxis},
                     {view.strides.begin() + firstAxis, view.strides.begin() + endAxis});
}

// A view's last two axes, for each item of the batch that `whole` has before its own last two.
struct Matrices {
    Shape starts;
    Offsets offsets; // of rows and of columns
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t rowStride = 0;
    int64_t columnStride = 0;

    Matrices() = default;
    Matrices(const View& view, Shape whole) {
        const int64_t rank = std::ssize(whole);
        rows = whole[rank - 2] = view.shape[view.rank() - 2];
        columns = whole[rank - 1] = view.shape.back();
        const View spread = view.broadcastTo(whole);
        starts = offsetsAlong(spread, 0, rank - 2);
        offsets = {offsetsAlong(spread, rank - 2, rank - 1), offsetsAlong(spread, rank - 1, rank)};
        rowStride = spread.strides[rank - 2];
        columnStride = spread.strides[rank - 1];
    }

    void packInto(const PackedMatrix& packed, const float* first, int64_t item) const {
        packed.pack(first + starts[item], offsets.rows, columnStride);
    }
};

float* advanced(float* pointer, int64_t by) {
    return pointer ? pointer + by : nullptr;
}

void addBatchedProduct(Builder& builder, const ProductStep& step, const Shape& shape) {
    const Matrices left(step.left, shape);
    const Matrices right(step.right, shape);
    const PackedMatrix form(right.rows, right.columns, builder.precision());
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

// One head at a time on each thread, without the scores ever reaching memory.
struct Attention {
    enum Argument { Queries, Keys, Values, Mask, Result, Scratch };

    Matrices queries;
    Matrices keys;
    Matrices values;
    Matrices mask;
    Matrices result;
    SoftmaxForm softmax;
    PackedMatrix keyForm;
    PackedMatrix valueForm;
    int64_t workers = 0;
    int64_t scoreStride = 0;
    Offsets scoreOffsets;

    int64_t floatsOfWorker() const {
        return keyForm.floatCount() + valueForm.floatCount() + kQueriesAtOnce * scoreStride;
    }

    void runHead(const Arguments& at, int64_t worker, int64_t head) const {
        float* scratch = at[Scratch] + worker * floatsOfWorker();
        const PackedMatrix packedKeys = keyForm.at(scratch);
        const PackedMatrix packedValues = valueForm.at(scratch + keyForm.floatCount());
        float* scores = scratch + keyForm.floatCount() + valueForm.floatCount();
        keys.packInto(packedKeys, at[Keys], head);
        values.packInto(packedValues, at[Values], head);
        for (int64_t first = 0; first < queries.rows; first += kQueriesAtOnce) {
            const int64_t rows = std::min(kQueriesAtOnce, queries.rows - first);
            packedKeys.multiply({at[Queries] + queries.starts[head],
                                 std::span(queries.offsets.rows).subspan(first, rows), queries.offsets.depth, scores,
                                 scoreStride});
            for (int64_t row = 0; row < rows; ++row) {
                const float* hidden =
                    at[Mask] ? at[Mask] + mask.starts[head] + (first + row) * mask.rowStride : nullptr;
                softmaxOfRow(softmax, scores + row * scoreStride, hidden, scores + row * scoreStride, keys.columns);
            }
            packedValues.multiply({scores, std::span(scoreOffsets.rows).first(rows), scoreOffsets.depth,
                                   at[Result] + result.starts[head] + first * result.rowStride, result.rowStride});
        }
    }

    void operator()(const Arguments& at) const {
        forItemsOfWorkers(workers, std::ssize(queries.starts), queries.rows * keys.columns * keys.rows,
                          [&](int64_t worker, int64_t head) { runHead(at, worker, head); });
    }
};

} // namespace

void addProduct(Builder& builder, ProductStep step) {
    const PackedMatrix form(std::ssize(step.rightDepthOffsets), step.columns, builder.precision());
    const auto packAll = [form, groups = step.groups, groupStride = step.rightGroupStride,
                          offsets = std::move(step.rightDepthOffsets),
                          columnStride = step.rightColumnStride](const float* right, float* packed) {
        for (int64_t group = 0; group < groups; ++group)
            form.at(packed + group * form.floatCount()).pack(right + group * groupStride, offsets, columnStride);
    };
    const int64_t floats = step.groups * form.floatCount();
    float* prepacked =
        builder.isConstant(step.right)
            ? builder.packedOnce(step.right, text("{} in {}", step.kernelName, step.groups), floats, packAll)
            : nullptr;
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
                     .activation = node.activation,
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

bool lowerAttention(Builder& builder, const Node& node) {
    if (node.kind != Node::Kind::Attention)
        return false;
    const Shape& shape = builder.graph().shape(node.result());
    std::vector views{builder.view(node.operand(0)), builder.view(node.operand(1)), builder.view(node.operand(2)),
                      builder.view(node.operand(3))};
    Attention kernel{{views[0], shape}, {views[1], shape}, {views[2], shape}};
    if (View& mask = views[Attention::Mask]) {
        Shape rows = mask.shape;
        rows.insert(rows.begin(), shape.size() - rows.size(), 1);
        rows.back() = kernel.keys.columns;
        mask = mask.broadcastTo(rows);
        if (mask.strides.back() != 1)
            mask = builder.denseIn(rowMajorOrder(mask.rank()), mask);
        kernel.mask = {mask, shape};
    }
    // Heads lie side by side, as the projection that follows wants them.
    Shape order = rowMajorOrder(std::ssize(shape));
    if (order.size() == 4)
        std::swap(order[1], order[2]);
    views.push_back(builder.result(node.result(), order));
    kernel.result = {views.back(), shape};
    kernel.softmax = node.softmax;
    kernel.keyForm = {kernel.keys.rows, kernel.keys.columns, Precision::Float32};
    kernel.valueForm = {kernel.values.rows, kernel.values.columns, Precision::Float32};
    kernel.workers = std::min(workerCount(), std::ssize(kernel.queries.starts));
    kernel.scoreStride = (kernel.keys.columns + 15) / 16 * 16;
    kernel.scoreOffsets = {offsetsOf({kQueriesAtOnce}, {kernel.scoreStride}), offsetsOf({kernel.keys.columns}, {1})};
    views.push_back(builder.scratch(kernel.workers * kernel.floatsOfWorker()));
    builder.add("Attention", std::move(views), std::move(kernel));
    return true;
}

} // namespace tensorloom::cpu
