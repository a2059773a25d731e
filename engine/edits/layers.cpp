#include "engine/edits/layers.h"

#include "engine/edits/initialisers.h"
#include "engine/edits/layer_rules.h"
#include "engine/edits/wiring.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

struct Refit {
    TensorId weights;
    WeightsSpec spec;
    ElementType type;
};

// The rule of an op whose main weights are there, in a form that the rule knows.
const LayerRule* applicableRule(const Model& model, OpId op) {
    const LayerRule* rule = layerRuleOf(model[op]);
    const Shape* shape = rule ? LayerSite{model, model[op]}.weightsShape(rule->mainWeightsOperand()) : nullptr;
    if (!shape || !isFloat(model[model[op].operand(rule->mainWeightsOperand())].data->type()))
        return nullptr;
    const bool isConvolution = rule->type.starts_with("Conv");
    return !rule->widthOf || (isConvolution ? shape->size() >= 2 : shape->size() == 2) ? rule : nullptr;
}

int64_t widthOf(const Model& model, OpId op, const LayerRule& rule) {
    const LayerSite site{model, model[op]};
    return rule.widthOf ? rule.widthOf(site, *site.weightsShape(rule.mainWeightsOperand())) : 0;
}

// The weights of `op` that differ from what its rule states; none where its attributes make no sense.
std::vector<Refit> refitsOf(const Model& model, const ValueType& input, OpId op, std::optional<int64_t> width = {}) {
    const LayerRule* rule = applicableRule(model, op);
    if (!rule)
        return {};
    const LayerSite site{model, model[op], input.dims, width.value_or(widthOf(model, op, *rule))};
    std::vector<Refit> refits;
    for (const WeightsSpec& spec : attempt([&] { return rule->weights(site); }).value_or(std::vector<WeightsSpec>{})) {
        const TensorId weights = model[op].operand(spec.operand);
        if (!weights || !model[weights].data || model[weights].readers.size() > 1)
            continue;
        const StoredArray& data = *model[weights].data;
        const ElementType type = isFloat(input.element) && rule->inputOperand == 0 ? input.element : data.type();
        if (data.shape() != spec.shape || data.type() != type)
            refits.push_back({weights, spec, type});
    }
    return refits;
}

std::vector<Refit> refitsOf(const Model& model, const Shapes& shapes, OpId op) {
    return refitsOf(model, shapes.type(model[op].operand(mainOperandOf(model, op).index)), op);
}

void applyRefit(ModelEdit& edit, const Refit& refit) {
    const std::optional<Initialiser> chosen = annotationsOf(edit.model()[refit.weights]).initialiser;
    initialise(edit, refit.weights, chosen ? chosen->kind : refit.spec.initialiser, refit.type, refit.spec.shape,
               refit.spec.fanIn);
}

Result<Snapshot> refit(const Snapshot& model, OpId op, const ValueType& input, std::optional<int64_t> width) {
    return edited(model, [&](ModelEdit& edit) {
        requireExisting(*model, Part::of(op));
        const std::vector<Refit> refits = refitsOf(*model, input, op, width);
        if (const auto present = layerWidthOf(*model, op);
            refits.empty() && width && (!present || present->value != width))
            fail("{} has no weights of its own to resize.", describe(*model, op));
        for (const Refit& each : refits)
            applyRefit(edit, each);
    });
}

std::set<OpId> readersOfInitialisedWeights(const Model& model) {
    std::set<OpId> readers;
    for (const GraphId graph : allGraphs(model))
        for (const TensorId weights : model[graph].weights)
            if (annotationsOf(model[weights]).initialiser && model[weights].readers.size() == 1)
                readers.insert(model[weights].readers[0].op);
    return readers;
}

} // namespace

std::optional<LayerWidth> layerWidthOf(const Model& model, OpId op) {
    const LayerRule* rule = applicableRule(model, op);
    if (!rule || !rule->widthOf)
        return {};
    return LayerWidth{rule->widthLabel, widthOf(model, op, *rule)};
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

Result<Snapshot> followInputs(const Snapshot& start) {
    return attempt([&] {
        Snapshot model = start;
        const std::set<OpId> layers = readersOfInitialisedWeights(*model);
        // A layer that does not fit hides the shapes after it, so each round may uncover more.
        for (size_t round = 0; round < layers.size(); ++round) {
            const Shapes shapes = inferShapes(*model);
            ModelEdit edit(model);
            bool isSettled = true;
            for (const OpId op : layers)
                for (const Refit& each : refitsOf(*model, shapes, op))
                    if (annotationsOf((*model)[each.weights]).initialiser) {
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
    return !refitsOf(model, shapes, op).empty();
}

Result<Snapshot> refitWeights(const Snapshot& model, OpId op, const ValueType& input) {
    return refit(model, op, input, {});
}

int64_t fanInOf(const Model& model, TensorId weights) {
    for (const Port reader : model[weights].readers)
        if (const LayerRule* rule = applicableRule(model, reader.op))
            for (const WeightsSpec& spec :
                 rule->weights({model, model[reader.op], std::nullopt, widthOf(model, reader.op, *rule)}))
                if (spec.operand == reader.index)
                    return spec.fanIn;
    const Shape& shape = model[weights].data->shape();
    return shape.empty() ? 1 : shape[0];
}

} // namespace tensorloom
