#pragma once

#include "engine/graph/model_edit.h"
#include "engine/graph/pattern.h"
#include "engine/shapes/inference.h"

namespace tensorloom {

// The steps of simplify(). Each rewrites one graph of a model without errors, keeps the value of every tensor that
// remains, and leaves what becomes unused to removeUnused().
struct Pass {
    ModelEdit& edit;
    const Shapes& shapes; // of the model as it was, so tensors made since are unknown
    GraphId graph;
    std::stop_token stop;
    const std::set<std::string>* named = nullptr; // by parts of the file that no wire leads to

    const Model& model() const { return edit.model(); }
    // Null for weights that are also an input, since a run may be given others.
    Stored constant(TensorId tensor) const;
    // Whether a mark or a name gives the tensor a meaning beyond its value, so that no equal one can stand for it.
    bool isIrreplaceable(TensorId tensor) const;
    TensorId addConstant(const std::string& name, Array array) const;
    // A number in a pattern stands for a small constant that is filled with it, and is no parameter.
    std::optional<Found> match(const Pattern& pattern, OpId op, const Found::Test& accepts = {}) const;
};

// Ops on constants become constants, unless the file would grow much.
void foldConstants(const Pass& pass);

// A Reshape's computed shape becomes a constant, where 0 and -1 can stand for the sizes that vary.
void fixReshapeTargets(const Pass& pass);

void removeIdentities(const Pass& pass);
void mergeDuplicates(const Pass& pass);
void foldBatchNormalization(const Pass& pass);

} // namespace tensorloom
