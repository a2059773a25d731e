#include "engine/edits/fitting.h"

#include "engine/base/limits.h"
#include "engine/edits/layer_rules.h"
#include "engine/edits/wiring.h"
#include "engine/graph/calls.h"
#include "engine/graph/queries.h"
#include "engine/graph/structure_check.h"
#include "engine/graph/traversal.h"
#include "engine/layers/initialisers.h"

namespace tensorloom {
namespace {

struct Refit {
    TensorId weights;
    WeightsSpec spec;
    ElementType type;
};

// The rule of an op whose main weights are there, in a form that the rule knows.
const LayerRule* applicableRule(const LayerSite& site) {
    const LayerRule* rule = layerRuleOf(site.op);
    const TensorId weights = rule ? site.weights(rule->mainWeightsOperand()) : TensorId{};
    if (!weights || !isFloat(site.model[weights].data->type()))
        return nullptr;
    const size_t rank = site.model[weights].data->shape().size();
    return !rule->widthOf || (site.op.is(Trait::Convolves) ? rank >= 2 : rank == 2) ? rule : nullptr;
}

int64_t widthOf(const LayerSite& site, const LayerRule& rule) {
    return rule.widthOf ? rule.widthOf(site, *site.weightsShape(rule.mainWeightsOperand())) : 0;
}

// The weights of `op` that differ from what its rule states; none where its attributes make no sense.
std::vector<Refit> refitsOf(const Model& model, const ValueType& input, OpId op, const CallPath& calls,
                            std::optional<int64_t> width = {}) {
    LayerSite site{.model = model, .op = model[op], .input = input.dims, .calls = calls};
    const LayerRule* rule = applicableRule(site);
    if (!rule)
        return {};
    site.width = width.value_or(widthOf(site, *rule));
    std::vector<Refit> refits;
    for (const WeightsSpec& spec : attempt([&] { return rule->weights(site); }).value_or(std::vector<WeightsSpec>{})) {
        const TensorId weights = site.weights(spec.operand);
        if (!weights || model[weights].readers.size() > 1 || model[model[op].operand(spec.operand)].readers.size() > 1)
            continue;
        const StoredArray& data = *model[weights].data;
        const ElementType type = isFloat(input.element) && rule->inputOperand == 0 ? input.element : data.type();
        if (data.shape() != spec.shape || data.type() != type)
            refits.push_back({weights, spec, type});
    }
    return refits;
}

const ValueType& inputOf(const Model& model, const Shapes& shapes, OpId op) {
    const LayerRule* rule = layerRuleOf(model[op]);
    return shapes.type(model[op].operand(rule ? rule->inputOperand : 0));
}

// For a sum or a product whose operands differ in width. A bias follows the other operand. So does the last layer of a
// branch that starts from that operand, since no other width could work.
std::vector<Refit> refitsToJoin(const Model& model, const Shapes& shapes, OpId join) {
    constexpr int kMostSteps = 4; // from the layer to the join
    const TensorId trunk = model[join].operand(0);
    TensorId branch = model[join].operand(1);
    const Dims dims = shapes.type(trunk).dims.value_or(Dims());
    if (!model[join].is(Trait::Commutative) || !branch || dims.size() < 2)
        return {};
    if (const Stored& data = model[branch].data) {
        if (data->shape().size() != 1 || model[branch].readers.size() != 1 || !dims.back().number())
            return {};
        return {{branch, {1, "bias", {*dims.back().number()}}, data->type()}};
    }
    for (int step = 0; step < kMostSteps && branch && model[branch].producer.op; ++step) {
        const OpId op = model[branch].producer.op;
        if (layerWidthOf(model, op)) {
            const std::optional<int64_t> width = (model[op].is(Trait::Convolves) ? dims[1] : dims.back()).number();
            const bool startsThere = std::ranges::any_of(
                model[trunk].readers, [&](Port reader) { return reader.op == op || dependsOn(model, op, reader.op); });
            if (width && startsThere)
                return refitsOf(model, inputOf(model, shapes, op), op, {}, width);
            break;
        }
        branch = model[op].operand(0);
    }
    return {};
}

// None where calls are too broken to follow.
std::vector<CallPath> pathsTo(const Model& model, OpId op) {
    return !enclosingFunction(model, model[op].graph) || checkCalls(model) ? callPathsTo(model, model[op].graph)
                                                                           : std::vector<CallPath>{};
}

void applyRefit(ModelEdit& edit, const Refit& refit) {
    const std::optional<Initialiser> chosen = annotationsOf(edit.model()[refit.weights]).initialiser;
    initialise(edit, refit.weights, chosen ? chosen->kind : refit.spec.initialiser, refit.type, refit.spec.shape,
               refit.spec.fanIn);
}

Result<Snapshot> refit(const Snapshot& model, OpId op, const ValueType& input, std::optional<int64_t> width) {
    return edited(model, [&](ModelEdit& edit) {
        std::vector<Refit> refits;
        for (const CallPath& calls : pathsTo(*model, op))
            std::ranges::copy(refitsOf(*model, input, op, calls, width), std::back_inserter(refits));
        if (const auto present = layerWidthOf(*model, op);
            refits.empty() && width && (!present || present->value != width))
            fail("{} has no weights of its own to resize.", describe(*model, op));
        for (const Refit& each : refits)
            applyRefit(edit, each);
    });
}

// The op that computes with the tensor in the end, inside any calls that it is passed to.
Port finalReaderOf(const Model& model, TensorId tensor, CallPath& calls) {
    while (!model[tensor].readers.empty() && calls.size() < limits::kNesting) {
        const Port reader = model[tensor].readers.front();
        const Function* function = calledFunction(model, model[reader.op]);
        if (!function || reader.index >= std::ssize(model[function->graph].inputs))
            return reader;
        calls.push_back(reader.op);
        tensor = model[function->graph].inputs[reader.index].tensor;
    }
    return {};
}

std::map<CallPath, std::set<OpId>> readersOfInitialisedWeights(const Model& model) {
    std::map<CallPath, std::set<OpId>> readers;
    for (const GraphId graph : allGraphs(model))
        for (const TensorId weights : model[graph].weights)
            if (CallPath calls; annotationsOf(model[weights]).initialiser && model[weights].readers.size() == 1)
                if (const OpId reader = finalReaderOf(model, weights, calls).op)
                    readers[calls].insert(reader);
    return readers;
}

// Calls that are given equal types see equal shapes inside, so each kind is inferred once. A call that an earlier
// misfit leaves in the dark is taken to be like the one before it, which spares a round for each.
class LayerInputs {
public:
    explicit LayerInputs(const Inferred& outer) : m_model(*outer.model), m_outer(outer) {}

