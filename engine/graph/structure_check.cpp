#include "engine/graph/structure_check.h"

#include "engine/base/limits.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

#include <map>
#include <unordered_set>

namespace tensorloom {
namespace {

void addNameProblems(const Model& model, GraphId graph, std::vector<Diagnostic>& problems) {
    // Sorting hashes finds the rare repeat much faster than a set of names does.
    std::vector<std::pair<size_t, TensorId>> hashes;
    for (const TensorId tensor : tensorsOf(model, graph))
        hashes.emplace_back(std::hash<std::string>{}(model[tensor].name), tensor);
    std::ranges::sort(hashes);
    for (size_t i = 1; i < hashes.size(); ++i) {
        const Tensor& tensor = model[hashes[i].second];
        if (hashes[i].first != hashes[i - 1].first || tensor.name != model[hashes[i - 1].second].name)
            continue;
        const std::string message =
            text("The name '{}' is defined twice; each tensor needs a name of its own.", tensor.name);
        problems.push_back(tensor.producer.op ? problemAt(model, tensor.producer.op, message)
                                              : problemAt(model, hashes[i].second, message));
    }
}

void addWeightProblems(const Model& model, GraphId graph, std::vector<Diagnostic>& problems) {
    std::unordered_set<std::string_view> reported; // one missing file is one problem
    for (const TensorId weights : model[graph].weights)
        if (const std::string& problem = model[weights].data->problem();
            !problem.empty() && reported.insert(problem).second)
            problems.push_back(problemAt(model, weights, problem));
}

struct Extent {
    int64_t ops = 0;
    int depth = 0;
};

// Measures graphs with their calls expanded. It recurses along nesting only, and stops at the limit.
class CallCheck {
public:
    explicit CallCheck(const Model& model) : m_model(model) {}

    Extent measure(GraphId graph, int depth) {
        if (depth > limits::kNesting)
            fail("Functions and bodies nest more than {} levels deep, which is the limit.", limits::kNesting);
        Extent total;
        for (const OpId id : m_model[graph].ops) {
            const auto include = [&](Extent inner) {
                total = {total.ops + inner.ops, std::max(total.depth, inner.depth + 1)};
            };
            ++total.ops;
            for (const GraphId body : bodiesOf(m_model[id]))
                include(measure(body, depth + 1));
            if (const Function* function = calledFunction(m_model, m_model[id]))
                include(measureCall(id, *function, depth + 1));
            if (total.ops > limits::kOps)
                fail("With its functions expanded, the model has more than {} ops, which is the limit.",
                     withSeparators(limits::kOps));
        }
        return total;
    }

private:
    Extent measureCall(OpId call, const Function& function, int depth) {
        if (const auto known = m_extents.find(function.graph);
            known != m_extents.end() && depth + known->second.depth <= limits::kNesting)
            return known->second;
        if (const auto first = std::ranges::find(m_calling, &function); first != m_calling.end()) {
            std::string chain;
            for (const Function* caller : std::span(first, m_calling.end()))
                chain += caller->name + " → ";
            throw Error(problemAt(m_model, call, text("A function may not call itself: {}{}.", chain, function.name)));
        }
        m_calling.push_back(&function);
        const Extent extent = measure(function.graph, depth);
        m_calling.pop_back();
        return m_extents[function.graph] = extent;
    }

    const Model& m_model;
    std::vector<const Function*> m_calling;
    std::map<GraphId, Extent> m_extents;
};

} // namespace

std::vector<Diagnostic> structureProblems(const Model& model, std::span<const TensorId> cut) {
    std::vector<Diagnostic> problems;
    for (const GraphId graph : allGraphs(model)) {
        if (!isInOrder(model, graph))
            if (const std::vector<OpId> cycle = Dependencies(model, model[graph].ops, cut).findCycle(); !cycle.empty())
                problems.push_back(cycleProblem(model, cycle));
        addNameProblems(model, graph, problems);
        addWeightProblems(model, graph, problems);
        for (const Declaration& output : model[graph].outputs)
            if (!isDefined(model[output.tensor]))
                problems.push_back(problemAt(model, output.tensor, "Nothing is wired to this output."));
    }
    return problems;
}

bool mayAddStructureProblems(const Model& model, const ChangeSet& changes) {
    const auto isFaulty = [&](TensorId id) {
        const Tensor* tensor = model.tensors.find(id);
        const auto isTwin = [&](TensorId other) { return other != id && model[other].graph == tensor->graph; };
        return tensor &&
               (!isDefined(*tensor) || tensor->name.empty() || (tensor->data && !tensor->data->problem().empty()) ||
                std::ranges::any_of(model.tensorNames.find(model.tensors, tensor->name), isTwin));
    };
    return std::ranges::any_of(changes.tensors, isFaulty) || std::ranges::any_of(changes.graphs, [&](GraphId graph) {
               return model.graphs.find(graph) &&
                      std::ranges::any_of(model[graph].outputs, isFaulty, &Declaration::tensor);
           });
}

Result<void> checkCalls(const Model& model) {
    if (model.graphs.capacity() == 1 && model.ops.capacity() <= limits::kOps)
        return {};
    return attempt([&] {
        CallCheck check(model);
        check.measure(model.mainGraph, 0);
        for (const Function& function : model.functions)
            check.measure(function.graph, 0);
    });
}

} // namespace tensorloom
