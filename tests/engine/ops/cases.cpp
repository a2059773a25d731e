#include "tests/engine/ops/cases.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <fstream>

namespace tensorloom::test {
namespace {

std::vector<std::string> split(const std::string& whole, std::string_view separator) {
    std::vector<std::string> parts;
    for (const auto part : std::views::split(whole, separator))
        parts.emplace_back(part.begin(), part.end());
    return parts;
}

} // namespace

Snapshot OpCase::model() const {
    std::vector<std::string> inputs;
    std::vector<std::string> constants;
    for (const std::string& operand : split(operands, "; "))
        (operand.contains('=') ? constants : inputs).push_back(operand);
    const Snapshot parsed = parse(
        text("g ({}) => () {} {{ {} }}", joined(inputs), constants.empty() ? "" : "<" + joined(constants) + ">", ops),
        opset);
    ModelEdit edit(parsed);
    if (ops.contains("ai.onnx.ml.TreeEnsemble "))
        edit.setOpset("ai.onnx.ml", 5);
    for (const TensorId result : (*parsed)[parsed->main().ops.back()].results)
        if (result)
            edit.addOutput(parsed->mainGraph, result);
    return edit.finish();
}

std::vector<OpCase> readCases(const std::string& table) {
    std::ifstream file(projectFile("tests/engine/ops/" + table));
    std::vector<OpCase> cases;
    int64_t opset = 0;
    int number = 1;
    for (std::string line; std::getline(file, line); ++number) {
        const std::vector<std::string> parts = split(line, " | ");
        if (line.starts_with("opset "))
            opset = std::stoi(split(line, " ").at(1));
        else if (!line.empty() && !line.starts_with('#'))
            cases.push_back({text("{}:{}", table, number), opset, parts.at(0), parts.at(1), parts.at(2)});
    }
    if (cases.empty())
        fail("{} holds no cases.", table);
    return cases;
}

std::vector<Value> inputsAt(const Model& model, const Bindings& sizes) {
    const Values given = orFail(withRandomInputs(model, {}, sizes));
    std::vector<Value> inputs;
    for (const Declaration& input : fedInputs(model))
        inputs.push_back(given.at(input.tensor));
    return inputs;
}

Result<std::vector<Value>> runAt(const Snapshot& model, const Bindings& sizes) {
    return attempt([&] { return run(model, inputsAt(*model, sizes)); });
}

bool fits(const Value& value, const ValueType& type) {
    if (value.kind() == Value::Kind::None)
        return type.isOptional || !type.isKnown();
    if (value.kind() == Value::Kind::Sequence)
        return std::ranges::all_of(value.items(), [&](const Value& item) { return fits(item, type); });
    if (type.isKnown() && value.element() != type.element)
        return false;
    return !type.dims || std::ranges::equal(value.array().shape(), *type.dims,
                                            [](int64_t size, const Dim& dim) { return dim.range().contains(size); });
}

} // namespace tensorloom::test
