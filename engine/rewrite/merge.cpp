#include "engine/rewrite/merge.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"
#include "engine/rewrite/change_opset.h"
#include "engine/shapes/inference.h"

#include <algorithm>

namespace tensorloom {
namespace {

std::unordered_map<std::string, TensorId> tensorsByName(const Model& model) {
    std::unordered_map<std::string, TensorId> tensors;
    for (const TensorId tensor : tensorsOf(model, model.mainGraph))
        tensors.emplace(model[tensor].name, tensor);
    return tensors;
}

void checkJoin(const std::string& name, const ValueType& given, const ValueType& wanted) {
    bool fits = !given.isKnown() || !wanted.isKnown() || (given.element == wanted.element && given.kind == wanted.kind);
    if (given.dims && wanted.dims)
        fits = fits && std::ranges::equal(*given.dims, *wanted.dims,
                                          [](const Dim& a, const Dim& b) { return equal(a, b) != Truth::No; });
    if (!fits)
        fail("The input '{}' is {}, and cannot be fed with {}.", name, wanted.text(), given.text());
}

// The file of a model that has nothing else.
std::string encodedAlone(Model model, const Function& function) {
    const Snapshot empty = emptyModel();
    model.functions = {function};
    model.mainGraph = model.graphs.add({});
    model.opsets = empty->opsets;
    model.irVersion = empty->irVersion;
    model.annotations = empty->annotations;
    model.unmodelled = empty->unmodelled;
    return orFail(encodeModel(model));
}

// Whether `target` has the same functions, as when ops are pasted into the model that they came from.
bool hasFunctionsOf(const Model& target, const Model& source) {
    return std::ranges::all_of(source.functions, [&](const Function& function) {
        const Function* own =
            calledFunction(target, {.type = function.name, .domain = function.domain, .overload = function.overload});
        return own && encodedAlone(target, *own) == encodedAlone(source, function);
    });
}

// The inputs of `other` that tensors of `base` feed.
TensorMap fedByBase(const Model& base, const Model& other, const MergeOptions& options) {
    const auto ours = tensorsByName(base);
    const auto theirs = tensorsByName(other);
    for (const auto& [input, tensor] : options.feeds) {
        if (!theirs.contains(input) || !other[theirs.at(input)].isInput)
            fail("The model to merge in has no input named '{}'.", input);
        if (!ours.contains(tensor))
            fail("There is no tensor named '{}' to feed '{}'.", tensor, input);
    }
    const Shapes shapes = inferShapes(base);
    TensorMap joined;
    for (const Declaration& input : other.main().inputs) {
        const std::string& name = other[input.tensor].name;
        if (options.feeds.contains(name))
            joined[input.tensor] = ours.at(options.feeds.at(name));
        else if (options.equalNames == MergeOptions::EqualNames::Join && ours.contains(name) &&
                 !other[input.tensor].data)
            joined[input.tensor] = ours.at(name);
        else
            continue;
        checkJoin(name, shapes.type(joined[input.tensor]), input.type);
    }
    return joined;
}

// The inputs of `base`, and the results of `other` that have their names.
std::map<TensorId, TensorId> fedByOther(const Model& base, const Model& other) {
    const auto theirs = tensorsByName(other);
    const Shapes shapes = inferShapes(other);
    std::map<TensorId, TensorId> joined;
    for (const Declaration& input : fedInputs(base)) {
        const auto found = theirs.find(base[input.tensor].name);
        if (found != theirs.end() && other[found->second].producer.op) {
            checkJoin(found->first, shapes.type(found->second), input.type);
            joined[input.tensor] = found->second;
        }
    }
    return joined;
}

} // namespace

GraphCopier::GraphCopier(ModelEdit& edit, Snapshot source) : m_edit(edit), m_source(std::move(source)) {
    adoptOpsets();
    copyFunctions();
    edit.changeModel().irVersion =
        std::max(edit.model().irVersion, m_source->functions.empty() ? 0 : m_source->irVersion);
}

void GraphCopier::adoptOpsets() {
    const int64_t ours = opsetVersion(m_edit.model().opsets);
    if (const int64_t theirs = opsetVersion(m_source->opsets); ours != 0 && theirs != 0 && ours != theirs)
        m_source = orFail(changeOpset(m_source, ours));
    for (const Opset& opset : m_source->opsets) {
        const int64_t version = opsetVersion(m_edit.model().opsets, opset.domain);
        if (version == 0)
            m_edit.setOpset(opset.domain, opset.version);
        else if (version != opset.version)
            fail("One model uses version {} of the domain '{}', and the other version {}.", version, opset.domain,
                 opset.version);
    }
}

void GraphCopier::copyFunctions() {
    if (hasFunctionsOf(m_edit.model(), *m_source))
        return;
    std::set<std::pair<std::string, std::string>> taken;
    for (const Function& function : m_edit.model().functions)
        taken.emplace(function.domain, function.name);
    for (const Function& function : m_source->functions) {
        std::string name = function.name;
        for (int number = 2; !taken.emplace(function.domain, name).second; ++number)
            name = text("{}_{}", function.name, number);
        m_functionNames[&function] = name;
    }
    for (const Function& function : m_source->functions) {
        TensorMap tensors;
        Function copy = function;
        copy.name = m_functionNames[&function];
        copy.graph = copier().copyWhole(function.graph, tensors);
        m_edit.changeModel().functions.push_back(std::move(copy));
    }
}

OpCopier GraphCopier::copier() {
    return {m_edit, source(), [this](Op& op, OpId) {
                if (const Function* function = calledFunction(source(), op); m_functionNames.contains(function))
                    op.type = m_functionNames[function];
                op.name = op.name.empty() ? "" : m_edit.uniqueOpName(op.name);
                if (op.annotations)
                    annotate(op, [](OpAnnotations& notes) { notes.position.reset(); });
            }};
}

std::vector<OpId> GraphCopier::copyMainGraph(GraphId into, TensorMap& tensors, OpId beside) {
    return copier().copyContents(source().mainGraph, into, tensors, beside);
}

Result<Merged> merge(const Snapshot& base, const Snapshot& other, const MergeOptions& options) {
    return attempt([&] {
        ModelEdit edit(base);
        GraphCopier copier(edit, other);
        const Model& source = copier.source();
        const GraphId graph = base->mainGraph;
        const TensorMap theirFed = fedByBase(*base, source, options);
        const auto ourFed = options.equalNames == MergeOptions::EqualNames::Join ? fedByOther(*base, source)
                                                                                 : std::map<TensorId, TensorId>();

        TensorMap tensors = theirFed;
        std::set<TensorId> consumed;
        for (const auto& [input, tensor] : theirFed)
            consumed.insert(tensor);
        for (const auto& [input, result] : ourFed) {
            tensors[result] = input;
            consumed.insert(input);
        }
        std::vector<Declaration> inputs = base->main().inputs;
        std::erase_if(inputs, [&](const Declaration& input) { return ourFed.contains(input.tensor); });
        edit.setInputs(graph, inputs);
        std::vector<OpId> added = copier.copyMainGraph(graph, tensors);

        // Before IR version 4, weights had to be inputs too.
        const bool listsWeights = source.irVersion >= 4 || base->irVersion < 4;
        for (const Declaration& input : source.main().inputs)
            if (!theirFed.contains(input.tensor) && (listsWeights || !source[input.tensor].data))
                inputs.push_back({tensors.at(input.tensor), input.type, input.unmodelled});
        std::vector<Declaration> outputs = base->main().outputs;
        for (const Declaration& output : source.main().outputs)
            outputs.push_back({tensors.at(output.tensor), output.type, output.unmodelled});
        std::erase_if(outputs, [&](const Declaration& output) { return consumed.contains(output.tensor); });
        edit.setInputs(graph, std::move(inputs));
        edit.setOutputs(graph, std::move(outputs));
        edit.changeModel().irVersion = std::max(base->irVersion, source.irVersion);

        Snapshot merged = edit.finish();
        if (const std::vector<OpId> cycle = Dependencies(*merged, graph).findCycle(); !cycle.empty() && !ourFed.empty())
            fail("Each model would feed the other. {}", cycleProblem(*merged, cycle).message);
        return Merged{std::move(merged), std::move(added)};
    });
}

} // namespace tensorloom
