#include "engine/training/setup_edits.h"

#include "engine/graph/literals.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"

#include <cmath>

namespace tensorloom {
namespace {

constexpr int64_t kMostEpochs = 1'000'000;
constexpr int64_t kLargestSide = 1024;
constexpr int64_t kLongestContext = 4096;

Snapshot withFlag(const Snapshot& model, TensorId tensor, std::optional<bool> TensorAnnotations::* flag, bool isSet) {
    ModelEdit edit(model);
    annotate(edit.change(tensor),
             [&](TensorAnnotations& notes) { notes.*flag = isSet ? std::optional(true) : std::nullopt; });
    return edit.finish();
}

} // namespace

Result<void> checkSetup(const TrainingSetup& setup) {
    if (!(setup.rate > 0) || std::isinf(static_cast<float>(setup.rate)))
        return failure("The learning rate must be a number above 0, and is {}.", setup.rate);
    if (!(setup.momentum >= 0 && setup.momentum < 1))
        return failure("The momentum must be at least 0 and below 1, and is {}.", setup.momentum);
    if (const double decay = setup.weightDecay.value_or(0); !(decay >= 0) || std::isinf(decay))
        return failure("The weight decay must be a number of at least 0, and is {}.", decay);
    if (setup.batch < 1)
        return failure("A batch must hold at least 1 example, and holds {}.", setup.batch);
    if (setup.epochs < 1 || setup.epochs > kMostEpochs)
        return failure("The epochs must number from 1 to {}, and are {}.", withSeparators(kMostEpochs), setup.epochs);
    if (!(setup.validation >= 0 && setup.validation < 1))
        return failure("The share that is held out must be at least 0 and below 1, and is {}.", setup.validation);
    if (setup.warmUp.value_or(0) < 0 || setup.patience.value_or(1) < 1)
        return failure("The {}.", setup.warmUp.value_or(0) < 0 ? "warm-up cannot be negative"
                                                               : "patience must be at least 1 epoch");
    if (const double clip = setup.clip.value_or(1); !(clip > 0) || std::isinf(static_cast<float>(clip)))
        return failure("The norm to clip gradients at must be a number above 0, and is {}.", clip);
    if (const int64_t side = setup.data.side.value_or(2); side < 2 || side > kLargestSide)
        return failure("A picture's side must be from 2 to {} pixels, and is {}.", kLargestSide, side);
    if (setup.data.context < 1 || setup.data.context > kLongestContext)
        return failure("The context must be from 1 to {} tokens, and is {}.", kLongestContext, setup.data.context);
    if (setup.memoryBudget.value_or(0) < 0)
        return failure("The memory budget cannot be negative.");
    return {};
}

Snapshot withTrainingSetup(const Snapshot& model, const TrainingSetup& setup) {
    if (setup == trainingSetupOf(*model))
        return model;
    ModelEdit edit(model);
    annotate(edit.changeModel(),
             [&](ModelAnnotations& notes) { notes.training = std::make_shared<const TrainingSetup>(setup); });
    return edit.finish();
}

Result<Snapshot> setTrainingSetup(const Snapshot& model, const TrainingSetup& setup) {
    return checkSetup(setup).transform([&] { return withTrainingSetup(model, setup); });
}

Result<Snapshot> markLoss(const Snapshot& model, TensorId tensor, bool isLoss) {
    if (isLoss && (!(*model)[tensor].producer.op || (*model)[tensor].graph != model->mainGraph))
        return std::unexpected(problemAt(*model, tensor, "Only a result in the main graph can be a loss."));
    return withFlag(model, tensor, &TensorAnnotations::isLoss, isLoss);
}

Snapshot setStopsGradient(const Snapshot& model, TensorId tensor, bool stops) {
    return withFlag(model, tensor, &TensorAnnotations::stopsGradient, stops);
}

Result<Snapshot> setFrozen(const Snapshot& model, std::span<const TensorId> tensors, bool isFrozen) {
    ModelEdit edit(model);
    bool hasChanged = false;
    for (const TensorId tensor : tensors) {
        const Tensor& record = (*model)[tensor];
        if (isFrozen ? !isParameter(*model, tensor) : annotationsOf(record).trainable != false)
            continue;
        annotate(edit.change(tensor), [&](TensorAnnotations& notes) { notes.trainable = !isFrozen; });
        hasChanged = true;
    }
    if (!hasChanged)
        return failure("The selection has no {}.", isFrozen ? "parameters to freeze" : "frozen weights");
    return edit.finish();
}

std::map<TensorId, Stored> weightsToRestore(const Model& model, const Model& former) {
    std::map<TensorId, Stored> weights;
    for (const TensorId id : model.main().weights) {
        const Stored data = former.tensors.find(id) ? literalValue(former, id) : nullptr;
        const Stored& present = model[id].data;
        if (data && present != data && present->shape() == data->shape() && present->type() == data->type())
            weights[id] = data;
    }
    return weights;
}

Result<Snapshot> takeWeights(const Snapshot& model, const std::map<TensorId, Stored>& weights) {
    ModelEdit edit(model);
    for (const auto& [id, data] : weights) {
        const Stored& present = (*model)[id].data;
        if (!present || present->shape() != data->shape() || present->type() != data->type())
            return std::unexpected(problemAt(*model, id, "It is no weights of that type and shape."));
        edit.setData(id, data);
    }
    return weights.empty() ? model : edit.finish();
}

} // namespace tensorloom
