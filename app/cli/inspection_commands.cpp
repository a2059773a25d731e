// check, info and shapes

#include "app/cli/commands.h"
#include "engine/graph/queries.h"
#include "engine/outline/repeats.h"
#include "engine/shapes/cost.h"
#include "engine/shapes/stored_types.h"
#include "engine/shapes/symbols.h"

namespace tensorloom::cli {
namespace {

std::string severityName(const Diagnostic& problem) {
    return problem.severity == Severity::Error ? "error" : "warning";
}

Shapes shapesToShow(const Call& call) {
    return withDeclaredOutputs(*call.model, inferShapes(*call.model, {.bindings = call.sizes}), call.sizes);
}

void printProblems(const Shapes& shapes) {
    for (const Diagnostic& problem : shapes.problems)
        printMessage(severityName(problem) + ": " + problem.text());
}

void check(const Call& call) {
    const Model& model = *call.model;
    const Shapes shapes = inferShapes(model, {.bindings = call.sizes});
    printProblems(shapes);
    if (call.wantsJson) {
        Json problems = Json::array();
        for (const Diagnostic& problem : shapes.problems)
            problems.push_back({{"severity", severityName(problem)},
                                {"op", problem.op ? Json(displayName(model, problem.op)) : Json()},
                                {"tensor", problem.tensor ? Json(model[problem.tensor].name) : Json()},
                                {"message", problem.message}});
        printJson({{"problems", problems}});
    }
    if (const auto errors = std::ranges::count(shapes.problems, Severity::Error, &Diagnostic::severity); errors > 0)
        fail("The model has {}.", counted(errors, "error"));
    if (!call.wantsJson)
        printLine(shapes.problems.empty()
                      ? "No problems."
                      : text("No errors, and {}.", counted(std::ssize(shapes.problems), "warning")));
}

// What `info` reports, gathered once for both of its forms.
struct Summary {
    explicit Summary(const Call& call)
        : model(*call.model), shapes(shapesToShow(call)), cost(totalCost(model, shapes)),
          sizes(previewSizes(model, shapes, call.sizes).values),
          repeats(findRepeats(model, model.mainGraph, {.shapes = &shapes})) {
        std::map<std::string, int> counts;
        for (const OpId op : model.main().ops)
            ++counts[model[op].isStandard() ? model[op].type : model[op].domain + "." + model[op].type];
        opCounts.assign(counts.begin(), counts.end());
        std::ranges::stable_sort(opCounts, std::greater{}, &std::pair<std::string, int>::second);
        std::erase_if(repeats.blocks, [](const Repeat& block) { return block.saving == 0; });
    }

