#include "engine/layers/initialisers.h"

#include "engine/base/limits.h"

#include <cmath>
#include <numbers>
#include <random>

namespace tensorloom {
namespace {

// The standard's distributions differ between libraries; only its engines are portable.
double uniform(std::mt19937_64& random) {
    return static_cast<double>(random() >> 11) * 0x1p-53;
}

double normal(std::mt19937_64& random) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform(random)));
    return radius * std::cos(2 * std::numbers::pi * uniform(random));
}

double draw(const Initialiser& initialiser, std::mt19937_64& random, double fanIn, double fanOut) {
    using enum Initialiser::Kind;
    switch (initialiser.kind) {
    case Constant: return initialiser.value;
    case Zeros: return 0;
    case Ones: return 1;
    case Uniform: return (2 * uniform(random) - 1) / std::sqrt(fanIn);
    case Normal: return normal(random);
    case Glorot: return (2 * uniform(random) - 1) * std::sqrt(6 / (fanIn + fanOut));
    case He: return normal(random) * std::sqrt(2 / fanIn);
    }
    return 0;
}

uint32_t seedFor(std::string_view name) {
    uint32_t hash = 2166136261U; // FNV-1a
    for (const char letter : name)
        hash = (hash ^ static_cast<uint8_t>(letter)) * 16777619U;
    return hash;
}

} // namespace

Stored initialWeights(const Initialiser& initialiser, ElementType type, const Shape& shape, int64_t fanIn) {
    const int64_t count = elementCount(shape);
    if (count > limits::kProtobufBytes / std::max(1, bytesOf(type)))
        fail("Weights of {} would pass the limit of 2 GiB.", shapeText(shape));
    fanIn = std::max<int64_t>(fanIn, 1);
    const auto generate = [=] {
        std::mt19937_64 random(initialiser.seed);
        Array array(ElementType::Float32, shape);
        for (float& element : array.writable<float>())
            element = draw(initialiser, random, fanIn, static_cast<double>(count) / fanIn);
        return array.as(type);
    };
    return std::make_shared<const StoredArray>(type, shape, generate, nullptr, "");
}

TensorId addInitialisedWeights(ModelEdit& edit, GraphId graph, std::string_view name, Initialiser::Kind kind,
                               ElementType type, const Shape& shape, int64_t fanIn) {
    const TensorId weights = edit.addTensor(graph, edit.uniqueTensorName(name));
    initialise(edit, weights, kind, type, shape, fanIn);
    return weights;
}

void initialise(ModelEdit& edit, TensorId weights, Initialiser::Kind kind, ElementType type, const Shape& shape,
                int64_t fanIn) {
    const Tensor& tensor = edit.model()[weights];
    Initialiser initialiser = annotationsOf(tensor).initialiser.value_or(Initialiser{.seed = seedFor(tensor.name)});
    initialiser.kind = kind;
    edit.setData(weights, initialWeights(initialiser, type, shape, fanIn));
    annotate(edit.change(weights), [&](TensorAnnotations& annotations) { annotations.initialiser = initialiser; });
}

} // namespace tensorloom
