// Einsum, as a chain of batched matrix products from left to right. The order is the equation's, so a long one
// may do more work than it has to.

#include "engine/ops/families/linear.h"

namespace tensorloom::ops {
namespace {

// A letter is its own label. The axes under "..." get negative ones, counted from the right.
using Labels = std::vector<int>;

constexpr std::string_view kEllipsis = "...";

Labels labelsOf(std::string_view term, int64_t unnamedAxes) {
    Labels labels;
    for (size_t at = 0; at < term.size(); ++at) {
        if (at == term.find(kEllipsis)) {
            for (int axis = -static_cast<int>(unnamedAxes); axis < 0; ++axis)
                labels.push_back(axis);
            at += kEllipsis.size() - 1;
        } else if ((term[at] >= 'a' && term[at] <= 'z') || (term[at] >= 'A' && term[at] <= 'Z')) {
            labels.push_back(term[at]);
        } else {
            fail("The term \"{}\" may hold only letters and one \"...\".", term);
        }
    }
    return labels;
}

// Those of `labels` that pass, each once.
Labels select(const Labels& labels, const std::function<bool(int)>& passes) {
    Labels selected;
    for (const int label : labels)
        if (passes(label) && !std::ranges::contains(selected, label))
            selected.push_back(label);
    return selected;
}

Labels common(const Labels& labels, const Labels& others) {
    return select(labels, [&](int label) { return std::ranges::contains(others, label); });
}

Labels without(const Labels& labels, const Labels& others) {
    return select(labels, [&](int label) { return !std::ranges::contains(others, label); });
}

struct Equation {
    std::vector<Labels> operands;
    Labels result;

    Equation(const OpView& op, const std::function<int64_t(int)>& rankOf) {
        std::string equation = op.string("equation");
        std::erase(equation, ' ');
        const size_t arrow = equation.find("->");
        const std::string left = equation.substr(0, arrow) + ',';
        if (const int64_t terms = std::ranges::count(left, ','); terms != op.operandCount())
            fail("The equation has terms for {}, and the op has {}.", counted(terms, "operand"), op.operandCount());
        int64_t mostUnnamed = 0;
        for (size_t start = 0; start < left.size(); start = left.find(',', start) + 1) {
            const std::string term = left.substr(start, left.find(',', start) - start);
            const int operand = static_cast<int>(operands.size());
            const int64_t named = std::ssize(labelsOf(term, 0));
            const int64_t unnamed = rankOf(operand) - named;
            if (unnamed < 0 || (unnamed > 0 && !term.contains(kEllipsis)))
                fail("The term \"{}\" names {}, and {} has {}.", term, counted(named, "axis", "axes"),
                     op.operandName(operand), rankOf(operand));
            operands.push_back(labelsOf(term, unnamed));
            mostUnnamed = std::max(mostUnnamed, unnamed);
        }
        readResult(arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), mostUnnamed);
    }

    // Those that the result or an operand from `first` on has.
    Labels neededFrom(size_t first) const {
        Labels needed = result;
        for (size_t operand = first; operand < operands.size(); ++operand)
            needed = concat(needed, operands[operand]);
        return needed;
    }

private:
    void readResult(const std::optional<std::string>& term, int64_t unnamedAxes) {
        const Labels all = neededFrom(0);
        if (!term) {
            result = select(all, [&](int label) { return label < 0 || std::ranges::count(all, label) == 1; });
            std::ranges::sort(result);
            return;
        }
        result = labelsOf(*term, unnamedAxes);
        if (common(result, all) != result)
            fail("The result's term \"{}\" may hold only letters that an operand has, each once.", *term);
    }
};

// A size of 1 stretches to match the same label in another operand, as in NumPy.
std::map<int, Dim> sizesOf(const ShapeContext& op, const Equation& equation) {
    std::map<int, Dim> sizes;
    for (int operand = 0; operand < op.operandCount(); ++operand) {
        const Labels& labels = equation.operands[operand];
        for (size_t axis = 0; axis < labels.size(); ++axis) {
            const Dim& size = op.dims(operand)[axis];
            const Dim& twin = op.dims(operand)[std::ranges::find(labels, labels[axis]) - labels.begin()];
            Dim& known = sizes.try_emplace(labels[axis], size).first->second;
            const auto both = op.broadcast({&known, 1}, {&size, 1});
            if (!both || !op.unify(size, twin))
                fail("\"{}\" stands for the size {} in {}, but for {} before it.",
                     labels[axis] < 0 ? std::string(kEllipsis) : std::string(1, static_cast<char>(labels[axis])),
                     size.text(), op.describe(operand), (both ? twin : known).text());
            known = both->front();
        }
    }
    return sizes;
}

template <class Size>
std::vector<Size> lookUp(const std::map<int, Size>& sizes, const Labels& labels) {
    std::vector<Size> found;
    for (const int label : labels)
        found.push_back(sizes.at(label));
    return found;
}

void inferEinsum(ShapeContext& op) {
    const Equation equation(op, [&](int operand) { return op.rank(operand); });
    op.setDims(0, lookUp(sizesOf(op, equation), equation.result));
}

Dim einsumCost(const ShapeContext& op) {
    const Equation equation(op, [&](int operand) { return op.rank(operand); });
    const std::map<int, Dim> sizes = sizesOf(op, equation);
    Dim cost = 0;
    Labels held = equation.operands.front();
    for (size_t next = 1; next < equation.operands.size(); ++next) {
        const Labels left = common(held, equation.neededFrom(next));
        const Labels right = common(equation.operands[next], concat(left, equation.neededFrom(next + 1)));
        held = concat(left, without(right, left));
        cost = cost + product(lookUp(sizes, held));
    }
    return cost;
}

struct Term {
    Array array;
    Labels labels;
};

class Contraction {
public:
    Contraction(const KernelContext& op, const Equation& equation) {
        for (int operand = 0; operand < op.operandCount(); ++operand)
            for (int64_t axis = 0; axis < op.rank(operand); ++axis)
                if (int64_t& size = m_sizes.try_emplace(equation.operands[operand][axis], 1).first->second; size == 1)
                    size = op.shape(operand)[axis];
    }

