// grad and train

#include "app/cli/commands.h"
#include "app/cli/ipu_flags.h"
#include "engine/base/interruption.h"
#include "engine/commands/edit.h"
#include "engine/edits/data_fitting.h"
#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/targets/backends.h"
#include "engine/training/csv.h"
#include "engine/training/data_paths.h"
#include "engine/training/runs.h"
#include "engine/training/setup_edits.h"
#include "engine/training/trainer.h"

#include <iostream>

namespace tensorloom::cli {
namespace {

// Each setting that is not given stays as the model's own set-up has it.
struct TrainingFlags {
    std::filesystem::path output;
    std::vector<std::string> losses;
    bool writesStep = false;
    std::optional<std::string> data, targets, optimiser, schedule, augmentation, tokens;
    std::optional<double> rate, momentum, weightDecay, validation, clip;
    std::optional<int64_t> batch, epochs, memoryBudget, warmUp, patience, side, context;
    std::optional<uint32_t> seed;
    std::optional<bool> prepares;
    std::vector<std::string> leftOut;
    DeviceFlags device;
};

// A loss is a tensor of the model, or else one of the usual kinds.
Snapshot withSetup(const Call& call, const TrainingFlags& flags) {
    Snapshot model = call.model;
    TrainingSetup setup = trainingSetupOf(*model);
    for (const TensorId marked : flags.losses.empty() ? std::vector<TensorId>() : markedLosses(*model))
        model = orFail(applyEdit(model, {"set_loss", marked, false}));
    for (const std::string& loss : flags.losses) {
        const auto* kind = std::ranges::find(TrainingSetup::kLossNames, lowerCase(loss));
        if (kind != std::end(TrainingSetup::kLossNames) && !findTensor(*model, model->mainGraph, loss))
            setup.loss = static_cast<TrainingSetup::Loss>(kind - TrainingSetup::kLossNames);
        else
            model = orFail(applyEdit(model, {"set_loss", loss, true}));
    }
    if (flags.data)
        setup.data = {*flags.data};
    if (flags.optimiser)
        setup.optimiser = chosen<TrainingSetup::Optimiser>(*flags.optimiser);
    setup.data.targets = flags.targets.value_or(setup.data.targets);
    setup.rate = flags.rate.value_or(setup.rate);
    setup.momentum = flags.momentum.value_or(setup.momentum);
    setup.weightDecay = flags.weightDecay ? flags.weightDecay : setup.weightDecay;
    setup.validation = flags.validation.value_or(setup.validation);
    setup.batch = flags.batch.value_or(setup.batch);
    setup.epochs = flags.epochs.value_or(setup.epochs);
    setup.seed = flags.seed.value_or(setup.seed);
    setup.memoryBudget = flags.memoryBudget ? flags.memoryBudget : setup.memoryBudget;
    setup.schedule = flags.schedule.transform(chosen<TrainingSetup::Schedule>).value_or(setup.schedule);
    setup.augmentation = flags.augmentation.transform(chosen<TrainingSetup::Augmentation>).value_or(setup.augmentation);
    setup.warmUp = flags.warmUp ? flags.warmUp : setup.warmUp;
    setup.patience = flags.patience ? flags.patience : setup.patience;
    setup.clip = flags.clip ? flags.clip : setup.clip;
    setup.data.prepares = flags.prepares ? flags.prepares : setup.data.prepares;
    setup.data.side = flags.side ? flags.side : setup.data.side;
    setup.data.tokens = flags.tokens.transform(chosen<DataSource::Tokens>).value_or(setup.data.tokens);
    setup.data.context = flags.context.value_or(setup.data.context);
    for (const std::string& column : flags.leftOut)
        setup.data.columns[column] = DataSource::Use::LeftOut;
    if (const Result<void> valid = checkSetup(setup); !valid)
        throw CLI::ValidationError(valid.error().message);
    return orFail(applyEdit(model, {"set_training", setup}));
}

void writeGradients(const Call& call, const TrainingFlags& flags) {
    const Snapshot model = withSetup(call, flags);
    Snapshot written;
    Recomputation figures;
    if (flags.writesStep || flags.optimiser) {
        const TrainingStep step =
            orFail(makeTrainingStep(model, {.hasOptimiser = flags.optimiser.has_value(), .sizes = call.sizes}));
        written = forExport(step);
        figures = step.recomputation;
    } else {
        const Recomputed recomputed = orFail(
            recompute(orFail(withGradientOutputs(model, {})), {trainingSetupOf(*model).memoryBudget, call.sizes}));
        written = recomputed.model;
        figures = recomputed.figures;
    }
    printNotices(orFail(exportModel(written, flags.output)));

    Json json{{"written", flags.output.string()}, {"outputs", Json::array()}};
    for (const Declaration& output : written->main().outputs)
        json["outputs"].push_back((*written)[output.tensor].name);
    if (figures.peakBytesBefore > 0)
        json["recomputation"] = {{"ops", figures.ops.size()},
                                 {"peak_bytes_before", figures.peakBytesBefore},
                                 {"peak_bytes", figures.peakBytes},
                                 {"multiply_adds_before", figures.multiplyAddsBefore},
                                 {"multiply_adds", figures.multiplyAdds}};
    if (flags.memoryBudget && figures.peakBytes > *flags.memoryBudget)
        printMessage(text("note: The budget of {} is out of reach.", bytesText(*flags.memoryBudget)));
    if (call.wantsJson)
        return printJson(json);
    printLine(
        text("Wrote {}, with {}.", flags.output.string(), counted(std::ssize(written->main().outputs), "output")));
    if (figures.peakBytesBefore > 0)
        printLine(describe(figures));
}

Json jsonOf(const Score& score) {
    return {{"loss", score.loss}, {"accuracy", score.accuracy ? Json(*score.accuracy) : Json()}};
}

std::string scoreText(const Score& score) {
    return text("loss {:.4f}{}", score.loss, score.accuracy ? text(", accuracy {:.2f}%", *score.accuracy * 100) : "");
}

// A model without ops gets a starting network, and one that does not suit the data is fitted to it where that helps.
Snapshot suitedTo(const DataSet& data, const Snapshot& model) {
    if (makeTask(*model, data))
        return model;
    const bool isEmpty = model->main().ops.empty();
    const Result<Made> made =
        attempt([&] { return (isEmpty ? addStartingNetwork : fitToData)(model, formOf(*model, data)); });
    if (!made || !makeTask(*made->model, data))
        return isEmpty ? orFail(made).model : model;
    printMessage(isEmpty ? "note: The model has no ops, so a starting network is trained."
                         : "note: The model's input is fitted to the data. " + made->news);
    return made->model;
}

void train(const Call& call, const TrainingFlags& flags) {
    Snapshot model = flags.device.appliedTo(withSetup(call, flags));
    const TrainingSetup setup = trainingSetupOf(*model);
    if (setup.data.name.empty())
        throw CLI::ValidationError("The model names no data set, so --data is needed.");
    const std::filesystem::path folder = flags.data ? std::filesystem::path() : call.path.parent_path();
    const DataSet data = orFail(loadData(setup.data, {folder, model.get()}));
    for (const std::string& name : flags.leftOut)
        if (!std::ranges::contains(data.columns, columnKey(name),
                                   [](const DataColumn& column) { return columnKey(column.name); }))
            fail("The data has no input column '{}' to leave out.", name);
    model = suitedTo(data, model);
    const std::unique_ptr<Trainer> trainer =
        orFail(Trainer::make(model, data, flags.device.backend(), flags.device.threads));
    flags.device.noteMixingOps(model, call.sizes, true);
    if (!trainer->task()->reading.empty())
        printMessage("note: " + trainer->task()->reading);
    for (const std::string& warning : trainer->task()->warnings)
        printMessage("note: " + warning);
    if (!call.wantsJson)
        printLine(text("{}; {} held out.", describe(data), withSeparators(std::ssize(trainer->task()->heldOut))));

    Json epochs = Json::array();
    const Interruption interruption;
    Result<Score> step;
    while (step && !trainer->isDone() && !interruption.token().stop_requested()) {
        step = trainer->step(interruption.token());
        if (trainer->epochs().size() == epochs.size())
            continue;
        const EpochReport& epoch = trainer->epochs().back();
        epochs.push_back({{"training", jsonOf(epoch.training)},
                          {"held_out", epoch.heldOut ? jsonOf(*epoch.heldOut) : Json()},
                          {"seconds", epoch.seconds}});
        if (!call.wantsJson)
            printLine(text("epoch {}: {}{} ({:.2f} s)", epochs.size(), scoreText(epoch.training),
                           epoch.heldOut ? "; held out: " + scoreText(*epoch.heldOut) : "", epoch.seconds));
    }
    const bool isInterrupted = !trainer->isDone() && interruption.token().stop_requested();
    if (!trainer->hasStepped() && !trainer->divergence()) {
        interruption.resume();
        orFail(step);
    }
    if (const std::optional<Advice> advice = trainer->isDone() && !trainer->divergence() && trainer->examine()
                                                 ? adviceOn(trainer->record())
                                                 : std::nullopt;
        advice && !call.wantsJson)
        printLine(advice->finding + " " + advice->remedy);
    const Snapshot trained = trainer->learned().appliedTo(model);
    printNotices(orFail(saveModel(withDataPathsFrom(trained, folder, flags.output.parent_path()), flags.output)));
    if (call.wantsJson)
        printJson({{"written", flags.output.string()},
                   {"examples", data.size()},
                   {"epochs", epochs},
                   {"diverged", trainer->divergence().has_value()},
                   {"interrupted", isInterrupted}});
    const std::string kept =
        text("The weights after {:.2f} epochs are in {}.", trainer->epochsDone(), flags.output.string());
    if (isInterrupted) {
        printMessage("Training was interrupted. " + kept);
        std::cout.flush();
        interruption.resume();
    }
    if (!step)
        fail("{} {}", step.error().text(), kept);
    if (trainer->divergence())
        fail("{} They are in {}.", trainer->divergence()->message, flags.output.string());
}

void addSharedFlags(CLI::App& command, TrainingFlags& flags) {
    command.add_option("-o,--output", flags.output, "The file to write")->required();
    command
        .add_option("--loss", flags.losses,
                    "A tensor; several add up. For a training step also one of: " +
                        joined(choicesOf<TrainingSetup::Loss>()))
        ->type_name("NAME")
        ->allow_extra_args(false);
    command.add_option("--optimiser,--optimizer", flags.optimiser, "What updates the weights")
        ->transform(CLI::IsMember(choicesOf<TrainingSetup::Optimiser>(), CLI::ignore_case));
    command.add_option("--rate", flags.rate, "The learning rate");
    command.add_option("--momentum", flags.momentum, "SGD's momentum, or Adam's first beta");
    command.add_option("--weight-decay", flags.weightDecay, "0.01 for AdamW by default, else none");
    command.add_option("--clip", flags.clip, "The largest norm of all gradients together");
    command
        .add_option("--memory-budget", flags.memoryBudget,
                    "Recompute ops until the peak is within this, such as 512MiB")
        ->transform(CLI::AsSizeValue(true));
}

} // namespace

void addTrainingCommands(CLI::App& app) {
    const auto flags = std::make_shared<TrainingFlags>();
    CLI::App& grad =
        addCommand(app, "grad", "Write the model with its gradients, or a whole training step", flags, writeGradients);
    addSharedFlags(grad, *flags);
    grad.add_flag("--step", flags->writesStep,
                  "Write a training step, whose weights are inputs; --optimiser implies it");

    CLI::App& command = addCommand(app, "train", "Train on a data set, and write the trained model", flags, train);
    addSharedFlags(command, *flags);
    command.add_option(
        "--data", flags->data,
        "xor, circles, spirals, digits, tales, a folder of pictures, or a .csv, .txt, .npy, .npz or IDX file");
    command.add_option("--targets", flags->targets, "Their column, array or file");
    command.add_option("--epochs", flags->epochs, "Passes over the examples");
    command.add_option("--batch", flags->batch, "Examples in each step");
    command.add_option("--validation", flags->validation, "The share of the examples to hold out");
    command.add_option("--seed", flags->seed, "For the split, the order of the examples, and random ops");
    command.add_option("--schedule", flags->schedule, "How the learning rate falls over the run")
        ->transform(CLI::IsMember(choicesOf<TrainingSetup::Schedule>(), CLI::ignore_case));
    command.add_option("--warm-up", flags->warmUp, "Steps over which the learning rate rises");
    command.add_option("--patience", flags->patience, "Stop after so many epochs without gain, with the best weights");
    command.add_flag("--prepare,!--no-prepare", flags->prepares,
                     "Standardise a table's numbers, and leave out useless columns");
    addListOption(command, "--leave-out", flags->leftOut, "A,B", "Columns that are no inputs");
    command.add_option("--side", flags->side, "Resize pictures to this many pixels each way");
    command.add_option("--augment", flags->augmentation, "Vary the pictures in each step")
        ->transform(CLI::IsMember(choicesOf<TrainingSetup::Augmentation>(), CLI::ignore_case));
    command.add_option("--tokens", flags->tokens, "What a text is cut into")
        ->transform(CLI::IsMember(choicesOf<DataSource::Tokens>(), CLI::ignore_case));
    command.add_option("--context", flags->context, "Tokens in one example of a text");
    flags->device.addTo(command);
}

} // namespace tensorloom::cli
