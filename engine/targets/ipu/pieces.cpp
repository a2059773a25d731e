#include "engine/targets/ipu/pieces.h"

#include "engine/base/parallel.h"
#include "engine/ops/shape_context.h"
#include "engine/targets/ipu/products.h"
#include "engine/targets/ipu/rounding.h"
#include "engine/tensor/strided.h"

namespace tensorloom::ipu {
namespace {

using Offsets = std::span<const int64_t>;

Offsets pieceOf(const Shape& offsets, const Split& split, int64_t part) {
    const Range range = split.piece(std::ssize(offsets), part);
    return Offsets(offsets).subspan(range.first, range.count);
}

// The lines of one operand that a block of the result needs: rows of the left one, or columns of the right.
struct Lines {
    const float* elements;
    Offsets lines;
    const Shape* depth;
    Offsets inResult;
};

// One block of the result. Its pieces differ in their part of the depth alone.
class Block {
public:
    // The longer side goes innermost, where the compiler makes vectors of it.
    Block(const Lines& left, const Lines& right, const PlannedProduct& planned)
        : m_outer(left.lines.size() > right.lines.size() ? right : left),
          m_inner(left.lines.size() > right.lines.size() ? left : right), m_planned(planned),
          m_width(m_inner.lines.size()), m_sums(m_outer.lines.size() * m_width), m_partials(m_width) {}

    void computeInto(float* result) {
        const Split& depth = m_planned.plan.depth;
        for (int64_t part = 0; part < depth.tiles * depth.steps; ++part)
            addPiece(pieceOf(*m_outer.depth, depth, part), pieceOf(*m_inner.depth, depth, part));
        for (size_t line = 0; line < m_outer.lines.size(); ++line)
            for (size_t place = 0; place < m_width; ++place)
                result[m_outer.inResult[line] + m_inner.inResult[place]] = m_sums[line * m_width + place];
    }

private:
    void addPiece(Offsets outerDepth, Offsets innerDepth) {
        m_received.clear();
        for (const int64_t depth : innerDepth)
            for (const int64_t line : m_inner.lines)
                m_received.push_back(m_inner.elements[line + depth]);
        for (size_t line = 0; line < m_outer.lines.size(); ++line) {
            multiplyLine(m_outer.elements + m_outer.lines[line], outerDepth);
            for (size_t place = 0; place < m_width; ++place)
                m_sums[line * m_width + place] += m_partials[place];
        }
    }

    // The matrix unit sums one pass in float32, and then rounds to the partials' type.
    void multiplyLine(const float* line, Offsets depths) {
        const bool rounds = m_planned.product.partialBytes == 2;
        const auto passLength = static_cast<size_t>(passDepth(m_planned.product.elementBytes));
        std::ranges::fill(m_partials, 0.0F);
        float* partials = m_partials.data();
        for (size_t depth = 0; depth < depths.size(); ++depth) {
            const float factor = line[depths[depth]];
            const float* received = m_received.data() + depth * m_width;
            for (size_t place = 0; place < m_width; ++place)
                partials[place] += factor * received[place];
            if (rounds && ((depth + 1) % passLength == 0 || depth + 1 == depths.size()))
                for (float& partial : m_partials)
                    partial = roundedToHalf(partial);
        }
    }

    Lines m_outer;
    Lines m_inner;
    const PlannedProduct& m_planned;
    size_t m_width;
    std::vector<float> m_sums;
    std::vector<float> m_partials;
    std::vector<float> m_received;
};

void multiply(ProductOperands& matrices, const PlannedProduct& planned, const std::stop_token& stop) {
    auto& [left, right, result] = matrices;
    const ProductPlan& plan = planned.plan;
    const int64_t rowParts = plan.rows.tiles * plan.rows.steps;
    const int64_t columnParts = plan.columns.tiles * plan.columns.steps;
    const int64_t blocks = std::ssize(result.groups) * rowParts * columnParts;
    parallelFor(blocks, result.elements.size() / blocks * std::ssize(left.columns) + 1,
                [&](int64_t begin, int64_t end) {
                    for (int64_t index = begin; index < end && !stop.stop_requested(); ++index) {
                        const int64_t group = index / (rowParts * columnParts);
                        const int64_t row = index / columnParts % rowParts;
                        const int64_t column = index % columnParts;
                        const Lines rows{left.elements.values<float>().data() + left.groups[group],
                                         pieceOf(left.rows, plan.rows, row), &left.columns,
                                         pieceOf(result.rows, plan.rows, row)};
                        const Lines columns{right.elements.values<float>().data() + right.groups[group],
                                            pieceOf(right.columns, plan.columns, column), &right.rows,
                                            pieceOf(result.columns, plan.columns, column)};
                        if (!rows.lines.empty() && !columns.lines.empty())
                            Block(rows, columns, planned)
                                .computeInto(result.elements.writable<float>().data() + result.groups[group]);
                    }
                });
}

Shape resultShapeOf(const ResolvedOp& op, std::span<const Value> operands) {
    std::vector<Facts> facts(operands.size());
    std::vector<const Facts*> wired(operands.size());
    for (size_t index = 0; index < operands.size(); ++index)
        if (op.op->operands[index])
            wired[index] = &(facts[index] = Facts::of(operands[index]));
    ShapeEnvironment sizesAreNumbers;
    ShapeContext rule(op, wired, sizesAreNumbers);
    rule.infer();
    return *rule.results().front().type.shape();
}

void addBias(const OpView& op, const Array& bias, Array& result) {
    Shape shape = bias.shape();
    if (op.is(Trait::Convolves))
        shape.resize(result.rank() - 1, 1);
    const Array spread = broadcastTo(bias.as(ElementType::Float32).reshaped(shape), result.shape());
    const float factor = op.number("beta", 1);
    for (auto&& [sum, term] : std::views::zip(result.writable<float>(), spread.values<float>()))
        sum += factor * term;
}

} // namespace

Array computeInPieces(const ResolvedOp& op, std::span<const Value> operands, const PlannedProduct& planned,
                      const std::stop_token& stop) {
    const OpView view(op);
    const Shape shape = resultShapeOf(op, operands);
    ProductOperands matrices =
        layOut(view, operands[0].array().as(ElementType::Float32), operands[1].array().as(ElementType::Float32), shape);
    multiply(matrices, planned, stop);
    Array& result = matrices.result.elements;
    if (const float factor = view.number("alpha", 1); factor != 1)
        for (float& element : result.writable<float>())
            element *= factor;
    if (op.op->isStandard() && view.has(2) && view.number("beta", 1) != 0)
        addBias(view, operands[2].array(), result);
    return result;
}

} // namespace tensorloom::ipu
