// Ops that read or write at positions that a tensor of indices gives. Every index is checked.

#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

void inferGather(ShapeContext& op) {
    op.requireRankAtLeast(0, 1);
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    op.setDims(0, concat(concat(slice(op.dims(0), 0, axis), op.dims(1)), slice(op.dims(0), axis + 1)));
    op.movesElementsOf(1);
}

void evaluateGather(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    Shape positions = op.operand(1).toVector<int64_t>();
    for (int64_t& position : positions)
        position = checkedIndex(position, op.shape(0)[axis]);
    takeInto(op.result(0), op.operand(0), axis, positions);
}

void checkElementIndices(const ShapeContext& op) {
    op.requireRankAtLeast(0, 1);
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    if (op.rank(1) != op.rank(0))
        fail("{} needs as many axes as {} has.", op.describe(1), op.describe(0));
    for (int64_t other = 0; other < op.rank(0); ++other)
        if (other != axis && less(op.dims(0)[other], op.dims(1)[other]) == Truth::Yes)
            fail("{} is larger than {} along axis {}.", op.describe(1), op.describe(0), other);
}

// For each index, the flat position in the data that it names.
Shape elementPositions(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    Shape strides = rowMajorStrides(op.shape(0));
    const int64_t step = std::exchange(strides[axis], 0);
    Shape positions = op.operand(1).toVector<int64_t>();
    const int64_t size = op.shape(0)[axis];
    Shape rows = op.shape(1);
    const int64_t length = std::exchange(rows.back(), positions.empty() ? 0 : 1);
    for (Odometer at(rows); at; ++at)
        for (int64_t offset = at.offset(strides);
             int64_t& position : std::span(positions).subspan(at.flat() * length, length)) {
            position = offset + (position >= 0 && position < size ? position : checkedIndex(position, size)) * step;
            offset += strides.back();
        }
    return positions;
}

void inferGatherElements(ShapeContext& op) {
    op.setDims(0, op.dims(1));
    checkElementIndices(op);
    op.movesElementsOf(1);
}

void evaluateGatherElements(KernelContext& op) {
    takeInto(op.result(0), op.operand(0).reshaped({op.operand(0).size()}), 0, elementPositions(op));
}

// The shape of all that tuples of indices pick.
Dims pickedDims(const ShapeContext& op) {
    const int64_t batchAxes = op.integerAtLeast("batch_dims", 0);
    op.requireRankAtLeast(0, batchAxes + 1);
    op.requireRankAtLeast(1, batchAxes + 1);
    const auto tuple = op.dims(1).back().number();
    if (!tuple)
        throw Undetermined{};
    if (*tuple > op.rank(0) - batchAxes)
        fail("{} holds tuples of {} indices, but {} has only {} to index.", op.describe(1), *tuple, op.describe(0),
             counted(op.rank(0) - batchAxes, "axis", "axes"));
    for (int64_t axis = 0; axis < batchAxes; ++axis)
        if (!op.unify(op.dims(0)[axis], op.dims(1)[axis]))
            fail("{} and {} must agree in their first {}.", op.describe(0), op.describe(1),
                 counted(batchAxes, "axis", "axes"));
    return concat(slice(op.dims(1), 0, op.rank(1) - 1), slice(op.dims(0), batchAxes + *tuple));
}

// The data seen as rows, one for each possible tuple, and the row that each tuple names.
struct TupleRows {
    Shape rows;
    Shape shape;

    explicit TupleRows(KernelContext& op) {
        const int64_t batchAxes = op.integer("batch_dims");
        const int64_t tuple = op.shape(1).back();
        const int64_t perBatch = elementCount(slice(op.shape(1), batchAxes, op.rank(1) - 1));
        const std::span<const int64_t> indices = op.in<int64_t>(1);
        shape = {elementCount(slice(op.shape(0), 0, batchAxes + tuple)),
                 elementCount(slice(op.shape(0), batchAxes + tuple))};
        for (int64_t i = 0, count = elementCount(slice(op.shape(1), 0, op.rank(1) - 1)); i < count; ++i) {
            int64_t row = i / perBatch;
            for (int64_t part = 0; part < tuple; ++part) {
                const int64_t size = op.shape(0)[batchAxes + part];
                row = row * size + checkedIndex(indices[i * tuple + part], size);
            }
            rows.push_back(row);
        }
    }
};

