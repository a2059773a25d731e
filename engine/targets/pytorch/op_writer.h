#pragma once

#include "engine/graph/by_op_type.h"
#include "engine/graph/pattern.h"
#include "engine/targets/pytorch/program.h"

namespace tensorloom::pytorch {

// What a rule writes one op with. A rule throws Error, saying why, for an op that PyTorch cannot express.
class OpWriter {
public:
    OpWriter(Program& whole, std::map<TensorId, TensorId>& aliases, OpId current)
        : program(whole), model(whole.model), op(whole.model[current]), id(current), m_aliases(aliases) {}

    TensorId behind(TensorId tensor) const { return m_aliases.contains(tensor) ? m_aliases.at(tensor) : tensor; }
    const Dims& dimsOf(TensorId tensor) const;
    int64_t rank(int operand = 0) const { return std::ssize(dimsOf(op.operand(operand))); }
    ElementType elementOf(TensorId tensor) const { return program.shapes.type(tensor).element; }
    // Null for what is computed in each run.
    Stored constant(TensorId tensor) const;
    // The elements of a small tensor of whole numbers, where they are known as formulas.
    std::optional<Dims> formulasIn(TensorId tensor) const;
    // Of an operand that has to be constant; empty where it is left out.
    Shape integers(int operand) const;
    // A constant that is one number, and is not learned.
    std::optional<double> numberIn(TensorId tensor) const;
    Shape ints(std::string_view attribute, const Shape& fallback = {}) const;
    float real(std::string_view attribute, float fallback) const;
    std::string word(std::string_view attribute, const std::string& fallback) const;
    // A match that ends in `result`, or else in this op's.
    std::optional<Found> match(const Pattern& pattern, TensorId result = {}, const Found::Test& accepts = {}) const;

    // These give code.
    std::string tensor(TensorId value, Binding least = Binding::Any);
    std::string operand(int index, Binding least = Binding::Any) { return tensor(op.operand(index), least); }
    std::string subject() { return operand(0, Binding::Atom); }
    // A Python number, where the tensor is one that is known without running.
    std::optional<std::string> scalar(TensorId value, Binding least = Binding::Any);
    std::string scalarOrTensor(TensorId value, Binding least = Binding::Any);
    std::string size(const Dim& formula);
    std::string sizes(const Dims& formulas);
    std::string device();
    // `weights` names it, with the op that reads them.
    std::string layer(Member member, TensorId weights, OpId reader = {});

    // These state the results.
    void give(std::string code, Binding binding = Binding::Atom) { giveTo({op.result(0)}, std::move(code), binding); }
    void giveTo(std::vector<TensorId> results, std::string code, Binding binding = Binding::Atom,
                std::string targets = {});
    void giveSameAs(TensorId other);
    // A value that the model has no tensor for: what PyTorch gives in place of `result`.
    TensorId rawOf(TensorId result) const { return {model.tensors.capacity() + result.index}; }

    Program& program;
    const Model& model;
    const Op& op;
    const OpId id;
    std::string hint; // for the name of the result

private:
    std::string constantCode(TensorId value, const Stored& stored);

    std::map<TensorId, TensorId>& m_aliases;
    std::set<std::string> m_symbols;
};

using Rule = void (*)(OpWriter&);
using Rules = std::vector<ByOpType<Rule>::Row>;

Rules arithmeticRules();
Rules shapeRules();
Rules layerRules();
// Writes an op that ends a run of ops for which PyTorch has one word. Returns whether it does.
bool writeIdiom(OpWriter& writer);

// nn.Linear for a matrix, which may be behind a Transpose, and a bias, which may be nothing. Empty where they are not
// constant.
std::string linearFor(OpWriter& writer, OpId product, TensorId bias);
// nn.LayerNorm or nn.RMSNorm over the axes that `scale` has. Likewise.
std::string normFor(OpWriter& writer, const std::string& type, TensorId scale, TensorId bias, double epsilon);
// `x` with its axes in that order.
std::string permuted(OpWriter& writer, TensorId x, const Shape& order);

std::string numberText(double value, ElementType type = ElementType::Float32);
std::string dtypeOf(ElementType type);
// "3" where all are equal, and else "(3, 1)".
std::string tupleText(const Shape& values);
std::string listText(const Shape& values);

} // namespace tensorloom::pytorch
