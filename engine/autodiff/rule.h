#pragma once

#include "engine/autodiff/term.h"
#include "engine/graph/op_copier.h"
#include "engine/ops/op_view.h"

namespace tensorloom::autodiff {

class Backward;

// An op whose operands and results are terms.
class OpTerms : public OpView {
public:
    // `copies` leads from the op's tensors to those that stand for them in the graph being built.
    OpTerms(const ResolvedOp& op, Builder& builder, const TensorMap& copies)
        : OpView(op), m_builder(builder), m_copies(copies) {}

    Builder& builder() const { return m_builder; }
    Term term(TensorId tensor) const;
    Term x(int operand = 0) const { return term(resolved().op->operand(operand)); }
    Terms operands() const;
    Term y(int result = 0) const { return term(resolved().op->result(result)); }

    // The elements of an operand that inference knows; nothing for one that is left out.
    std::optional<Shape> knownIntegers(int operand) const;
    std::optional<std::vector<double>> knownNumbers(int operand) const;
    // The attribute `axis`, counted from the front of the first operand.
    int64_t axis() const { return normalAxis(integer("axis"), x().rank()); }
    // Those of the named attributes that the op has; without names, all of them.
    Attributes attributes(std::initializer_list<std::string_view> names = {}) const;

protected:
    const TensorMap& copies() const { return m_copies; }

private:
    Builder& m_builder;
    const TensorMap& m_copies;
};

// The chain rule at one op: it turns the gradients of the results, called seeds, into those of the operands.
class Chain : public OpTerms {
public:
    Chain(const ResolvedOp& op, Backward& backward);

    Backward& backward() const { return m_backward; }
    bool hasSeed(int result) const;
    // Zeros for a result that does not lead to the loss.
    Term seed(int result = 0) const;
    bool needs(int operand) const;

    // `gradient` has the operand's shape.
    void add(int operand, const Term& gradient);
    // `gradient` has the first result's shape, and is summed over the axes that the operand was broadcast along.
    void addBroadcast(int operand, const Term& gradient) { add(operand, summedTo(gradient, y().dims(), x(operand))); }
    // An optional result, which the forward op is made to give if it did not.
    Term keptResult(int result, ElementType element) const;

    const std::vector<TensorId>& contributions() const { return m_contributions; }

    // Sums a tensor of the sizes `from` over the axes along which `target` broadcasts to them.
    static Term summedTo(const Term& gradient, const Dims& from, const Term& target);

private:
    Backward& m_backward;
    std::vector<TensorId> m_contributions; // by operand
};

inline constexpr uint32_t kAllOperands = UINT32_MAX;
inline constexpr uint32_t kFirstOperand = 1;

// How gradients pass through one type of op: by a rule, or by writing the op out in others that have one.
// An op with neither is written out by its body, if it has one.
struct Rule {
    std::string_view type; // with its domain and a dot, where it has one
    std::function<void(Chain&)> gradient;
    uint32_t operands = kAllOperands;   // a bit for each that is differentiable; the last stands for all later ones
    Terms (*lower)(OpTerms&) = nullptr; // gives the op's results

    bool passes(int operand) const { return (operands >> std::min(operand, 31) & 1) != 0; }
};

// One function for each file of rules.
std::vector<Rule> elementwiseRules();
std::vector<Rule> activationRules();
std::vector<Rule> reductionRules();
std::vector<Rule> shapeRules();
std::vector<Rule> indexingRules();
std::vector<Rule> productRules();
std::vector<Rule> windowRules();
std::vector<Rule> normalisationRules();
std::vector<Rule> samplingRules();
std::vector<Rule> signalRules();
std::vector<Rule> recurrentRules();
std::vector<Rule> controlFlowRules();

std::span<const Rule> builtInRules();
// Null where there is none.
const Rule* findRule(const Op& op);
// For a program's own op. What `rule` points to must last for good.
void registerRule(Rule rule);

// `updates`, added into zeros of `shape` at `indices` along one axis.
Term scatteredInto(const Term& shape, const Term& indices, const Term& updates, int64_t axis);

} // namespace tensorloom::autodiff
