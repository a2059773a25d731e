#pragma once

#include "engine/autodiff/rule.h"
#include "engine/graph/by_op_type.h"

namespace tensorloom::popart {

// The op's results in terms of ops that PopART has, or that are nearer to those. Nothing where there is no such
// rewrite or no need for one. Operands and results must be tensors of fixed sizes.
std::optional<autodiff::Terms> rewritten(autodiff::OpTerms& op, bool isForTraining);

// The parts of rewritten() that have files of their own.
using Rewrite = ByOpType<std::optional<autodiff::Terms> (*)(autodiff::OpTerms&)>::Row;
std::vector<Rewrite> indexingRewrites();
std::vector<Rewrite> quantisationRewrites();
std::vector<Rewrite> recurrentRewrites();
std::vector<Rewrite> windowRewrites();

// PopART reads indices as unsigned, so those that count from the end are made to count from the front.
Snapshot withIndicesFromFront(const Snapshot& model, const Shapes& shapes);

inline Shape fixedShape(const autodiff::Term& term) {
    return term.facts().type.shape().value_or(Shape{});
}

inline autodiff::Term reshaped(const autodiff::Term& term, const Shape& shape) {
    return reshape(term, term.integers(shape));
}

} // namespace tensorloom::popart
