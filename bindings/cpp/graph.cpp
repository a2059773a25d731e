#include "bindings/cpp/graph_state.h"
#include "engine/commands/edit.h"
#include "engine/export/save.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/layers/initialisers.h"
#include "engine/onnx/model_file.h"
#include "engine/rewrite/simplify.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/training/setup_edits.h"
#include "engine/training/trainer.h"

namespace tensorloom::api {
namespace {

constexpr auto kElementsByType = [] {
    using enum ElementType;
    return std::array{Float32,    Float64,      Int64,          Bool,       Float16,        BFloat16,   Int8,
                      Int16,      Int32,        UInt8,          UInt16,     UInt32,         UInt64,     Complex64,
                      Complex128, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float8E8M0, Float4E2M1,
                      Int4,       UInt4,        Int2,           UInt2,      String};
}();

ElementType elementOf(Type type) {
    return kElementsByType.at(std::to_underlying(type));
}

tensorloom::Array arrayOver(const Elements& elements) {
    if (!elements.data && elementCount(elements.shape) > 0)
        fail("Elements of the shape {} have no data.", shapeText(elements.shape));
    return {elementOf(elements.type), elements.shape, elements.owner, elements.data};
}

Elements elementsOver(const tensorloom::Array& array) {
    return {static_cast<Type>(std::ranges::find(kElementsByType, array.type()) - kElementsByType.begin()),
            array.shape(), array.bytes(), std::make_shared<const tensorloom::Array>(array)};
}

TensorId addNamed(GraphState& graph, const std::string& name, ElementType element) {
    ModelEdit& edit = graph.change().edit();
    if (edit.uniqueTensorName(name) != name)
        throw Error(text("The name '{}' is empty or taken.", name));
    const TensorId tensor = edit.addTensor(edit.model().mainGraph, name);
    graph.elements[tensor] = element;
    return tensor;
}

template <class Enum, size_t Count>
Enum named(const std::string& name, const std::string_view (&names)[Count]) {
    const auto* found = std::ranges::find(names, lowerCase(name));
    if (found == std::end(names))
        fail("\"{}\" is none of {}.", name, listed(std::vector<std::string>(names, names + Count)));
    return static_cast<Enum>(found - names);
}

std::vector<Epoch> trainOn(GraphState& graph, const DataSet& data, const TrainingOptions& options) {
    const TrainingSetup setup{.loss = named<TrainingSetup::Loss>(options.loss, TrainingSetup::kLossNames),
                              .optimiser =
                                  named<TrainingSetup::Optimiser>(options.optimiser, TrainingSetup::kOptimiserNames),
                              .rate = options.rate,
                              .batch = options.batch,
                              .epochs = options.epochs,
                              .validation = options.validation,
                              .seed = options.seed};
    const auto trainer =
        orFail(Trainer::make(orFail(applyEdit(graph.snapshot(), {"set_training", setup})), data, cpuBackend()));
    while (!trainer->isDone())
        orFail(trainer->step());
    graph.reset(trainer->learned().appliedTo(graph.snapshot()));
    if (trainer->divergence())
        fail("{}", trainer->divergence()->message);
    std::vector<Epoch> epochs;
    for (const EpochReport& epoch : trainer->epochs())
        epochs.push_back(
            {epoch.heldOut.value_or(epoch.training).loss, epoch.heldOut.value_or(epoch.training).accuracy});
    return epochs;
}

// Waiting has no meaning in a file, and the program's own code cannot go into one.
Snapshot withoutHostOps(const Snapshot& model) {
    ModelEdit edit(model);
    for (const OpId op : model->main().ops) {
        if ((*model)[op].domain == kHostDomain && (*model)[op].type == "After") {
            edit.setOpType(op, "Identity");
            edit.setOperands(op, {(*model)[op].operand(0)});
        }
    }
    std::erase_if(edit.changeModel().opsets, [](const Opset& opset) { return opset.domain == kHostDomain; });
    const Snapshot plain = removeUnused(edit.finish());
    for (const OpId op : plain->main().ops)
        if ((*plain)[op].domain == kHostDomain)
            throw tensorloom::Error(problemAt(*plain, op, "It calls into this program, so it cannot be exported."));
    return plain;
}

} // namespace

Graph::Graph() : m_state(std::make_shared<GraphState>(emptyModel())) {}

Graph Graph::open(const std::filesystem::path& path) {
    return guarded([&] {
        const Snapshot model = orFail(openModel(path)).model;
        Graph graph;
        graph.m_state->reset(
            orFail(applyEdit(model, {"change_opset", std::max(opsetVersion(model->opsets), kNewDocumentOpset)})));
        return graph;
    });
}

Tensor Graph::input(const std::string& name, const std::vector<Size>& shape, Type type) {
    Dims dims;
    for (const Size& size : shape)
        dims.push_back(size.index() == 0 ? Dim(std::get<0>(size)) : Dim::symbol(asIdentifier(std::get<1>(size))));
    const TensorId tensor = addNamed(*m_state, name, elementOf(type));
    ModelEdit& edit = m_state->change().edit();
    edit.addInput(edit.model().mainGraph, tensor, {elementOf(type), dims});
    return m_state->handle(tensor);
}

Tensor Graph::weights(const std::string& name, const Elements& value, bool isTrained) {
    const Stored data = guarded([&] { return store(value.owner ? arrayOver(value) : arrayOver(value).copy()); });
    const TensorId tensor = addNamed(*m_state, name, data->type());
    ModelEdit& edit = m_state->change().edit();
    edit.setData(tensor, data);
    annotate(edit.change(tensor), [&](TensorAnnotations& notes) { notes.trainable = isTrained; });
    return m_state->handle(tensor);
}

Tensor Graph::parameter(const std::string& name, const Array& value, Type type) {
    return weights(name, guarded([&] { return elementsOver(toEngine(value, elementOf(type))); }));
}

Tensor Graph::parameter(const std::string& name, const Shape& shape, Initialiser initialiser) {
    return guarded([&] {
        using Kind = tensorloom::Initialiser::Kind;
        constexpr Kind kKinds[] = {Kind::Zeros, Kind::Ones, Kind::Glorot, Kind::He};
        const int64_t fanIn = shape.size() > 2 ? elementCount(std::span(shape).subspan(1))
                              : shape.empty()  ? 1
                                               : shape[0];
        const TensorId tensor = addNamed(*m_state, name, ElementType::Float32);
        ModelEdit& edit = m_state->change().edit();
        initialise(edit, tensor, kKinds[std::to_underlying(initialiser)], ElementType::Float32, shape, fanIn);
        annotate(edit.change(tensor), [](TensorAnnotations& notes) { notes.trainable = true; });
        return m_state->handle(tensor);
    });
}

Tensor Graph::constant(const Array& value, Type type) {
    const Tensor made = parameter(m_state->change().edit().uniqueTensorName("constant") + ".value", value, type);
    annotate(m_state->change().edit().change(m_state->idOf(made)),
             [](TensorAnnotations& notes) { notes.trainable = false; });
    return made;
}

Tensor Graph::find(const std::string& name) const {
    const Model& model = *m_state->snapshot();
    const TensorId tensor = findTensor(model, model.mainGraph, name);
    if (!tensor)
        throw Error(text("There is no tensor called '{}'.", name));
    return m_state->handle(tensor);
}

void Graph::addOutput(const Tensor& tensor) {
    const TensorId id = m_state->idOf(tensor);
    m_state->change().edit().addOutput(m_state->builder->model().mainGraph, id);
}

void Graph::assign(const Tensor& weights, const Array& value) {
    guarded([&] {
        const Stored data = m_state->builder->model()[m_state->idOf(weights)].data;
        if (!data || data->shape() != value.shape)
            fail("'{}' is no parameter or constant of the shape {}.", weights.name(), shapeText(value.shape));
        m_state->change().edit().setData(m_state->idOf(weights), store(toEngine(value, data->type())));
    });
}

// A hooked tensor is wanted too, where the run computes it anyway.
std::vector<Elements> Graph::run(const std::vector<Tensor>& wanted, const std::vector<GivenElements>& given) const {
    return guarded([&] {
        GraphState& graph = *m_state;
        RunRequest request;
        for (const Tensor& tensor : wanted)
            request.wanted.push_back(graph.idOf(tensor));
        for (const auto& [tensor, value] : given)
            request.given[graph.idOf(tensor)] = arrayOver(value);
        if (wanted.empty())
            return std::vector<Elements>();
        const Snapshot model = graph.snapshot();
        std::vector<TensorId> hooked;
        const auto cut = request.given | std::views::keys | std::ranges::to<std::vector>();
        for (const OpId op :
             graph.hooks.empty() ? std::vector<OpId>() : opsBetween(*model, model->mainGraph, cut, request.wanted))
            for (const auto* ports : {&(*model)[op].operands, &(*model)[op].results})
                std::ranges::copy_if(*ports, std::back_inserter(hooked), [&](TensorId tensor) {
                    return graph.hooks.contains(tensor) && !std::ranges::contains(hooked, tensor);
                });
        std::ranges::copy_if(hooked, std::back_inserter(request.wanted),
                             [&](TensorId tensor) { return !std::ranges::contains(request.wanted, tensor); });

        if (!graph.session)
            graph.session = std::make_unique<Session>(model, cpuBackend());
        const RunResult result = orFail(graph.session->run(request));
        const auto arrayOf = [&](TensorId tensor) {
            const Value value = orFail(result.value(tensor));
            if (value.kind() != Value::Kind::Tensor)
                fail("'{}' is a sequence or a map, and not an array.", (*model)[tensor].name);
            return value.array();
        };
        for (const TensorId tensor : hooked)
            for (auto [hook, end] = graph.hooks.equal_range(tensor); hook != end; ++hook)
                hook->second(fromEngine(arrayOf(tensor)));
        return request.wanted | std::views::take(wanted.size()) | std::views::transform(arrayOf) |
               std::views::transform(elementsOver) | std::ranges::to<std::vector>();
    });
}

std::vector<Array> Graph::evaluate(const std::vector<Tensor>& wanted, const std::vector<Given>& given) const {
    return guarded([&] {
        std::vector<GivenElements> converted;
        for (const auto& [tensor, value] : given)
            converted.push_back({tensor, elementsOver(toEngine(value, m_state->elementOf(m_state->idOf(tensor))))});
        std::vector<Array> results;
        for (const Elements& result : run(wanted, converted))
            results.push_back(fromEngine(arrayOver(result)));
        return results;
    });
}

std::vector<Epoch> Graph::train(const std::string& data, const TrainingOptions& options) {
    return guarded(
        [&] { return trainOn(*m_state, orFail(loadData({data}, {.model = m_state->snapshot().get()})), options); });
}

std::vector<Epoch> Graph::train(const Array& inputs, const Array& targets, const TrainingOptions& options) {
    return guarded([&] {
        return trainOn(*m_state, {toEngine(inputs, ElementType::Float64), toEngine(targets, ElementType::Float64)},
                       options);
    });
}

void Graph::exportTo(const std::filesystem::path& path) const {
    guarded([&] { orFail(exportModel(withoutHostOps(m_state->snapshot()), path)); });
}

} // namespace tensorloom::api
