#include "engine/targets/pytorch/training_script.h"

#include "engine/base/platform.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/pytorch/safetensors.h"
#include "engine/training/loss.h"
#include "engine/training/optimiser.h"
#include "engine/training/picture_data.h"
#include "engine/training/trainer.h"

namespace tensorloom::pytorch {
namespace {

constexpr unsigned char kTrainingTemplate[] = {
#include "train.py.inc"
};

// Our losses read the scores before the model's own Softmax or Sigmoid.
std::string lossCode(const Model& model, const Task& task) {
    using enum TrainingSetup::Loss;
    const OpId squashing = markedLosses(model).empty() ? squashingOpOf(model) : OpId{};
    const bool sharesOut = squashing && model[squashing].is(Trait::SharesOut);
    const std::string scores =
        sharesOut && !model[squashing].is("LogSoftmax") ? "outputs.clamp(min=1e-38).log()" : "outputs";
    constexpr const char* kDistances[] = {"mse_loss", "l1_loss", "huber_loss"};
    switch (task.loss) {
    case Automatic: return "outputs.sum()";
    case CrossEntropy:
        return text("F.cross_entropy({}{}, targets.long())", scores, task.predictsTokens ? ".transpose(1, 2)" : "");
    case BinaryCrossEntropy:
        return text("F.binary_cross_entropy{}(outputs, targets.float().reshape_as(outputs))",
                    squashing && !sharesOut ? "" : "_with_logits");
    default:
        return text("F.{}(outputs, targets.float().reshape_as(outputs))",
                    kDistances[std::to_underlying(task.loss) - std::to_underlying(SquaredError)]);
    }
}

std::string optimiserCode(const TrainingSetup& setup) {
    const bool isSgd = setup.optimiser == TrainingSetup::Optimiser::Sgd;
    return text("torch.optim.{}(parameters, RATE, {}, weight_decay={})",
                isSgd                                               ? "SGD"
                : setup.optimiser == TrainingSetup::Optimiser::Adam ? "Adam"
                                                                    : "AdamW",
                isSgd ? text("momentum={}", setup.momentum) : text("betas=({}, {})", setup.momentum, kAdamSecondBeta),
                weightDecayOf(setup));
}

void writeExamples(const Trainer& trainer, const std::filesystem::path& path) {
    Task task = *trainer.task();
    if (task.inputs.type() == ElementType::UInt8 && isFloat(task.inputType.element))
        task.inputType.element = ElementType::UInt8;
    std::vector<std::pair<std::string, Array>> arrays;
    for (const auto& [name, examples] : {std::pair{"training", trainer.order()}, {"held_out", task.heldOut}})
        if (!examples.empty()) {
            arrays.emplace_back(text("{}_inputs", name), task.inputsOf(examples));
            arrays.emplace_back(text("{}_targets", name),
                                task.targetsOf(examples, {task.reconstructs ? task.inputType.element
                                                          : task.classNames.empty() && isFloat(task.targets.type())
                                                              ? ElementType::Float32
                                                              : ElementType::Int64}));
        }
    writeSafetensors(path, arrays);
}

} // namespace

void writeTrainingScript(const Snapshot& model, const DataOptions& data, std::span<const std::string> frozen,
                         const std::filesystem::path& folder) {
    const TrainingSetup setup = trainingSetupOf(*model);
    const std::unique_ptr<Trainer> trainer =
        orFail(Trainer::make(model, orFail(loadData(setup.data, data)), cpuBackend()));
    const Task& task = *trainer->task();
    if (task.fixedBatch || markedLosses(*model).size() > 1)
        fail("{}", task.fixedBatch
                       ? "The model's batch is fixed, so it cannot be shared among processes. Free it first."
                       : "The model has several losses.");
    const bool takesTargets = task.loss == TrainingSetup::Loss::Automatic && openInputs(*model).size() > 1;
    const bool augments = isPicture(*task.inputType.shape()) && !task.reconstructs;
    constexpr const char* kShares[] = {"1.0", "(1 + math.cos(math.pi * done)) / 2", "1 - done",
                                       "1.0 if done < 0.5 else 0.1 if done < 0.75 else 0.01"};
    const auto orNone = [](const auto& value) { return value ? text("{}", *value) : "None"; };
    std::string script(reinterpret_cast<const char*>(kTrainingTemplate), sizeof kTrainingTemplate);
    for (const auto& [start, value] : std::initializer_list<std::pair<std::string_view, std::string>>{
             {"\nEPOCHS = ", text("{}", setup.epochs)},
             {"\nBATCH = ", text("{}", setup.batch)},
             {"\nRATE = ", text("{}", setup.rate)},
             {"\nWARM_UP = ", text("{}", std::max<int64_t>(1, setup.warmUp.value_or(1)))},
             {"\nCLIP: float | None = ", orNone(setup.clip)},
             {"\nPATIENCE: int | None = ", orNone(setup.patience)},
             {"\nSEED = ", text("{}", setup.seed)},
             {"\nSHIFTS = ", augments && setup.augmentation != TrainingSetup::Augmentation::None ? "True" : "False"},
             {"\nFLIPS = ",
              augments && setup.augmentation == TrainingSetup::Augmentation::ShiftsAndFlips ? "True" : "False"},
             {"\nFROZEN: list[str] = ", frozen.empty() ? "[]" : "[\"" + joined(frozen, "\", \"") + "\"]"},
             {"\n    outputs = ", takesTargets ? "net(inputs, targets)" : "net(inputs)"},
             {"\n    loss = ", lossCode(*model, task)},
             {"\n    share = ", kShares[std::to_underlying(setup.schedule)]},
             {"\n    optimiser = ", optimiserCode(setup)}}) {
        const size_t at = script.find(start) + start.size();
        script.replace(at, script.find('\n', at) - at, value);
    }
    writeExamples(*trainer, folder / "data.safetensors");
    orFail(writeFile(folder / "train.py", script));
}

} // namespace tensorloom::pytorch
