#include "engine/edits/data_fitting.h"

#include "engine/autodiff/gradients.h"
#include "engine/edits/building.h"
#include "engine/edits/fitting.h"
#include "engine/edits/layer_edits.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/layers/initialisers.h"
#include "engine/layers/layer_tree.h"
#include "engine/training/loss.h"
#include "engine/training/picture_data.h"
#include "engine/training/runs.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {
namespace {

bool isMadeHere(const Model& model, TensorId weights) {
    return annotationsOf(model[weights]).initialiser.has_value();
}

Snapshot withInputFor(const Snapshot& model, const DataForm& form) {
    const std::vector<Declaration> inputs = openInputs(*model);
    const bool canFollow =
        std::ranges::all_of(parametersOf(*model), [&](TensorId weights) { return isMadeHere(*model, weights); });
    if (!inputs.empty() &&
        (inputs.size() > (markedLosses(*model).empty() ? 1 : 2) || !canFollow || takes(inputs.front().type, form)))
        return model;
    ValueType type{form.element, form.isText ? Dims{Dim::symbol("T")} : toDims(form.example)};
    type.dims->insert(type.dims->begin(), Dim::symbol("N"));
    ModelEdit edit(model);
    std::vector<Declaration> all = model->main().inputs;
    if (inputs.empty())
        all.push_back(
            {edit.addTensor(model->mainGraph, edit.uniqueTensorName(form.isText ? "tokens" : "input")), type});
    else
        std::ranges::find(all, inputs.front().tensor, &Declaration::tensor)->type = type;
    edit.setInputs(model->mainGraph, std::move(all));
    return orFail(followInputs(edit.finish()));
}

// The op that makes the scores, before any Softmax or Sigmoid.
OpId scoringOpOf(const Model& model) {
    const TensorId scores = predictionsOf(model);
    const OpId squashing = squashingOpOf(model);
    return scores ? model[squashing ? model[squashing].operand(0) : scores].producer.op : OpId{};
}

enum class Renewal { OfOwnWeights, OfAnyWeights };

// Gives the layer of that kind, which `op` belongs to, one of the `sizes`: the first, unless it has another.
void fitLayer(Made& made, OpId op, std::string_view kind, const std::string& setting, const Shape& sizes,
              Renewal renewal = Renewal::OfOwnWeights) {
    const Snapshot model = made.model;
    const Shapes shapes = inferShapes(*model);
    const LayerTree tree = findLayers(*model, model->mainGraph, shapes);
    const LayerBox* layer = op ? tree.boxOf(op) : nullptr;
    if (!layer || layer->def->kind != kind || std::ranges::contains(sizes, layer->settings.integer(setting)) ||
        !std::ranges::all_of(layer->weights, [&](const LayerWeights& weights) {
            return renewal == Renewal::OfAnyWeights || isMadeHere(*model, weights.tensor);
        }))
        return;
    made.model =
        setLayerSetting(model, tree.opsOf(*layer), setting, std::to_string(sizes.front()), false, shapes, {}).model;
    made.news += text("{}{} now has {} {}, to fit the data.", made.news.empty() ? "" : " ", layer->title,
                      withSeparators(sizes.front()), setting);
}

std::vector<std::string> startingLayers(const DataForm& form, bool reconstructs) {
    const std::string last = text("Dense {}", form.outputs);
    if (form.isText)
        return {"Embedding", "Positions", "Transformer block x3", "LayerNorm", last};
    std::vector<std::string> layers;
    if (isPicture(form.example) && !reconstructs)
        for (int64_t side = std::min(form.example[1], form.example[2]), width = 16; side > 4 && layers.size() < 12;
             side /= 2, width *= 2)
            layers.append_range(std::vector<std::string>{text("Conv2d {}", width), "Relu", "MaxPool2d"});
    const bool hasConvolutions = !layers.empty();
    if (form.example.size() > 1)
        layers.emplace_back("Flatten");
    const std::string hidden = text("Dense {}", elementCount(form.example) > 32 ? 128 : 32);
    if (reconstructs)
        layers.append_range(std::vector<std::string>{
            hidden, "Relu", text("Dense {}", std::clamp<int64_t>(form.outputs / 8, 2, 16)), hidden, "Relu"});
    else if (!hasConvolutions)
        layers.append_range(std::vector<std::string>{hidden, "Relu", hidden, "Relu"});
    layers.push_back(last);
    return layers;
}

} // namespace

Made useData(const Snapshot& model, const DataSource& source, const DataForm& form) {
    TrainingSetup setup = trainingSetupOf(*model);
    setup.data = source;
    Made made{withInputFor(orFail(setTrainingSetup(model, setup)), form)};
    if (made.model->main().inputs.size() > model->main().inputs.size())
        made.parts = {Part::source(made.model->main().inputs.back().tensor)};
    return made;
}

