#include "engine/layers/layer_builder.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/layers/initialisers.h"

namespace tensorloom::layers {

LayerBuilder::LayerBuilder(ModelEdit& into, const GraphBuilder::Site& site, ValueType type, Former former)
    : edit(into), input(std::move(type)), element(isFloat(input.element) ? input.element : ElementType::Float32),
      m_graph(into, site), m_stem(site.stem), m_opset(opsetVersion(opsetsAt(into.model(), site.graph))),
      m_former(std::move(former)) {
    enter({});
}

int64_t LayerBuilder::size(int axis, int64_t fallback) const {
    const int axes = rank(0);
    return axis >= -axes && axis < axes ? (*input.dims)[(axis + axes) % axes].number().value_or(fallback) : fallback;
}

void LayerBuilder::enter(std::string_view part) {
    m_module = part.empty() ? m_stem : text("{}/{}", m_stem, part);
    m_graph.site.stem = m_module;
    std::ranges::replace(m_graph.site.stem, '/', '.');
}

TensorId LayerBuilder::op(std::string_view type, std::vector<TensorId> operands, std::vector<Attribute> attributes) {
    const TensorId result = m_graph.addOp(type, std::move(operands), std::move(attributes));
    edit.renameOp(ops.emplace_back(edit.model()[result].producer.op),
                  edit.uniqueOpName(text("/{}/{}", m_module, type)));
    return result;
}

TensorId LayerBuilder::constant(Array value) {
    if (enclosingFunction(edit.model(), m_graph.site.graph)) // which can hold no weights
        return m_graph.addOp("Constant", {}, {{"value", store(std::move(value))}});
    const bool looksLearned = isFloat(value.type()) && value.rank() > 0;
    const TensorId tensor = m_graph.addConstant("constant", std::move(value));
    if (looksLearned)
        annotate(edit.change(tensor), [](TensorAnnotations& notes) { notes.trainable = false; });
    return tensor;
}

TensorId LayerBuilder::sliced(TensorId x, int64_t axis, int64_t begin, int64_t end) {
    return op("Slice", {x, integers({begin}), integers({end}), integers({axis})});
}

TensorId LayerBuilder::meanOfRows(TensorId x) {
    if (hasOpset(18))
        return op("ReduceMean", {x, integers({-1})});
    return op("ReduceMean", {x}, {{"axes", Shape{-1}}});
}

// Axes of size 1 make no difference.
TensorId LayerBuilder::keptAs(TensorId former, const Shape& shape) {
    const Stored data = former ? literalValue(edit.model(), former) : nullptr;
    const auto isLong = [](int64_t size) { return size != 1; };
    if (!data || data->type() != element ||
        !std::ranges::equal(data->shape() | std::views::filter(isLong), shape | std::views::filter(isLong)))
        return {};
    return data->shape() == shape ? former : reshaped(former, shape);
}

LayerWeights LayerBuilder::weights(const Wanted& wanted) {
    LayerWeights former;
    if (const auto found = std::ranges::find(m_former.weights, wanted.role, &LayerWeights::role);
        found != m_former.weights.end()) {
        former = *found;
        m_former.weights.erase(found);
    }
    const bool isMain = wanted.role == "weights" || wanted.role == "filters" || wanted.role == "table";
    std::string name = isMain ? m_graph.site.stem : text("{}.{}", m_graph.site.stem, wanted.role);
    std::erase(name, ',');
    std::ranges::replace(name, ' ', '_');
    const auto fresh = [&](std::string_view ending, Initialiser::Kind kind, const Shape& shape, int64_t fanIn) {
        return addInitialisedWeights(edit, m_graph.site.graph, text("{}.{}", name, ending), kind, element, shape,
                                     fanIn);
    };

    LayerWeights made{std::string(wanted.role)};
    made.tensor =
        keptAs(former.tensor, former.isTransposed ? Shape(wanted.shape.rbegin(), wanted.shape.rend()) : wanted.shape);
    made.isTransposed = made.tensor && former.isTransposed;
    if (!made.tensor)
        made.tensor =
            fresh(wanted.role == "table" ? "table" : "weight", wanted.initialiser, wanted.shape, wanted.fanIn);
    const auto vector = [&](TensorId old, std::string_view ending, Initialiser::Kind kind) {
        const TensorId kept = keptAs(old, *wanted.bias);
        return kept ? kept : fresh(ending, kind, *wanted.bias, 1);
    };
    if (wanted.bias && (former.bias || !former.tensor))
        made.bias = vector(former.bias, "bias", Initialiser::Kind::Zeros);
    if (wanted.bias && former.scale)
        made.scale = vector(former.scale, "scale", Initialiser::Kind::Ones);
    return made;
}

TensorId LayerBuilder::side(std::string_view role) const {
    const auto found = m_former.sides.find(role);
    return found == m_former.sides.end() ? TensorId{} : found->second;
}

int64_t LayerBuilder::widthOf(TensorId side, int64_t fallback) const {
    const std::optional<Dims> dims = isNew() ? std::nullopt : m_former.shapes->type(side).dims;
    return dims && !dims->empty() ? dims->back().number().value_or(fallback) : fallback;
}

TensorId LayerBuilder::sideInput(std::string_view role, std::string_view name, const ValueType& type) {
    const GraphId graph = m_graph.site.graph;
    if (const TensorId former = side(role))
        return former;
    if (graph != edit.model().mainGraph)
        fail("This layer needs an input for its {}, which only the main graph can be given.", role);
    const TensorId tensor = edit.addTensor(graph, edit.uniqueTensorName(name));
    edit.addInput(graph, tensor, type);
    return tensor;
}

void LayerBuilder::sideResult(std::string_view role, std::string name, TensorId result) {
    sideResults.push_back({std::string(role), std::move(name), result});
}

} // namespace tensorloom::layers
