#include "engine/graph/queries.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/weight_uses.h"

#include <ranges>
#include <unordered_set>

namespace tensorloom {

std::string describe(const Model& model, OpId op) {
    const Op& record = model[op];
    if (!record.name.empty())
        return text("{} '{}'", record.type, record.name);
    const std::string result = displayName(model, op);
    return result.empty() ? record.type : text("{} that makes '{}'", record.type, result);
}

std::string displayName(const Model& model, OpId op) {
    if (!model[op].name.empty())
        return model[op].name;
    for (const TensorId result : model[op].results)
        if (result)
            return model[result].name;
    return {};
}

Diagnostic problemAt(const Model& model, OpId op, std::string message, Severity severity) {
    return {.message = std::move(message), .subject = describe(model, op), .op = op, .severity = severity};
}

Diagnostic problemAt(const Model& model, TensorId tensor, std::string message, Severity severity) {
    const Tensor& record = model[tensor];
    const std::string_view role = record.data               ? "Weights"
                                  : record.isInput          ? "Input"
                                  : isOutput(model, tensor) ? "Output"
                                                            : "Tensor";
    return {.message = std::move(message),
            .subject = text("{} '{}'", role, record.name),
            .tensor = tensor,
            .severity = severity};
}

std::vector<TensorId> tensorsOf(const Model& model, GraphId graph) {
    std::vector<TensorId> tensors;
    for (const Declaration& input : model[graph].inputs)
        if (input.tensor)
            tensors.push_back(input.tensor);
    for (const TensorId weights : model[graph].weights)
        if (const Tensor* tensor = model.tensors.find(weights); tensor && tensor->data && !tensor->isInput)
            tensors.push_back(weights);
    for (const OpId id : model[graph].ops)
        if (const Op* op = model.ops.find(id))
            std::ranges::copy_if(op->results, std::back_inserter(tensors),
                                 [](TensorId result) { return bool(result); });
    return tensors;
}

TensorId findTensor(const Model& model, GraphId graph, std::string_view name) {
    for (const TensorId tensor : tensorsOf(model, graph))
        if (model[tensor].name == name)
            return tensor;
    for (const Declaration& output : model[graph].outputs)
        if (output.tensor && model[output.tensor].name == name)
            return output.tensor;
    return {};
}

OpId findOp(const Model& model, GraphId graph, std::string_view name) {
    for (const OpId id : model[graph].ops)
        if (const Op* op = model.ops.find(id); op && op->name == name)
            return id;
    return {};
}

bool isDefined(const Tensor& tensor) {
    return tensor.producer.op || tensor.data || tensor.isInput;
}

bool isOutput(const Model& model, TensorId tensor) {
    for (uint32_t index = 0; index < model.graphs.capacity(); ++index)
        if (const Graph* graph = model.graphs.find({index});
            graph && std::ranges::contains(graph->outputs, tensor, &Declaration::tensor))
            return true;
    return false;
}

std::vector<Declaration> fedInputs(const Model& model) {
    std::vector<Declaration> inputs;
    for (const Declaration& input : model.main().inputs)
        if (!model[input.tensor].data)
            inputs.push_back(input);
    return inputs;
}

Stored valueOfConstantOp(const Attribute& attribute) {
    return std::visit(
        []<class T>(const T& value) -> Stored {
            if constexpr (std::is_same_v<T, Stored>)
                return value;
            else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
                return store(Array::scalar(value));
            else if constexpr (std::ranges::range<T>)
                return store(Array::list(value));
            else
                return nullptr;
        },
        attribute.value);
}

Stored constantOf(const Model& model, TensorId tensor) {
    const Tensor* record = model.tensors.find(tensor);
    if (!record || !record->producer.op)
        return record ? record->data : nullptr;
    const Op& producer = model[record->producer.op];
    auto own =
        producer.attributes | std::views::filter([](const Attribute& each) { return !each.name.starts_with("__"); });
    const bool isPlain = isConstantOp(producer) && std::ranges::distance(own) == 1 && own.front().reference.empty();
    return isPlain ? valueOfConstantOp(own.front()) : nullptr;
}

bool isUnused(const Model& model, TensorId tensor) {
    return !tensor || (model[tensor].readers.empty() && !isOutput(model, tensor));
}

int64_t storedOpCount(const Model& model) {
    int64_t count = 0;
    for (const GraphId graph : allGraphs(model))
        count += std::ssize(model[graph].ops);
    return count;
}

bool isParameter(const Model& model, TensorId tensor) {
    const Tensor& record = model[tensor];
    if (!record.data || !isFloat(record.data->type()))
        return false;
    if (const auto chosen = annotationsOf(record).trainable)
        return *chosen;
    return !record.data->shape().empty() && !onlyConfigures(model, tensor);
}

std::vector<GraphId> bodiesOf(const Op& op) {
    std::vector<GraphId> bodies;
    for (const Attribute& attribute : op.attributes)
        if (const auto* body = std::get_if<GraphId>(&attribute.value); body && *body)
            bodies.push_back(*body);
    return bodies;
}

std::vector<GraphId> withBodies(const Model& model, GraphId graph) {
    std::vector<GraphId> graphs{graph};
    if (model.graphs.capacity() == 1)
        return graphs;
    for (size_t next = 0; next < graphs.size(); ++next)
        for (const OpId id : model[graphs[next]].ops)
            if (const Op* op = model.ops.find(id))
                std::ranges::copy(bodiesOf(*op), std::back_inserter(graphs));
    return graphs;
}

std::vector<GraphId> allGraphs(const Model& model) {
    std::vector<GraphId> graphs = withBodies(model, model.mainGraph);
    for (const Function& function : model.functions)
        std::ranges::copy(withBodies(model, function.graph), std::back_inserter(graphs));
    return graphs;
}

std::vector<TensorId> capturedBy(const Model& model, OpId op) {
    std::vector<GraphId> inside;
    for (const GraphId body : bodiesOf(model[op]))
        std::ranges::copy(withBodies(model, body), std::back_inserter(inside));
    if (inside.empty())
        return {};

    const std::unordered_set<GraphId> isInside(inside.begin(), inside.end());
    std::unordered_set<TensorId> seen;
    std::vector<TensorId> captured;
    const auto note = [&](TensorId tensor) {
        if (tensor && !isInside.contains(model[tensor].graph) && seen.insert(tensor).second)
            captured.push_back(tensor);
    };
    for (const GraphId graph : inside) {
        for (const OpId id : model[graph].ops)
            if (const Op* inner = model.ops.find(id))
                std::ranges::for_each(inner->operands, note);
        for (const Declaration& output : model[graph].outputs)
            note(output.tensor);
    }
    return captured;
}

std::vector<TensorId> readsOf(const Model& model, OpId op) {
    std::vector<TensorId> reads = model[op].operands;
    std::erase(reads, TensorId{});
    std::ranges::copy(capturedBy(model, op), std::back_inserter(reads));
    return reads;
}

OpId enclosingOpIn(const Model& model, OpId op, GraphId graph) {
    while (op && model[op].graph != graph)
        op = model[model[op].graph].owner;
    return op;
}

const Function* calledFunction(const Model& model, const Op& op) {
    const auto found = std::ranges::find_if(model.functions, [&](const Function& function) {
        return function.name == op.type && function.domain == op.domain && function.overload == op.overload;
    });
    return found == model.functions.end() ? nullptr : &*found;
}

const Function* enclosingFunction(const Model& model, GraphId graph) {
    while (const OpId owner = model[graph].owner)
        graph = model[owner].graph;
    if (graph == model.mainGraph)
        return nullptr;
    const auto found = std::ranges::find(model.functions, graph, &Function::graph);
    return found == model.functions.end() ? nullptr : &*found;
}

std::vector<OpId> callSitesOf(const Model& model, GraphId graph) {
    if (model[graph].owner)
        return {model[graph].owner};
    std::vector<OpId> calls;
    const Function* function = enclosingFunction(model, graph);
    for (const GraphId caller : function ? allGraphs(model) : std::vector<GraphId>{})
        for (const OpId id : model[caller].ops)
            if (const Op* op = model.ops.find(id);
                op && op->type == function->name && calledFunction(model, *op) == function)
                calls.push_back(id);
    return calls;
}

std::span<const Opset> opsetsAt(const Model& model, GraphId graph) {
    const Function* function = enclosingFunction(model, graph);
    return function && !function->opsets.empty() ? function->opsets : model.opsets;
}

int64_t opsetVersion(std::span<const Opset> opsets, std::string_view domain) {
    const auto canonical = [](std::string_view name) { return name == "ai.onnx" ? std::string_view{} : name; };
    for (const Opset& opset : opsets)
        if (canonical(opset.domain) == canonical(domain))
            return opset.version;
    return 0;
}

} // namespace tensorloom