    // Gives the term one axis for each group of labels. A label that it has twice takes the diagonal.
    Array arranged(const Term& term, std::initializer_list<Labels> groups) const {
        Labels order;
        Shape grouped;
        for (const Labels& group : groups) {
            order = concat(order, group);
            grouped.push_back(elementCount(lookUp(m_sizes, group)));
        }
        const Shape shape = lookUp(m_sizes, order);
        if (order == term.labels && shape == term.array.shape())
            return term.array.reshaped(grouped);
        const Shape ownStrides = broadcastStrides(term.array.shape(), lookUp(m_sizes, term.labels));
        Shape strides(order.size());
        for (size_t axis = 0; axis < term.labels.size(); ++axis)
            strides[std::ranges::find(order, term.labels[axis]) - order.begin()] += ownStrides[axis];
        Array result(term.array.type(), grouped);
        copyStrided(result, shape, term.array, 0, strides);
        return result;
    }

    // Sums over all labels that are not needed.
    Term reduced(const Term& term, const Labels& needed) const {
        const Labels kept = common(term.labels, needed);
        const Labels dropped = without(term.labels, needed);
        if (dropped.empty())
            return term;
        const Array rows = arranged(term, {kept, dropped});
        Array ones(rows.type(), {rows.shape()[1]});
        ones.fill(Array::scalar(1.0));
        return {matrixProduct(rows, ones, lookUp(m_sizes, kept)), kept};
    }

    Term multiplied(const Term& a, const Term& b, const Labels& needed) const {
        const Labels batch = common(common(a.labels, b.labels), needed);
        const Labels inner = without(common(a.labels, b.labels), needed);
        const Labels rows = without(a.labels, b.labels);
        const Labels columns = without(b.labels, a.labels);
        const Labels all = concat(concat(batch, rows), columns);
        return {matrixProduct(arranged(a, {batch, rows, inner}), arranged(b, {batch, inner, columns}),
                              lookUp(m_sizes, all)),
                all};
    }

private:
    std::map<int, int64_t> m_sizes;
};

void evaluateEinsum(KernelContext& op) {
    const Equation equation(op, [&](int operand) { return op.rank(operand); });
    const Contraction contraction(op, equation);
    ElementType wide{};
    withNumberType(op.element(0), [&]<class T> { wide = elementTypeOf<T>(); });
    const auto termOf = [&](int operand) { return Term{op.operand(operand).as(wide), equation.operands[operand]}; };

    Term held = contraction.reduced(termOf(0), equation.neededFrom(1));
    for (int next = 1; next < op.operandCount(); ++next) {
        const Labels needed = equation.neededFrom(next + 1);
        held = contraction.multiplied(held, contraction.reduced(termOf(next), concat(needed, held.labels)), needed);
    }
    op.setResult(0, contraction.arranged(held, {equation.result}).reshaped(op.resultShape(0)));
}

} // namespace

std::vector<OpDef> einsumOps() {
    return {{.name = "Einsum",
             .family = OpFamily::Layer,
             .summary = "Multiplies and sums along axes that an equation names by letters.",
             .infer = inferEinsum,
             .evaluate = evaluateEinsum,
             .multiplyAdds = einsumCost,
             .traits = {Product, Totals}}};
}

} // namespace tensorloom::ops
