#include "tests/support/graphs.h"

#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"

#include <cmath>

namespace tensorloom::test {

Snapshot parse(const std::string& graph, int64_t opset) {
    if (graph.starts_with('<'))
        return orFail(parseModel(graph));
    std::string imports = text(R"("": {})", opset);
    for (const auto& [domain, version] :
         {std::pair{"local", 1}, {"com.microsoft", 1}, {"ai.onnx.ml", 3}, {"tensorloom", 1}, {"ai.graphcore", 1}})
        if (graph.contains(std::string(domain) + "."))
            imports += text(R"(, "{}": {})", domain, version);
    return orFail(parseModel(text("<ir_version: 10, opset_import: [{}]>\n{}", imports, graph)));
}

std::string function(const std::string& definition, int64_t opset) {
    return text("\n<domain: \"local\", opset_import: [\"\": {}, \"local\": 1]>\n{}", opset, definition);
}

TensorId tensorNamed(const Model& model, const std::string& name) {
    for (const GraphId graph : allGraphs(model))
        if (const TensorId found = findTensor(model, graph, name))
            return found;
    fail("There is no tensor named {}.", name);
}

OpId producerOf(const Model& model, const std::string& tensor) {
    return model[tensorNamed(model, tensor)].producer.op;
}

std::string opTypes(const Model& model) {
    std::vector<std::string> types;
    for (const OpId op : model.main().ops)
        types.push_back(model[op].type);
    return joined(types, " ");
}

std::string typeOf(const Model& model, const std::string& tensor) {
    return inferShapes(model).type(tensorNamed(model, tensor)).text();
}

std::string problemsOf(const Model& model) {
    std::vector<std::string> lines;
    for (const Diagnostic& problem : inferShapes(model).problems)
        lines.push_back(problem.text());
    return joined(lines, "\n");
}

Array floats(Shape shape, const std::vector<float>& values) {
    return Array::of<float>(std::move(shape), values);
}

Result<std::vector<Value>> tryRun(const Snapshot& model, const std::vector<Value>& inputs) {
    return attempt([&] {
        Values given;
        for (size_t i = 0; i < inputs.size(); ++i)
            given[fedInputs(*model).at(i).tensor] = inputs[i];
        Session session(model, opByOpBackend());
        const RunResult result = orFail(session.run({.given = orFail(withRandomInputs(*model, given))}));
        std::vector<Value> outputs;
        for (const Declaration& output : model->main().outputs)
            outputs.push_back(orFail(result.value(output.tensor)));
        return outputs;
    });
}

std::vector<Value> run(const Snapshot& model, const std::vector<Value>& inputs) {
    return orFail(tryRun(model, inputs));
}

std::string valuesText(const Value& value) {
    std::vector<std::string> parts;
    for (const Value& item : value.items())
        parts.push_back("[" + valuesText(item) + "]");
    for (int64_t i = 0; i < value.array().size(); ++i)
        parts.push_back(value.array().elementText(i));
    return joined(parts, " ");
}

bool isClose(const Array& got, const Array& wanted, double tolerance) {
    if (got.type() != wanted.type() || got.shape() != wanted.shape())
        return false;
    if (!isFloat(got.type()))
        return got == wanted;
    return std::ranges::equal(got.toVector<double>(), wanted.toVector<double>(), [&](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance * (1 + std::abs(b));
    });
}

} // namespace tensorloom::test