void evaluateGatherNd(KernelContext& op) {
    const TupleRows tuples(op);
    takeInto(op.result(0), op.operand(0).reshaped(tuples.shape), 0, tuples.rows);
}

std::string reductionOf(const OpView& op) {
    return op.choice("reduction", {"none", "add", "mul", "max", "min"});
}

// Writes each run of the updates to its row of a copy of the data.
void scatterRows(KernelContext& op, const Shape& rows, int64_t length) {
    const std::string reduction = reductionOf(op);
    if (reduction == "none") {
        op.result(0).copyFrom(0, op.operand(0), 0, op.operand(0).size());
        for (int64_t i = 0; i < std::ssize(rows); ++i)
            op.result(0).copyFrom(rows[i] * length, op.operand(2), i * length, length);
        return;
    }
    withNumberType(op.element(0), [&]<class T> {
        using Combine = T (*)(T, T);
        const Combine combine = reduction == "add"   ? Combine(kPlus)
                                : reduction == "mul" ? Combine(kTimes)
                                : reduction == "max" ? Combine(kLarger)
                                                     : Combine(kSmaller);
        const std::span<const T> updates = op.in<T>(2);
        const std::span<T> y = op.out<T>(0);
        std::ranges::copy(op.in<T>(0), y.begin());
        const bool adds = reduction == "add";
        for (auto update = updates.begin(); const int64_t row : rows)
            for (T& target : y.subspan(row * length, length))
                target = adds ? kPlus(target, *update++) : combine(target, *update++);
    });
}

void inferScatterElements(ShapeContext& op) {
    reductionOf(op);
    sameDims(op);
    checkElementIndices(op);
    op.requireDims(2, op.dims(1));
}

void evaluateScatterElements(KernelContext& op) {
    scatterRows(op, elementPositions(op), 1);
}

void inferScatterNd(ShapeContext& op) {
    reductionOf(op);
    sameDims(op);
    op.requireDims(2, pickedDims(op));
}

void evaluateScatterNd(KernelContext& op) {
    const TupleRows tuples(op);
    scatterRows(op, tuples.rows, tuples.shape[1]);
}

void changeScatter(VersionChange& op) {
    if (op.fallsBelow(18) && (reductionOf(op) == "max" || reductionOf(op) == "min"))
        op.refuse("a scatter that keeps the largest or smallest value");
    if (op.opType() != "ScatterND")
        op.setOpType(op.target() < 11 ? "Scatter" : "ScatterElements");
}

void inferTensorScatter(ShapeContext& op) {
    op.choice("mode", {"linear", "circular"});
    sameDims(op);
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    if (axis == 0)
        fail("axis cannot be the batch axis, 0.");
    op.requireRank(1, op.rank(0));
    Dims update = op.dims(0);
    update[axis] = op.dims(1)[axis];
    op.requireDims(1, update);
    op.requireDims(2, {op.dims(0)[0]});
}

void evaluateTensorScatter(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const AroundAxis cache(op.shape(0), axis);
    const int64_t steps = op.shape(1)[axis];
    const bool wraps = op.string("mode") == "circular";
    op.result(0).copyFrom(0, op.operand(0), 0, op.operand(0).size());
    for (int64_t outer = 0; outer < cache.outer; ++outer) {
        const int64_t first = op.has(2) ? op.in<int64_t>(2)[outer / (cache.outer / op.shape(0)[0])] : 0;
        if (first < 0 || (!wraps && first > cache.size - steps))
            fail("The write index {} is out of range for {} in a cache of {}.", first, counted(steps, "step"),
                 cache.size);
        for (int64_t step = 0; step < steps; ++step)
            op.result(0).copyFrom((outer * cache.size + (first % cache.size + step) % cache.size) * cache.inner,
                                  op.operand(1), (outer * steps + step) * cache.inner, cache.inner);
    }
}