    ValueType at(const CallPath& calls, OpId layer) {
        if (calls.empty())
            return inputOf(m_model, *m_outer.shapes, layer);
        std::string kind = m_model[calls.front()].type;
        for (const TensorId operand : m_model[calls.front()].operands)
            kind += " " + m_outer.shapes->type(operand).text();
        for (const OpId inner : calls | std::views::drop(1))
            kind += text(" {}", inner.index);
        const auto [entry, isNew] = m_inner.try_emplace(kind);
        if (isNew)
            entry->second = inferShapes(m_model, {.callPath = calls, .earlier = m_outer});
        const ValueType& input = inputOf(m_model, entry->second, layer);
        return input.dims ? m_lastKnown[layer] = input : m_lastKnown[layer];
    }

private:
    const Model& m_model;
    Inferred m_outer;
    std::map<std::string, Shapes> m_inner;
    std::map<OpId, ValueType> m_lastKnown;
};

} // namespace

std::optional<LayerWidth> layerWidthOf(const Model& model, OpId op) {
    const LayerSite site{model, model[op]};
    const LayerRule* rule = applicableRule(site);
    if (!rule || !rule->widthOf)
        return {};
    return LayerWidth{rule->widthLabel, widthOf(site, *rule)};
}

Result<Snapshot> setLayerWidth(const Snapshot& model, OpId op, int64_t width) {
    if (width < 1)
        return failure("A layer must be at least 1 wide, not {}.", width);
    return refit(model, op, {}, width);
}

void addLayerWeights(ModelEdit& edit, OpId id, const ValueType& input, std::optional<int64_t> width) {
    const Op op = edit.model()[id];
    const LayerRule* rule = layerRuleOf(op);
    if (!rule)
        return;
    const ElementType type = isFloat(input.element) && rule->inputOperand == 0 ? input.element : ElementType::Float32;
    for (const WeightsSpec& spec : rule->weights({edit.model(), op, input.dims, width.value_or(rule->defaultWidth)})) {
        const std::string name = text("{}.{}", displayName(edit.model(), id), spec.role);
        edit.setOperand(id, spec.operand,
                        addInitialisedWeights(edit, op.graph, name, spec.initialiser, type, spec.shape, spec.fanIn));
    }
}

Result<Snapshot> followInputs(const Snapshot& start, Inferred earlier) {
    return attempt([&] {
        Snapshot model = start;
        const auto layers = readersOfInitialisedWeights(*model);
        const auto count = std::ranges::distance(layers | std::views::values | std::views::join);
        // A layer that does not fit hides the shapes after it, so each round may uncover more.
        for (int64_t round = 0; round < 2 * count; ++round) {
            earlier = inferredOf(model, {.earlier = earlier});
            LayerInputs inputs(earlier);
            std::vector<Refit> refits;
            for (const auto& [calls, ops] : layers)
                for (const OpId op : ops)
                    refits.append_range(refitsOf(*model, inputs.at(calls, op), op, calls));
            for (const Diagnostic& problem : earlier.shapes->problems)
                if (problem.op && problem.severity == Severity::Error && refits.empty())
                    refits = refitsToJoin(*model, *earlier.shapes, problem.op);
            ModelEdit edit(model);
            bool isSettled = true;
            for (const Refit& each : refits)
                if (const Tensor& weights = (*model)[each.weights];
                    annotationsOf(weights).initialiser &&
                    (weights.data->shape() != each.spec.shape || weights.data->type() != each.type)) {
                    applyRefit(edit, each);
                    isSettled = false;
                }
            if (isSettled)
                break;
            model = edit.finish();
        }
        return model;
    });
}

bool hasUnfitWeights(const Model& model, const Shapes& shapes, OpId op) {
    return !refitsOf(model, inputOf(model, shapes, op), op, {}).empty();
}

Result<Snapshot> refitWeights(const Snapshot& model, OpId op, const ValueType& input) {
    return refit(model, op, input, {});
}

int64_t fanInOf(const Model& model, TensorId weights) {
    CallPath calls;
    if (const Port reader = finalReaderOf(model, weights, calls); reader.op) {
        LayerSite site{.model = model, .op = model[reader.op], .calls = calls};
        if (const LayerRule* rule = applicableRule(site)) {
            site.width = widthOf(site, *rule);
            for (const WeightsSpec& spec : rule->weights(site))
                if (spec.operand == reader.index)
                    return spec.fanIn;
        }
    }
    const Shape& shape = model[weights].data->shape();
    return shape.empty() ? 1 : shape[0];
}

} // namespace tensorloom
