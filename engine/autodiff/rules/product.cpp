// Matrix products and Einsum.

#include "engine/autodiff/expose.h"

namespace tensorloom::autodiff {
namespace {

Term gemm(const Term& a, bool isATransposed, const Term& b, bool isBTransposed, float alpha = 1) {
    Attributes attributes;
    if (isATransposed)
        attributes.push_back(whole("transA", 1));
    if (isBTransposed)
        attributes.push_back(whole("transB", 1));
    if (alpha != 1)
        attributes.push_back({"alpha", alpha});
    return call("Gemm", {a, b}, attributes);
}

void generalProduct(Chain& op) {
    const Term a = op.x();
    const Term b = op.x(1);
    const bool flipsA = op.flag("transA");
    const bool flipsB = op.flag("transB");
    const float alpha = op.number("alpha");
    if (op.needs(0))
        op.add(0, flipsA ? gemm(b, flipsB, op.seed(), true, alpha) : gemm(op.seed(), false, b, !flipsB, alpha));
    if (op.needs(1))
        op.add(1, flipsB ? gemm(op.seed(), true, a, flipsA, alpha) : gemm(a, !flipsA, op.seed(), false, alpha));
    if (op.needs(2))
        op.add(2, Chain::summedTo(op.seed(), op.y().dims(), op.x(2)) * op.number("beta"));
}

Term lastTwoSwapped(const Term& x, int64_t rank) {
    Shape order = axesFrom(0, rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return transpose(x, order);
}

// A vector counts as a matrix of one row, or of one column.
void matrixProduct(Chain& op) {
    const Term a = op.x();
    const Term b = op.x(1);
    const bool isRow = a.rank() == 1;
    const bool isColumn = b.rank() == 1;
    const Term seed = unsqueeze(unsqueeze(op.seed(), isColumn ? Shape{-1} : Shape{}), isRow ? Shape{-2} : Shape{});
    const Dims batch(op.y().dims().begin(), op.y().dims().end() - (isRow ? 0 : 1) - (isColumn ? 0 : 1));
    const auto addBatched = [&](int operand, const Term& gradient, int64_t addedAxis) {
        const Term x = op.x(operand);
        Dims dims = batch;
        dims.append_range(std::span(x.dims()).last(std::min<size_t>(x.rank(), 2)));
        op.add(operand, Chain::summedTo(x.rank() == 1 ? squeeze(gradient, {addedAxis}) : gradient, dims, x));
    };
    if (op.needs(0))
        addBatched(0, call("MatMul", {seed, isColumn ? unsqueeze(b, {0}) : lastTwoSwapped(b, b.rank())}), -2);
    if (op.needs(1) && b.rank() == 2 && !isRow) {
        // One product over all rows spares a gradient of the weights for each item of the batch.
        const auto asRows = [&](const Term& x) {
            return a.rank() == 2 ? x : call("Flatten", {x}, {whole("axis", -1)});
        };
        op.add(1, gemm(asRows(a), true, asRows(seed), false));
    } else if (op.needs(1)) {
        addBatched(1, call("MatMul", {isRow ? unsqueeze(a, {1}) : lastTwoSwapped(a, a.rank()), seed}), -1);
    }
}

// 1 where the positions along two axes of `x` are equal, in a shape that broadcasts against it.
Term diagonalOf(const Term& x, int64_t first, int64_t second) {
    const auto along = [&](int64_t axis) { return unsqueeze(positions(x.size(axis)), axesFrom(1, x.rank() - axis)); };
    return call("Equal", {along(first), along(second)});
}

// The other operands and the seed, contracted into the operand's own letters.
Term einsumGradient(const Chain& op, std::vector<std::string> terms, int operand) {
    const Term x = op.x(operand);
    const std::string own = terms[operand];
    terms.erase(terms.begin() + operand);
    Terms factors;
    for (int index = 0; index < op.operandCount(); ++index)
        if (index != operand)
            factors.push_back(op.x(index));
    factors.push_back(op.seed());

    const std::string others = joined(terms, ",");
    std::string kept;
    Shape absent;
    for (size_t axis = 0; axis < own.size(); ++axis) {
        if (others.contains(own[axis]) && !kept.contains(own[axis]) && x.dims()[axis] != 1)
            kept += own[axis];
        else
            absent.push_back(static_cast<int64_t>(axis));
    }
    Term gradient = unsqueeze(call("Einsum", factors, {{"equation", others + "->" + kept}}), absent);
    for (const int64_t axis : absent)
        if (const auto first = static_cast<int64_t>(own.find(own[axis])); first != axis)
            gradient = masked(diagonalOf(x, first, axis), gradient);
    return expand(gradient, x.shape());
}

void einsum(Chain& op) {
    const std::vector<std::string> terms = einsumTerms(op);
    for (int index = 0; index < op.operandCount(); ++index)
        if (op.needs(index))
            op.add(index, einsumGradient(op, terms, index));
}

Terms lowerFusedProduct(OpTerms& op) {
    const auto asRead = [&](int operand, const std::string& name) {
        const int64_t rank = op.x(operand).rank();
        Shape order = axesFrom(0, rank);
        if (rank > 2 && op.flag("transBatch" + name))
            std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
        if (rank > 1 && op.flag("trans" + name))
            std::swap(order[rank - 2], order[rank - 1]);
        return transpose(op.x(operand), order);
    };
    return {call("MatMul", {asRead(0, "A"), asRead(1, "B")}) * op.number("alpha")};
}

} // namespace

std::vector<std::string> einsumTerms(const OpTerms& op) {
    std::string equation = op.string("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::string left = equation.substr(0, arrow);
    auto terms = left | std::views::split(',') | std::ranges::to<std::vector<std::string>>();
    terms.resize(op.operandCount());
    std::string spare;
    std::string implied = "...";
    for (const char letter : std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")) {
        if (!equation.contains(letter))
            spare += letter;
        else if (std::ranges::count(left, letter) == 1)
            implied += letter;
    }
    terms.push_back(arrow == std::string::npos ? implied : equation.substr(arrow + 2));
    for (int index = 0; index < std::ssize(terms); ++index) {
        std::string& term = terms[index];
        if (const size_t dots = term.find("..."); dots != std::string::npos) {
            const size_t count = (index < op.operandCount() ? op.x(index) : op.y()).rank() + 3 - term.size();
            if (count > spare.size())
                fail("Its gradient needs a letter for each axis, and there are too few.");
            term.replace(dots, 3, spare.substr(spare.size() - count));
        }
    }
    return terms;
}

std::vector<Rule> productRules() {
    return {
        {"Gemm", generalProduct},
        {"MatMul", matrixProduct},
        {"Einsum", einsum},
        {.type = "com.microsoft.FusedMatMul", .lower = lowerFusedProduct},
    };
}

} // namespace tensorloom::autodiff
