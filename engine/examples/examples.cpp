#include "engine/examples/examples.h"

#include "engine/edits/building.h"
#include "engine/edits/initialisers.h"
#include "engine/edits/layers.h"
#include "engine/edits/properties.h"
#include "engine/edits/typed_text.h"

namespace tensorloom {
namespace {

// Builds a model by the same edits that a user makes.
class Sketch {
public:
    TensorId input(const std::string& name, std::string_view shape, ElementType type = ElementType::Float32) {
        const TensorId tensor = add("Input", {}).tensor;
        take(renameTensor(m_model, tensor, name));
        take(setShape(m_model, tensor, shape));
        take(setElementType(m_model, tensor, type));
        return tensor;
    }

    // A setting is "width", an attribute, or the number of an operand to make constant.
    using Settings = std::initializer_list<std::pair<std::string, std::string_view>>;

    TensorId op(std::string_view recipe, const std::string& name, const std::vector<TensorId>& operands,
                Settings settings = {}) {
        const OpId op = add(recipe, operands[0]).op;
        take(renameOp(m_model, op, name));
        for (const TensorId weights : std::vector((*m_model)[op].operands))
            if (weights && (*m_model)[weights].data)
                renameAfter(name, weights);
        for (int index = 1; index < operands.size(); ++index)
            take(wireUp(m_model, operands[index], {{op, index}}));
        for (const auto& [key, value] : settings)
            take(key == "width" ? setLayerWidth(m_model, op, readInteger(value))
                 : key == "1"   ? setOperandConstant(m_model, {op, 1}, value)
                                : setAttribute(m_model, op, key, value));
        take(followInputs(m_model));
        const TensorId result = (*m_model)[op].result(0);
        take(renameTensor(m_model, result, name + "_out"));
        return result;
    }

    Snapshot finish(const std::string& output, TensorId tensor) {
        take(renameTensor(m_model, add("Output", tensor).tensor, output));
        return m_model;
    }

private:
    void take(Result<Snapshot> next) { m_model = orFail(std::move(next)); }

    Part add(std::string_view name, TensorId after) {
        const Recipe* recipe = findRecipe(name);
        if (!recipe)
            fail("There is no op named {}.", name);
        const Made made = orFail(addRecipe(m_model, *recipe, {.after = after}));
        take(followInputs(made.model));
        return *made.parts.begin();
    }

    // The name also seeds the weights, so that no two layers start equal.
    void renameAfter(const std::string& op, TensorId weights) {
        const Tensor tensor = (*m_model)[weights];
        take(renameTensor(m_model, weights, op + tensor.name.substr(tensor.name.rfind('.'))));
        if (const std::optional<Initialiser> initialiser = annotationsOf(tensor).initialiser)
            take(edited(m_model, [&](ModelEdit& edit) {
                annotate(edit.change(weights), [](TensorAnnotations& annotations) { annotations.initialiser.reset(); });
                initialise(edit, weights, initialiser->kind, tensor.data->type(), tensor.data->shape(),
                           fanInOf(*m_model, weights));
            }));
    }

    Snapshot m_model = emptyModel();
};

Snapshot perceptron() {
    Sketch sketch;
    TensorId x = sketch.input("pixels", "batch, 784");
    x = sketch.op("Relu", "relu1", {sketch.op("Dense", "hidden1", {x}, {{"width", "128"}})});
    x = sketch.op("Relu", "relu2", {sketch.op("Dense", "hidden2", {x}, {{"width", "64"}})});
    x = sketch.op("Dense", "classifier", {x}, {{"width", "10"}});
    return sketch.finish("probabilities", sketch.op("Softmax", "softmax", {x}));
}

Snapshot residualNetwork() {
    Sketch sketch;
    const auto convolve = [&](const std::string& name, TensorId x) {
        return sketch.op("Conv", name, {x}, {{"width", "16"}, {"pads", "1, 1, 1, 1"}});
    };
    TensorId x = convolve("stem", sketch.input("image", "batch, 3, 32, 32"));
    for (const std::string block : {"block1", "block2", "block3"}) {
        const TensorId inner = sketch.op("Relu", block + ".relu", {convolve(block + ".conv", x)});
        x = sketch.op("Add", block + ".add", {x, inner});
    }
    x = sketch.op("Flatten", "flatten", {sketch.op("GlobalAveragePool", "pool", {x})});
    return sketch.finish("logits", sketch.op("Dense", "classifier", {x}, {{"width", "10"}}));
}

Snapshot transformerBlock() {
    Sketch sketch;
    const TensorId tokens = sketch.input("tokens", "batch, sequence", ElementType::Int64);
    const TensorId embedded = sketch.op("Embedding", "embed", {tokens});
    const TensorId normed = sketch.op("LayerNormalization", "norm1", {embedded});
    const auto heads = [&](const std::string& name, std::string_view order) {
        const TensorId split =
            sketch.op("Reshape", name + ".heads", {sketch.op("Projection", name, {normed})}, {{"1", "0, 0, 4, 16"}});
        return sketch.op("Transpose", name + ".order", {split}, {{"perm", order}});
    };
    const TensorId query = heads("query", "0, 2, 1, 3");
    const TensorId key = heads("key", "0, 2, 3, 1");
    const TensorId value = heads("value", "0, 2, 1, 3");
    TensorId x = sketch.op("Mul", "scale", {sketch.op("MatMul", "scores", {query, key})}, {{"1", "0.25"}});
    x = sketch.op("MatMul", "attend", {sketch.op("Softmax", "softmax", {x}), value});
    x = sketch.op("Transpose", "gather_heads", {x}, {{"perm", "0, 2, 1, 3"}});
    x = sketch.op("Projection", "mix", {sketch.op("Reshape", "join_heads", {x}, {{"1", "0, 0, 64"}})});
    const TensorId attended = sketch.op("Add", "residual1", {embedded, x});
    x = sketch.op("Projection", "widen", {sketch.op("LayerNormalization", "norm2", {attended})}, {{"width", "256"}});
    x = sketch.op("Projection", "narrow", {sketch.op("Gelu", "gelu", {x})});
    return sketch.finish("features", sketch.op("Add", "residual2", {attended, x}));
}

constexpr Example kExamples[] = {
    {"mlp", "Multilayer perceptron", "Three dense layers that classify digits", perceptron},
    {"residual_cnn", "Residual CNN", "Convolutions in three repeated blocks", residualNetwork},
    {"transformer_block", "Transformer block", "Self-attention over a sequence of any length", transformerBlock},
};

} // namespace

std::span<const Example> allExamples() {
    return kExamples;
}

} // namespace tensorloom
