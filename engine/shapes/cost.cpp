#include "engine/shapes/cost.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"

namespace tensorloom {
namespace {

int64_t bytesInFile(const StoredArray& data) {
    return (data.size() * bitsOf(data.type()) + 7) / 8;
}

void addLiteral(const Model& model, TensorId tensor, Cost& cost) {
    if (const Stored data = constantOf(model, tensor)) {
        cost.weightBytes += bytesInFile(*data);
        cost.parameters += parameterCount(model, tensor);
    }
}

// Exporters store equal weights once, and read them again through an Identity.
TensorId storedSource(const Model& model, TensorId literal) {
    const OpId producer = model[literal].producer.op;
    return producer && model[producer].is("Identity") ? model[producer].operand(0) : literal;
}

Dim resultBytes(const Model& model, const Shapes& shapes, OpId op) {
    Dim bytes = 0;
    for (const TensorId result : model[op].results)
        if (result && !makesLiteral(model, op))
            bytes = bytes + shapes.type(result).bytes();
    return bytes;
}

Dim multiplyAdds(const Shapes& shapes, OpId op) {
    return op.index < shapes.multiplyAdds.size() ? shapes.multiplyAdds[op.index] : Dim{};
}

} // namespace

Cost costOf(const Model& model, const Shapes& shapes, OpId op) {
    Cost cost{.multiplyAdds = multiplyAdds(shapes, op), .resultBytes = resultBytes(model, shapes, op)};
    std::set<TensorId> literals;
    for (const TensorId read : readsOf(model, op))
        if (isLiteral(model, read))
            literals.insert(storedSource(model, read));
    for (const GraphId body : bodiesOf(model[op]))
        for (const GraphId inner : withBodies(model, body))
            literals.insert(model[inner].weights.begin(), model[inner].weights.end());
    for (const TensorId literal : literals)
        addLiteral(model, literal, cost);
    return cost;
}

TotalCost totalCost(const Model& model, const Shapes& shapes) {
    TotalCost total;
    for (const GraphId graph : allGraphs(model)) {
        for (const TensorId weights : model[graph].weights)
            addLiteral(model, weights, total.known);
        for (const OpId op : model[graph].ops)
            if (model[op].is("Constant"))
                addLiteral(model, model[op].result(0), total.known);
    }
    for (const OpId op : model.main().ops) {
        const Dim work = total.known.multiplyAdds + multiplyAdds(shapes, op);
        const Dim bytes = total.known.resultBytes + resultBytes(model, shapes, op);
        total.known.multiplyAdds = work.isKnown() ? work : total.known.multiplyAdds;
        total.known.resultBytes = bytes.isKnown() ? bytes : total.known.resultBytes;
        if (!work.isKnown() || !bytes.isKnown())
            total.uncounted.push_back(op);
    }
    return total;
}

} // namespace tensorloom