    const Model& model;
    Shapes shapes;
    TotalCost cost;
    Bindings sizes;
    Repeats repeats;
    std::vector<std::pair<std::string, int>> opCounts;
};

void printInfoJson(const Summary& summary, bool listsOps) {
    const Model& model = summary.model;
    const auto ports = [&](const std::vector<Declaration>& declarations) {
        Json list = Json::array();
        for (const Declaration& declaration : declarations) {
            list.push_back({{"name", model[declaration.tensor].name}});
            list.back().update(toJson(summary.shapes.type(declaration.tensor)));
        }
        return list;
    };
    const auto costs = [](const Cost& cost) {
        return Json{{"parameters", cost.parameters},
                    {"multiply_adds", toJson(cost.multiplyAdds)},
                    {"weight_bytes", cost.weightBytes},
                    {"result_bytes", toJson(cost.resultBytes)}};
    };
    Json json{{"opset", opsetVersion(model.opsets)},
              {"inputs", ports(fedInputs(model))},
              {"outputs", ports(model.main().outputs)},
              {"ops", model.main().ops.size()},
              {"op_counts", Json::object()},
              {"repeats", Json::array()},
              {"uncounted_ops", summary.cost.uncounted.size()}};
    json.update(costs(summary.cost.known));
    for (const auto& [type, count] : summary.opCounts)
        json["op_counts"][type] = count;
    for (const Repeat& block : summary.repeats.blocks)
        json["repeats"].push_back({{"name", block.name}, {"ops", block.size}, {"count", block.count()}});
    for (const OpId op : listsOps ? model.main().ops : std::vector<OpId>{}) {
        json["per_op"].push_back({{"name", displayName(model, op)}, {"type", model[op].type}});
        json["per_op"].back().update(costs(costOf(model, summary.shapes, op)));
    }
    printJson(json);
}

void printSection(const std::string& title, const Rows& rows) {
    if (rows.empty())
        return;
    printLine(title);
    printTable(rows, "  ");
}

// A formula is followed by its value at the preview sizes.
std::string amountText(const Dim& amount, const Bindings& sizes, std::string (*format)(int64_t)) {
    if (amount.number())
        return format(*amount.number());
    std::vector<std::string> values;
    for (const std::string& name : amount.symbols())
        values.push_back(sizes.contains(name) ? text("{}={}", name, sizes.at(name)) : name);
    const auto value = amount.evaluate(sizes);
    return value ? text("{} at {}: {}", format(*value), joined(values), amount.text()) : amount.text();
}

void printInfo(const Summary& summary, bool listsOps) {
    const Model& model = summary.model;
    for (const auto& [title, declarations] :
         {std::pair{"Inputs", fedInputs(model)}, {"Outputs", model.main().outputs}}) {
        Rows rows;
        for (const Declaration& declaration : declarations)
            rows.push_back({model[declaration.tensor].name, summary.shapes.type(declaration.tensor).text()});
        printSection(title, rows);
    }
    Rows rows;
    for (const auto& [type, count] : summary.opCounts)
        rows.push_back({type, withSeparators(count)});
    printSection(text("{} at opset {}", counted(std::ssize(model.main().ops), "op"), opsetVersion(model.opsets)),
                 std::exchange(rows, {}));
    for (const Repeat& block : summary.repeats.blocks)
        rows.push_back({block.name, counted(block.size, "op"), counted(block.count(), "time")});
    printSection("Repeats", std::exchange(rows, {}));

    const Cost& total = summary.cost.known;
    rows = {{"Parameters", withSeparators(total.parameters)},
            {"Weights", bytesText(total.weightBytes)},
            {"Multiply-adds", amountText(total.multiplyAdds, summary.sizes, withSeparators)},
            {"All results", amountText(total.resultBytes, summary.sizes, bytesText)}};
    if (!summary.cost.uncounted.empty())
        rows.push_back({"Left out", counted(std::ssize(summary.cost.uncounted), "op") + " of unknown cost"});
    printSection("Cost", rows);
    if (!listsOps)
        return;
    rows = {{"Name", "Type", "Parameters", "Result bytes", "Multiply-adds"}};
    for (const OpId op : model.main().ops) {
        const Cost cost = costOf(model, summary.shapes, op);
        rows.push_back({displayName(model, op), model[op].type, withSeparators(cost.parameters),
                        cost.resultBytes.text(), cost.multiplyAdds.text()});
    }
    printSection("Cost by op", rows);
}

void printShapesJson(const Model& model, const Shapes& shapes) {
    // An ordered object looks through all its keys on each insertion.
    Json::object_t tensors;
    for (const TensorId tensor : tensorsOf(model, model.mainGraph))
        tensors.emplace_back(model[tensor].name, toJson(shapes.type(tensor)));
    Json json{{"tensors", std::move(tensors)}, {"symbols", Json::array()}, {"equalities", Json::array()}};
    for (const SymbolInfo& symbol : shapes.symbols)
        json["symbols"].push_back(
            {{"name", symbol.name},
             {"least", symbol.range.low},
             {"most", symbol.range.high == Interval::kNoHigh ? toJson(symbol.bound) : Json(symbol.range.high)},
             {"op", symbol.op ? Json(displayName(model, symbol.op)) : Json()}});
    for (const Equality& equality : shapes.equalities)
        json["equalities"].push_back({{"left", toJson(equality.left)},
                                      {"right", toJson(equality.right)},
                                      {"op", displayName(model, equality.op)},
                                      {"unless_one", equality.unlessOne}});
    printJson(json);
}

void shapes(const Call& call) {
    const Model& model = *call.model;
    const Shapes shapes = shapesToShow(call);
    if (call.wantsJson) {
        printShapesJson(model, shapes);
    } else {
        Rows rows;
        for (const TensorId tensor : tensorsOf(model, model.mainGraph))
            rows.push_back({model[tensor].name, shapes.type(tensor).text()});
        printTable(std::exchange(rows, {}));
        for (const SymbolInfo& symbol : shapes.symbols)
            if (symbol.op)
                rows.push_back({symbol.name, describe(model, symbol.op),
                                symbol.bound.isKnown() ? "at most " + symbol.bound.text() : ""});
        printSection("Sizes that depend on data", std::exchange(rows, {}));
        for (const Equality& equality : shapes.equalities)
            rows.push_back({equality.left.text() + " = " + equality.right.text(), describe(model, equality.op),
                            equality.unlessOne ? "unless one of them is 1" : ""});
        printSection("Equalities", rows);
    }
    printProblems(shapes);
}

} // namespace

void addInspectionCommands(CLI::App& app) {
    addCommand(app, "check", "List the model's problems; fail if any is an error", check);
    const auto listsOps = std::make_shared<bool>();
    addCommand(app, "info", "Show inputs, outputs, op counts, repeats and cost", [listsOps](const Call& call) {
        (call.wantsJson ? printInfoJson : printInfo)(Summary(call), *listsOps);
    }).add_flag("--per-op", *listsOps, "Also show each op's cost");
    addCommand(app, "shapes", "Show the type and shape of every tensor", shapes);
}

} // namespace tensorloom::cli
