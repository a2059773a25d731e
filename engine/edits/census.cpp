#include "engine/edits/census.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

namespace tensorloom {

Census censusOf(const Model& model) {
    Census census{.functions = std::ssize(model.functions)};
    const auto count = [&](TensorId tensor) {
        if (const Stored data = constantOf(model, tensor)) {
            ++census.storedTensors;
            census.storedBytes += packedBytes(data->type(), data->size());
        }
    };
    for (const GraphId graph : allGraphs(model)) {
        std::ranges::for_each(model[graph].weights, count);
        for (const OpId op : model[graph].ops) {
            ++census.ops;
            ++census.opsByType[model[op].type];
            if (isConstantOp(model[op]))
                count(model[op].result(0));
        }
    }
    return census;
}

} // namespace tensorloom
