#include "bindings/cpp/graph_state.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

#include <iostream>

namespace tensorloom::api {
namespace {

// 1 is a fine alpha, and {} a fine list of floats.
AttributeValue toEngine(const Attribute& value, AttributeKind kind) {
    return std::visit(
        [&]<class T>(const T& given) -> AttributeValue {
            if constexpr (std::is_same_v<T, double>)
                return static_cast<float>(given);
            else if constexpr (std::is_same_v<T, std::vector<double>>)
                return std::vector<float>(given.begin(), given.end());
            else if constexpr (std::is_same_v<T, int64_t>)
                return kind == AttributeKind::Float ? AttributeValue(static_cast<float>(given)) : given;
            else
                return given;
        },
        value);
}

Tensor scalarLike(const Tensor& tensor, double value) {
    return guarded([&] {
        GraphState& graph = GraphState::of({tensor});
        const ElementType element = graph.elementOf(graph.idOf(tensor));
        const TensorId made = graph.change().constant(tensorloom::Array::scalar(value).as(element)).id;
        graph.elements[made] = element;
        return graph.handle(made);
    });
}

Tensor combined(const char* type, const Tensor& a, const Tensor& b) {
    return GraphState::of({a, b}).add(type, {a, b});
}

} // namespace

std::string Tensor::name() const {
    const TensorId id = m_graph->idOf(*this);
    return m_graph->builder->model()[id].name;
}

const Tensor& Tensor::setName(const std::string& name) const {
    if (name != this->name() && m_graph->change().edit().uniqueTensorName(name) != name)
        throw Error(text("Another tensor is called '{}'.", name));
    m_graph->change().edit().renameTensor({m_id}, name);
    return *this;
}

// One backward pass serves all that are asked for, unless it passed a tensor by.
Tensor Tensor::grad(const Tensor& of) const {
    return guarded([&] {
        GraphState& graph = GraphState::of({*this, of});
        std::map<TensorId, TensorId>& known = graph.gradients[{m_id}];
        if (!known.contains({of.m_id})) {
            const Snapshot model = graph.snapshot();
            const Gradients made = orFail(differentiate(
                model, {.losses = {{m_id}}, .of = {{of.m_id}}, .isOfAll = true, .alsoOf = parametersOf(*model)}));
            graph.reset(made.model);
            known.insert_range(made.of);
        }
        if (!known.contains({of.m_id})) {
            const ElementType element = graph.elementOf({of.m_id});
            known[{of.m_id}] = zerosLike(autodiff::Term{&graph.change(), {of.m_id}, element}).id;
        }
        return graph.handle(known.at({of.m_id}));
    });
}

Tensor Tensor::detach() const {
    const Tensor same = m_graph->add("Identity", {*this});
    annotate(m_graph->change().edit().change(TensorId{same.m_id}),
             [](TensorAnnotations& notes) { notes.stopsGradient = true; });
    return same;
}

Tensor Tensor::dependsOn(const std::vector<Tensor>& others) const {
    registerHostOps();
    std::vector<Tensor> operands{*this};
    operands.append_range(others);
    return m_graph->add(text("{}.After", kHostDomain), operands);
}

Tensor Tensor::map(std::function<Array(const Array&)> function) const {
    registerHostOps();
    return m_graph->add(text("{}.Map", kHostDomain), {*this}, {hostFunctionFor(*m_graph, std::move(function))});
}

const Tensor& Tensor::onValue(std::function<void(const Array&)> hook) const {
    m_graph->hooks.emplace(m_graph->idOf(*this), std::move(hook));
    return *this;
}

const Tensor& Tensor::printValue(const std::string& label) const {
    return onValue([label](const Array& array) {
        std::cout << label << ':';
        for (const double value : array.values)
            std::cout << ' ' << value;
        std::cout << '\n';
    });
}

const Tensor& Tensor::printShape(const std::string& label) const {
    return onValue([label](const Array& array) { std::cout << label << ": " << shapeText(array.shape) << '\n'; });
}

std::vector<Tensor> applyForAll(const std::string& op, const std::vector<Tensor>& operands, int count,
                                const Attributes& attributes) {
    GraphState& graph = GraphState::of(operands);
    const bool isCustom = findOpDef(kHostDomain, op) != nullptr;
    const OpSchema* schema =
        isCustom ? findSchema(kHostDomain, op, 1) : findSchema({}, op, opsetVersion(graph.builder->model().opsets));
    if (!schema || count < 1)
        throw Error(schema ? "An op needs at least one result." : text("There is no op called {}.", op));
    autodiff::Attributes converted;
    for (const auto& [name, value] : attributes)
        converted.push_back(
            {name, toEngine(value, schema->attribute(name) ? schema->attribute(name)->kind : AttributeKind::Other)});
    autodiff::Terms terms;
    for (const Tensor& operand : operands)
        terms.push_back({graph.builder, graph.idOf(operand)});
    std::vector<Tensor> results;
    for (const autodiff::Term& made : graph.change().add(isCustom ? text("{}.{}", kHostDomain, op) : op, terms,
                                                         converted, std::vector(count, ElementType::Float32))) {
        const PortSchema* port = schema->result(results.size());
        if (port && schema->operand(0) && port->typeVariable >= 0 &&
            port->typeVariable == schema->operand(0)->typeVariable)
            graph.elements[made.id] = graph.elements[terms[0].id];
        results.push_back(graph.handle(made.id));
    }
    return results;
}

Tensor apply(const std::string& op, const std::vector<Tensor>& operands, const Attributes& attributes) {
    return applyForAll(op, operands, 1, attributes).front();
}

Tensor operator-(const Tensor& x) {
    return GraphState::of({x}).add("Neg", {x});
}
Tensor operator+(const Tensor& a, const Tensor& b) {
    return combined("Add", a, b);
}
Tensor operator-(const Tensor& a, const Tensor& b) {
    return combined("Sub", a, b);
}
Tensor operator*(const Tensor& a, const Tensor& b) {
    return combined("Mul", a, b);
}
Tensor operator/(const Tensor& a, const Tensor& b) {
    return combined("Div", a, b);
}
Tensor operator+(const Tensor& a, double b) {
    return a + scalarLike(a, b);
}
Tensor operator-(const Tensor& a, double b) {
    return a - scalarLike(a, b);
}
Tensor operator*(const Tensor& a, double b) {
    return a * scalarLike(a, b);
}
Tensor operator/(const Tensor& a, double b) {
    return a / scalarLike(a, b);
}
Tensor operator+(double a, const Tensor& b) {
    return scalarLike(b, a) + b;
}
Tensor operator-(double a, const Tensor& b) {
    return scalarLike(b, a) - b;
}
Tensor operator*(double a, const Tensor& b) {
    return scalarLike(b, a) * b;
}
Tensor operator/(double a, const Tensor& b) {
    return scalarLike(b, a) / b;
}

} // namespace tensorloom::api
