#include "engine/compute/workers.h"
#include "engine/targets/cpu/fast/matrices.h"

namespace tensorloom::cpu {
namespace {

// Attention takes so many queries at a time, so that their scores stay in the cache.
constexpr int64_t kQueriesAtOnce = 96;

constexpr int64_t kMostUnpackedQueries = 4;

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
    bool guardsHalves = false;

    int64_t floatsOfWorker() const {
        return keyForm.floatCount() + valueForm.floatCount() + kQueriesAtOnce * scoreStride;
    }

    void shareOut(const Arguments& at, int64_t head, int64_t query, float* scores) const {
        if (guardsHalves)
            requireHalfRange(scores, keys.columns);
        softmaxOfRow(softmax, scores, at[Mask] ? at[Mask] + mask.starts[head] + query * mask.rowStride : nullptr,
                     scores, keys.columns);
    }

    void runQueriesOneByOne(const Arguments& at, int64_t head, float* scores) const {
        for (int64_t query = 0; query < queries.rows; ++query) {
            dotWithRows(at[Queries] + queries.starts[head] + query * queries.rowStride,
                        {at[Keys] + keys.starts[head], keys.columns, keys.rows, keys.columnStride}, scores);
            shareOut(at, head, query, scores);
            sumWeightedRows(scores, {at[Values] + values.starts[head], values.rows, values.columns, values.rowStride},
                            at[Result] + result.starts[head] + query * result.rowStride);
        }
    }

    void runHead(const Arguments& at, int64_t worker, int64_t head) const {
        float* scratch = at[Scratch] + worker * floatsOfWorker();
        if (queries.rows <= kMostUnpackedQueries && queries.columnStride == 1 && keys.rowStride == 1 &&
            values.columnStride == 1)
            return runQueriesOneByOne(at, head, scratch);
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
            for (int64_t row = 0; row < rows; ++row)
                shareOut(at, head, first + row, scores + row * scoreStride);
            packedValues.multiply({scores, std::span(scoreOffsets.rows).first(rows), scoreOffsets.depth,
                                   at[Result] + result.starts[head] + first * result.rowStride, result.rowStride});
        }
    }

    void operator()(const Arguments& at) const {
        forItemsOfWorkers(workers, std::ssize(queries.starts), queries.rows * keys.columns * keys.rows,
                          [&](int64_t worker, int64_t head) { runHead(at, worker, head); });
    }
};

// Shared heads are spread over the result's by a stride of 0.
Matrices headsIn(const View& view, const Shape& result) {
    return {view, view.rank() <= std::ssize(result) ? result
                                                    : Shape{result[0], view.shape[1], result[1] / view.shape[1], 0, 0}};
}

} // namespace

bool lowerAttention(Builder& builder, const Node& node) {
    if (node.kind != Node::Kind::Attention)
        return false;
    const Shape& shape = builder.graph().shape(node.result());
    std::vector views{builder.view(node.operand(0)), builder.view(node.operand(1)), builder.view(node.operand(2)),
                      builder.view(node.operand(3))};
    if (View& keys = views[Attention::Keys]; node.hasKeysAsRows) {
        Shape turned = rowMajorOrder(keys.rank());
        std::swap(turned[keys.rank() - 2], turned.back());
        keys = keys.permuted(turned);
    }
    Attention kernel{{views[0], shape}, headsIn(views[1], shape), headsIn(views[2], shape)};
    kernel.guardsHalves = builder.graph().makesHalves(node);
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
    kernel.keyForm = {kernel.keys.rows, kernel.keys.columns};
    kernel.valueForm = {kernel.values.rows, kernel.values.columns};
    kernel.workers = std::min(workerCount(), std::ssize(kernel.queries.starts));
    kernel.scoreStride = (kernel.keys.columns + 15) / 16 * 16;
    kernel.scoreOffsets = {offsetsOf({kQueriesAtOnce}, {kernel.scoreStride}), offsetsOf({kernel.keys.columns}, {1})};
    views.push_back(builder.scratch(kernel.workers * kernel.floatsOfWorker()));
    builder.add("Attention", std::move(views), std::move(kernel));
    return true;
}

} // namespace tensorloom::cpu
