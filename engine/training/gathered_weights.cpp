#include "engine/training/gathered_weights.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

namespace tensorloom {

void GatheredWeights::add(const Model& model, TensorId tensor) {
    const TensorId stored = beforeIdentities(model, tensor);
    if (isParameter(model, stored))
        trained.push_back(stored);
    else if (model[stored].data && annotationsOf(model[stored]).trainable == false)
        frozen.push_back(stored);
}

void GatheredWeights::addReadBy(const Model& model, OpId op) {
    for (const TensorId read : readsOf(model, op))
        add(model, read);
}

} // namespace tensorloom