Made fitToData(const Snapshot& model, const DataForm& form) {
    Made made{withInputFor(model, form)};
    const std::vector<Declaration> inputs = openInputs(*made.model);
    if (inputs.empty() || (made.model->main().outputs.empty() && markedLosses(*made.model).empty()))
        return made;
    const TensorId scores = predictionsOf(*made.model);
    Shape widths{form.outputs};
    widths.append_range(form.otherOutputs);
    // A model that goes on from its weights may know more classes than this data has.
    if (scores && std::ssize(annotationsOf((*made.model)[scores]).labels) > form.outputs)
        widths.push_back(std::ssize(annotationsOf((*made.model)[scores]).labels));
    if (const std::vector<Port> readers = (*made.model)[inputs.front().tensor].readers; form.isText && !readers.empty())
        fitLayer(made, readers.front().op, "embedding", "rows", widths);
    fitLayer(made, scoringOpOf(*made.model), "dense", "outputs", widths);
    return made;
}

Made fineTune(const Snapshot& given, const DataForm& form) {
    Made made{given};
    fitLayer(made, scoringOpOf(*given), "dense", "outputs", {form.outputs}, Renewal::OfAnyWeights);
    const Snapshot model = made.model;
    const LayerTree tree = findLayers(*model, model->mainGraph, inferShapes(*model));
    const OpId scoring = scoringOpOf(*model);
    const LayerBox* last = scoring ? tree.boxOf(scoring) : nullptr;
    if (!last || last->def->kind != "dense")
        fail("The model does not end in a dense layer. Add one, or select the layers to keep and freeze them.");
    std::set<TensorId> learning;
    for (const LayerWeights& weights : last->weights)
        for (const TensorId tensor : {weights.tensor, weights.bias})
            if (tensor)
                learning.insert(beforeIdentities(*model, tensor));
    ModelEdit edit(model);
    for (const TensorId weights : model->main().weights)
        if (const bool learns = learning.contains(weights); learns != isParameter(*model, weights))
            annotate(edit.change(weights), [&](TensorAnnotations& notes) { notes.trainable = learns; });
    made.model = edit.finish();
    made.news += text("{}All layers but the last are frozen.", made.news.empty() ? "" : " ");
    return made;
}

Made addStartingNetwork(const Snapshot& drawn, const DataForm& form) {
    ModelEdit bare(emptyModel());
    annotate(bare.changeModel(), [&](ModelAnnotations& notes) {
        const ModelAnnotations& kept = annotationsOf(*drawn);
        notes = {
            .training = kept.training, .ipu = kept.ipu, .lesson = kept.lesson, .runs = kept.runs, .files = kept.files};
    });
    Snapshot model = withInputFor(bare.finish(), form);
    TensorId last = model->main().inputs.front().tensor;
    for (const std::string& typed : startingLayers(form, trainingSetupOf(*drawn).reconstructs == true)) {
        const PaletteQuery query = PaletteQuery::read(typed);
        const Placement placement{.after = last, .input = inferShapes(*model).type(last), .sizes = query.sizes};
        model = orFail(addFromPalette(model, *searchPalette(query.words).front(), placement)).model;
        last = (*model)[model->main().ops.back()].result(0);
    }
    model = orFail(addFromPalette(model, *findPaletteEntry("Output"), {.after = last})).model;
    return {fitToData(model, form).model};
}

std::string describeStartingNetwork(const DataForm& form, bool reconstructs) {
    const std::vector<std::string> layers = startingLayers(form, reconstructs);
    const auto countOf = [&](std::string_view kind) {
        return std::ranges::count_if(layers, [&](const std::string& layer) { return layer.starts_with(kind); });
    };
    if (form.isText)
        return "an embedding, positions, three transformer blocks and a dense layer";
    return (countOf("Conv") > 0 ? counted(countOf("Conv"), "convolution") + " and " : "") +
           counted(countOf("Dense"), "dense layer") + (reconstructs ? " with a narrow middle" : "");
}

Snapshot startAfresh(const Snapshot& model) {
    std::set<Stored> kept;
    for (const Snapshot& run : runsOf(*model))
        for (const TensorId weights : run->main().weights)
            kept.insert((*run)[weights].data);
    std::vector<TensorId> trained = model->main().weights;
    std::erase_if(trained, [&](TensorId weights) {
        return !isMadeHere(*model, weights) || !kept.contains((*model)[weights].data) ||
               !(isParameter(*model, weights) ||
                 (isRunningStatistic(*model, weights) && !annotationsOf((*model)[weights]).trainable));
    });
    if (trained.empty())
        return model;
    ModelEdit edit(model);
    for (const TensorId weights : trained) {
        const Tensor& tensor = (*model)[weights];
        edit.setData(weights, initialWeights(*annotationsOf(tensor).initialiser, tensor.data->type(),
                                             tensor.data->shape(), fanInOf(*model, weights)));
    }
    const bool keepsSome = std::ranges::any_of(model->main().weights, [&](TensorId weights) {
        return isMadeHere(*model, weights)
                   ? annotationsOf((*model)[weights]).trainable == false && !isRunningStatistic(*model, weights)
                   : isParameter(*model, weights);
    });
    for (const TensorId tensor : keepsSome ? std::vector<TensorId>() : tensorsOf(*model, model->mainGraph))
        if (const TensorAnnotations& marks = annotationsOf((*model)[tensor]);
            !marks.labels.empty() || !marks.columns.empty())
            annotate(edit.change(tensor), [&](TensorAnnotations& notes) {
                notes.columns.clear();
                if ((*model)[tensor].isInput)
                    notes.labels.clear();
            });
    return edit.finish();
}

} // namespace tensorloom
