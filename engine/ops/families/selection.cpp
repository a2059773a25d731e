// Ops that choose elements by their values, so that a result's size may depend on the data.

#include "engine/ops/families/rearranging.h"

#include <map>

namespace tensorloom::ops {
namespace {

// A strict order even with NaN, which comes last.
template <class T>
bool sortsBefore(const T& a, const T& b) {
    if constexpr (std::is_floating_point_v<T>)
        return a < b || (std::isnan(b) && !std::isnan(a));
    else
        return a < b;
}

void inferTopK(ShapeContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const Dim count = op.has(1) ? op.single(1) : op.integer("k");
    if (count.range().high < 0 || less(op.dims(0)[axis], count) == Truth::Yes)
        fail("K is {}, but axis {} of {} has {} elements.", count.text(), axis, op.describe(0),
             op.dims(0)[axis].text());
    Dims dims = op.dims(0);
    dims[axis] = count.isKnown() ? count : op.fresh("k", dims[axis]);
    op.setDims(0, dims);
    op.setDims(1, dims);
}

void evaluateTopK(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const AroundAxis from(op.shape(0), axis);
    const AroundAxis to(op.resultShape(0), axis);
    const bool wantsLargest = op.flag("largest", true);
    const std::span<int64_t> indices = op.out<int64_t>(1);
    withNumberType(op.element(0), [&]<class T> {
        for (int64_t lane = 0; lane < from.lanes(); ++lane) {
            const T* x = op.in<T>(0).data() + from.at(lane, 0);
            Shape order = countingUpTo(from.size);
            std::partial_sort(order.begin(), order.begin() + to.size, order.end(), [&](int64_t a, int64_t b) {
                const T first = x[(wantsLargest ? b : a) * from.inner];
                const T second = x[(wantsLargest ? a : b) * from.inner];
                return sortsBefore(first, second) || (!sortsBefore(second, first) && a < b);
            });
            for (int64_t i = 0; i < to.size; ++i) {
                indices[to.at(lane, i)] = order[i];
                op.result(0).copyFrom(to.at(lane, i), op.operand(0), from.at(lane, order[i]), 1);
            }
        }
    });
}

Shape truePositions(const Array& array) {
    Shape positions;
    const Array truths = array.type() == ElementType::String ? Array{} : array.as(ElementType::Bool);
    for (int64_t i = 0; i < array.size(); ++i)
        if (array.type() == ElementType::String ? !array.values<std::string>()[i].empty() : truths.values<bool>()[i])
            positions.push_back(i);
    return positions;
}

void inferNonZero(ShapeContext& op) {
    op.setDims(0, Dims(2));
    op.setDims(0, {op.rank(0), op.fresh("nonzero", product(op.dims(0)))});
}

void evaluateNonZero(KernelContext& op) {
    const Shape positions = truePositions(op.operand(0));
    const Shape strides = rowMajorStrides(op.shape(0));
    Array result(ElementType::Int64, {op.rank(0), std::ssize(positions)});
    for (int64_t axis = 0; axis < op.rank(0); ++axis)
        for (size_t i = 0; i < positions.size(); ++i)
            result.writable<int64_t>()[axis * positions.size() + i] = positions[i] / strides[axis] % op.shape(0)[axis];
    op.setResult(0, result);
}

// These ops work along their axis, or on the flattened input where they have none.
std::pair<Dims, int64_t> dimsAndAxis(const ShapeContext& op) {
    if (!op.hasAttribute("axis"))
        return {{op.type(0).dims ? product(op.dims(0)) : Dim{}}, 0};
    return {op.dims(0), normalAxis(op.integer("axis"), op.rank(0))};
}

std::pair<Array, int64_t> arrayAndAxis(const KernelContext& op) {
    if (!op.hasAttribute("axis"))
        return {op.operand(0).reshaped({op.operand(0).size()}), 0};
    return {op.operand(0), normalAxis(op.integer("axis"), op.rank(0))};
}

void inferCompress(ShapeContext& op) {
    auto [dims, axis] = dimsAndAxis(op);
    op.requireRank(1, 1);
    const Array* condition = op.constant(1);
    dims[axis] =
        condition ? Dim(std::ssize(truePositions(*condition))) : op.fresh("kept", minOf(dims[axis], op.dims(1)[0]));
    op.setDims(0, dims);
}

void evaluateCompress(KernelContext& op) {
    const auto [array, axis] = arrayAndAxis(op);
    const Shape positions = truePositions(op.operand(1));
    if (!positions.empty())
        checkedIndex(positions.back(), array.shape()[axis]);
    op.setResult(0, take(array, axis, positions));
}

void inferUnique(ShapeContext& op) {
    auto [dims, axis] = dimsAndAxis(op);
    op.setDims(2, {dims[axis]});
    dims[axis] = op.fresh("unique", dims[axis], dims[axis].range().low > 0 ? 1 : 0);
    op.setDims(0, dims);
    op.setDims(1, {dims[axis]});
    op.setDims(3, {dims[axis]});
}

// The positions along `axis` that hold equal slices, in the order of those slices.
template <class T>
std::vector<Shape> groupsOfEqualSlices(const Array& array, int64_t axis) {
    const auto before = [](const std::vector<T>& a, const std::vector<T>& b) {
        return std::ranges::lexicographical_compare(a, b, sortsBefore<T>);
    };
    std::map<std::vector<T>, Shape, decltype(before)> bySlice;
    for (int64_t position = 0; position < array.shape()[axis]; ++position)
        bySlice[cut(array, axis, position, 1).toVector<T>()].push_back(position);
    std::vector<Shape> groups;
    for (auto& [slice, positions] : bySlice)
        groups.push_back(std::move(positions));
    return groups;
}

void evaluateUnique(KernelContext& op) {
    const auto [array, axis] = arrayAndAxis(op);
    std::vector<Shape> groups;
    if (array.type() == ElementType::String)
        groups = groupsOfEqualSlices<std::string>(array, axis);
    else
        withNumberType(array.type(), [&]<class T> { groups = groupsOfEqualSlices<T>(array, axis); });
    if (!op.flag("sorted"))
        std::ranges::sort(groups);

    Shape firsts;
    Shape counts;
    Shape groupOf(array.shape()[axis]);
    for (const Shape& group : groups) {
        for (const int64_t position : group)
            groupOf[position] = std::ssize(firsts);
        firsts.push_back(group.front());
        counts.push_back(std::ssize(group));
    }
    op.setResult(0, take(array, axis, firsts));
    op.setResult(1, Array::list(firsts));
    op.setResult(2, Array::list(groupOf));
    op.setResult(3, Array::list(counts));
}

} // namespace

std::vector<OpDef> selectionOps() {
    constexpr OpFamily kFamily = OpFamily::Indexing;
    return {
        {.name = "TopK",
         .family = kFamily,
         .summary = "The K largest or smallest values along an axis.",
         .infer = inferTopK,
         .evaluate = evaluateTopK,
         .changeVersion = [](VersionChange& op) { op.attributeBecomesOperand(10, "k", 1, {1}, ElementType::Int64); },
         .worksAlong = alongItsAxis},
        {.name = "NonZero",
         .family = kFamily,
         .summary = "The positions of all values other than zero.",
         .infer = inferNonZero,
         .evaluate = evaluateNonZero},
        {.name = "Compress",
         .family = kFamily,
         .summary = "Keeps the slices for which a condition holds.",
         .infer = inferCompress,
         .evaluate = evaluateCompress,
         .changeVersion = changeAxis},
        {.name = "Unique",
         .family = kFamily,
         .summary = "Each distinct value once, with positions and counts.",
         .infer = inferUnique,
         .evaluate = evaluateUnique},
    };
}

} // namespace tensorloom::ops
