#include "engine/debug/scope.h"

#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/outline/region.h"
#include "engine/tensor/strided.h"

namespace tensorloom::debug {

std::string nameOf(const Model& model, Probe probe) {
    return (probe.isGradient ? "∂L/∂" : "") + model[probe.tensor].name;
}

Result<Scope> scopeOf(const Model& model, std::span<const OpId> ops, const Samples& samples) {
    return attempt([&] {
        if (std::ranges::any_of(ops, [&](OpId op) { return model[op].graph != model.mainGraph; }))
            fail("Only ops of the main graph can run by themselves. Extract the others as a reproducer.");
        const Region region = cutOut(model, model.mainGraph, {ops.begin(), ops.end()});
        Scope scope;
        for (const TensorId read : region.inputs) {
            if (!model[read].producer.op)
                continue;
            const auto sample = samples.find(read);
            if (sample == samples.end() || sample->second->isDropped)
                throw Error(problemAt(model, read, "The run has no value for it to start from."));
            scope.given[{read}] = sample->second->value;
        }
        for (const TensorId result : region.outputs)
            scope.wanted.insert({result});
        return scope;
    });
}

Result<Value> readGivenValue(std::string_view typed, const ValueType& type) {
    return attempt([&] {
        const std::optional<Shape> shape = type.shape();
        if (!type.isTensor() || !type.isKnown() || !shape)
            fail("A value can be typed only for a tensor of known type and shape, and this is {}.", type.text());
        const Array value = readArray(typed, type.element);
        const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
        if (value.rank() > std::ssize(*shape) ||
            !std::ranges::equal(value.shape(), std::span(*shape).last(value.rank()), fits))
            fail("A value of {} cannot be broadcast to {}.", shapeText(value.shape()), shapeText(*shape));
        return Value(broadcastTo(value, *shape));
    });
}

} // namespace tensorloom::debug
