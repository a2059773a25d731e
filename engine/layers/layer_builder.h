#pragma once

#include "engine/graph/annotations.h"
#include "engine/graph/graph_builder.h"
#include "engine/layers/layer.h"
#include "engine/shapes/inference.h"

namespace tensorloom::layers {

// What the records of the catalogue build with. Ops are named as PyTorch's exporter would, "/stem/Relu", so that they
// make a module. It throws Error for settings that make no sense.
class LayerBuilder {
public:
    // Of the layer that the new one replaces.
    struct Former {
        std::vector<LayerWeights> weights;
        LayerSides sides;
        const Shapes* shapes = nullptr;
    };
    struct Wanted {
        std::string_view role;
        Shape shape;
        Initialiser::Kind initialiser = Initialiser::Kind::Glorot;
        int64_t fanIn = 1;
        std::optional<Shape> bias; // it is left out where the former layer did without
    };

    LayerBuilder(ModelEdit& edit, const GraphBuilder::Site& site, ValueType input, Former former);

    // Of the input, with fallbacks for what is not known. Negative axes count from the end.
    int rank(int fallback) const { return input.dims ? static_cast<int>(input.dims->size()) : fallback; }
    int64_t size(int axis, int64_t fallback) const;
    bool hasOpset(int64_t version) const { return m_opset >= version; }
    const std::string& stem() const { return m_stem; }
    // Names what is built until the next call as a part of the layer.
    void enter(std::string_view part);

    TensorId op(std::string_view type, std::vector<TensorId> operands, std::vector<Attribute> attributes = {});
    TensorId number(double value) { return constant(Array::scalar(value).as(element)); }
    TensorId integers(const Shape& values) { return constant(Array::list(values)); }
    TensorId integer(int64_t value) { return constant(Array::scalar(value)); }
    TensorId constant(Array value);
    TensorId reshaped(TensorId x, const Shape& shape) { return op("Reshape", {x, integers(shape)}); }
    TensorId transposed(TensorId x, const Shape& order) { return op("Transpose", {x}, {{"perm", order}}); }
    TensorId sliced(TensorId x, int64_t axis, int64_t begin, int64_t end);
    TensorId lengthOf(TensorId x, int64_t axis) { return op("Gather", {op("Shape", {x}), integer(axis)}); }
    TensorId countTo(TensorId end) { return op("Range", {integer(0), end, integer(1)}); }
    TensorId asFloats(TensorId x) { return op("Cast", {x}, {{"to", int64_t{std::to_underlying(element)}}}); }
    TensorId meanOfRows(TensorId x);

    // The former layer's where they fit, and else fresh ones.
    LayerWeights weights(const Wanted& wanted);
    bool had(std::string_view role) const { return std::ranges::contains(m_former.weights, role, &LayerWeights::role); }
    bool isNew() const { return m_former.shapes == nullptr; }

    // The former layer's, or nothing.
    TensorId side(std::string_view role) const;
    int64_t widthOf(TensorId side, int64_t fallback) const;
    // The former layer's, or else a new input of the model.
    TensorId sideInput(std::string_view role, std::string_view name, const ValueType& type);
    void sideResult(std::string_view role, std::string name, TensorId result);

    struct SideResult {
        std::string role;
        std::string name;
        TensorId tensor;
    };

    ModelEdit& edit;
    const ValueType input;
    const ElementType element; // of the weights
    std::vector<OpId> ops;
    std::vector<SideResult> sideResults;

private:
    TensorId keptAs(TensorId former, const Shape& shape);

    GraphBuilder m_graph;
    std::string m_stem;
    int64_t m_opset;
    Former m_former;
    std::string m_module;
};

} // namespace tensorloom::layers
