#pragma once

#include "engine/autodiff/gradients.h"
#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {

struct Exposed {
    Snapshot model;
    Shapes shapes;
};

// Rewrites the ops on the gradient's path until each has a rule, or cannot be given one. Calls are inlined, ops
// without a rule are written out, and sequences dissolve into their items. Tensors of the main graph keep their ids.
// Throws Error where the path is broken.
Exposed expose(Snapshot model, const GradientRequest& request);

// The rest are its steps. Each returns the terms that stand for the op's results, or nothing where it cannot.

// An If whose condition is known, as its branch; a Loop with a known trip count, as that many copies of its body;
// PopART's Call, as its callee; and the three below.
std::optional<Terms> withoutControlFlow(OpTerms& op);
// What SequenceAt, ConcatFromSequence and OptionalGetElement give, made from the tensors that went in.
std::optional<Terms> itemAt(OpTerms& op);
std::optional<Terms> joinedSequence(OpTerms& op);
std::optional<Terms> contentOfOptional(OpTerms& op);

// Makes the terms give the op's results, which keep their ids, and removes the op.
void replaceResults(Builder& builder, const ResolvedOp& op, const Terms& terms);

// The terms of an Einsum's operands and last that of its result, with one letter for each axis.
std::vector<std::string> einsumTerms(const OpTerms& op);

// A copy of a body beside the op, on these inputs. Returns its outputs.
Terms inlinedBody(OpTerms& op, GraphId body, const Terms& inputs);

} // namespace tensorloom::autodiff
