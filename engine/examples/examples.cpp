#include "engine/examples/examples.h"

#include "engine/examples/lessons.h"
#include "engine/examples/sketch.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {
namespace {

Snapshot perceptron() {
    Sketch sketch;
    TensorId x = sketch.input("pixels", "batch, 64");
    x = sketch.op("Relu", "relu1", {sketch.op("Dense", "hidden1", {x}, {{"width", "128"}})});
    x = sketch.op("Relu", "relu2", {sketch.op("Dense", "hidden2", {x}, {{"width", "64"}})});
    x = sketch.op("Dense", "classifier", {x}, {{"width", "10"}});
    return orFail(setTrainingSetup(sketch.finish("scores", x), {.data = {"digits"}}));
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
    {"mlp", "Multilayer perceptron", "Three dense layers, ready to train on digits", perceptron},
    {"residual_cnn", "Residual CNN", "Convolutions in three repeated blocks", residualNetwork},
    {"transformer_block", "Transformer block", "Self-attention over a sequence of any length", transformerBlock},
};

constexpr Example kLessons[] = {
    {"lesson_shapes", "Shapes and broadcasting", "Read shapes, and mend a pair that does not fit", shapesLesson},
    {"lesson_backpropagation", "Backpropagation by hand", "Step through a gradient, and guess each number",
     backpropagationLesson},
    {"lesson_xor", "XOR", "Why a network needs a bend between its layers", xorLesson},
    {"lesson_cnn", "A first CNN", "Build and train a network that reads digits", cnnLesson},
    {"lesson_overfitting", "Overfitting", "Watch a network learn by heart, and stop it in time", overfittingLesson},
    {"lesson_normalisation", "Normalisation", "Why large numbers stop a network from learning", normalisationLesson},
    {"lesson_residual", "Residual connections", "Bring the gradient through a deep network", residualLesson},
    {"lesson_attention", "Attention", "Queries, keys and values, in numbers that fit on a wire", attentionLesson},
    {"lesson_heads", "A small language model", "Train a transformer, and see where its heads look", headsLesson},
    {"lesson_quantisation", "Quantisation", "A quarter of the size, and what it costs",
     [] { return quantisationLesson(perceptron()); }},
    {"lesson_order", "Order and memory", "The same ops in a quarter of the memory", orderLesson},
    {"lesson_recomputation", "Recomputation", "Trade work for memory in the backward pass", recomputationLesson},
    {"lesson_outlining", "Outlining", "Store a repeated block once, and edit it once",
     [] { return outliningLesson(residualNetwork()); }},
    {"lesson_ipu", "Fitting an IPU", "Find the tile that is over, and make room on it",
     [] { return ipuLesson(residualNetwork()); }},
};

} // namespace

std::span<const Example> allExamples() {
    return kExamples;
}

std::span<const Example> allLessons() {
    return kLessons;
}

const Example* findExample(std::string_view name) {
    for (const std::span<const Example> list : {allExamples(), allLessons()})
        if (const auto found = std::ranges::find(list, name, &Example::name); found != list.end())
            return &*found;
    return nullptr;
}

} // namespace tensorloom