void inferOneHot(ShapeContext& op) {
    const Dim depth = op.single(1);
    if (op.type(2).dims && equal(product(op.dims(2)), 2) == Truth::No)
        fail("{} must hold two values: the one for off, then the one for on.", op.describe(2));
    Dims dims = op.dims(0);
    dims.insert(dims.begin() + normalAxis(op.integer("axis"), op.rank(0) + 1),
                depth.isKnown() ? depth : op.fresh("depth"));
    op.setDims(0, std::move(dims));
}

// An index outside the depth gives a row that is all off, as ONNX defines.
void evaluateOneHot(KernelContext& op) {
    Array& result = op.result(0);
    const AroundAxis lanes(result.shape(), normalAxis(op.integer("axis"), result.rank()));
    const std::span<const int64_t> indices = op.in<int64_t>(0);
    result.fill(op.operand(2));
    for (int64_t lane = 0; lane < lanes.lanes(); ++lane)
        if (indices[lane] < lanes.size && indices[lane] >= (op.version() < 11 ? 0 : -lanes.size))
            result.copyFrom(lanes.at(lane, checkedIndex(indices[lane], lanes.size)), op.operand(2), 1, 1);
}

// Along an indexed axis it depends on the indices.
std::optional<bool> alongUnlessGathered(const ShapeContext& op, int operand, int64_t axis) {
    const bool isIndexed =
        operand == 0 && (op.is(IndexesAllAxes) ? axis >= op.integer("batch_dims") : alongItsAxis(op, 0, axis) == true);
    return isIndexed ? std::nullopt : std::optional(false);
}

} // namespace

std::vector<OpDef> indexingOps() {
    constexpr OpFamily kFamily = OpFamily::Indexing;
    return {
        {.name = "Gather",
         .family = kFamily,
         .summary = "Looks up rows by index, as an embedding does.",
         .infer = inferGather,
         .evaluate = evaluateGather,
         .traits = {Selects, operandsAt(Indices, 1)},
         .worksAlong = alongUnlessGathered},
        {.name = "GatherElements",
         .family = kFamily,
         .summary = "Picks one element for each index.",
         .infer = inferGatherElements,
         .evaluate = evaluateGatherElements,
         .traits = {Selects, operandsAt(Indices, 1)},
         .worksAlong = alongUnlessGathered},
        {.name = "GatherND",
         .family = kFamily,
         .summary = "Picks a part for each tuple of indices.",
         .infer = [](ShapeContext& op) { op.setDims(0, pickedDims(op)); },
         .evaluate = evaluateGatherNd,
         .traits = {Selects, IndexesAllAxes, operandsAt(Indices, 1)},
         .worksAlong = alongUnlessGathered},
        {.name = "ScatterElements",
         .family = kFamily,
         .summary = "Writes one element at each index.",
         .infer = inferScatterElements,
         .evaluate = evaluateScatterElements,
         .changeVersion = changeScatter,
         .traits = {operandsAt(Indices, 1)},
         .worksAlong = alongItsAxis},
        {.name = "Scatter",
         .family = kFamily,
         .summary = "The older name of ScatterElements.",
         .infer = inferScatterElements,
         .evaluate = evaluateScatterElements,
         .changeVersion = changeScatter,
         .traits = {operandsAt(Indices, 1)}},
        {.name = "ScatterND",
         .family = kFamily,
         .summary = "Writes a part at each tuple of indices.",
         .infer = inferScatterNd,
         .evaluate = evaluateScatterNd,
         .changeVersion = changeScatter,
         .traits = {IndexesAllAxes, operandsAt(Indices, 1)}},
        {.name = "TensorScatter",
         .family = kFamily,
         .summary = "Writes new steps into a key or value cache.",
         .infer = inferTensorScatter,
         .evaluate = evaluateTensorScatter},
        {.name = "OneHot",
         .family = kFamily,
         .summary = "Turns each index into a row with one value on.",
         .infer = inferOneHot,
         .evaluate = evaluateOneHot,
         .traits = {operandsFrom(Setting, 0)},
         .worksAlong = alongNoAxis},
    };
}

} // namespace tensorloom::ops
