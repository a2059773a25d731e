#include "ui/features/train/training_fields.h"

#include "engine/analysis/backward_report.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/training/gathered_weights.h"
#include "ui/document/navigation.h"
#include "ui/workbench/sheet.h"

namespace tensorloom::ui {
namespace {

constexpr double kMebibyte = 1 << 20;

// `unit`, where given, is what one of the typed number stands for.
Field& addSetting(Sheet& sheet, const QString& label, const char* key, const std::string& value, const QString& tip,
                  std::optional<double> unit = {}) {
    return sheet.editable(Field::Kind::Text, label, value, tip, [=](const std::string& typed) {
        if (!unit || typed.empty())
            return Edit("set_training", oneField(key, typed));
        const double amount = readDouble(qs(typed).remove('%').toStdString()) * *unit;
        return Edit("set_training", oneField(key, text("{}", *unit > 1 ? std::round(amount) : amount)));
    });
}

template <class Enum>
void addChoice(Sheet& sheet, const char* key, const QString& tip, Enum present, const QStringList& titles) {
    std::vector<Argument> values;
    for (const std::string_view name : kNamesOf<Enum>)
        values.push_back(oneField(key, name));
    sheet.choice(key, tip, titles, std::to_underlying(present), {"set_training"}, values);
}

void offerFreezing(Sheet& sheet, const std::vector<OpId>& ops) {
    GatheredWeights weights;
    for (const OpId op : ops)
        weights.addReadBy(sheet.model, op);
    std::vector<TensorId> all = weights.trained;
    all.append_range(weights.frozen);
    const int shown = weights.frozen.empty() ? 0 : weights.trained.empty() ? 1 : -1;
    if (!all.empty())
        sheet.choice("weights are", "Training leaves frozen weights as they are", {"trained", "frozen"}, shown,
                     Edit("set_frozen", all), {toArgument(false), toArgument(true)});
}

std::string wordsFor(LossRelation relation) {
    constexpr const char* kWords[] = {"leads to it", "follows from it", "serves the backward pass",
                                      "unrelated; runs before it"};
    return kWords[std::to_underlying(relation)];
}

} // namespace

void markForRecomputing(Document& document, std::span<const OpId> ops, std::optional<bool> recomputes) {
    if (ops.empty())
        return document.refuse({.message = "Only what an op makes can be recomputed."});
    document.apply({"set_recomputed", ops, recomputes});
    if (recomputes == true)
        showBackwardPass(document, true);
}

void describeTrainingSetup(Sheet& sheet, int64_t setAside) {
    const TrainingSetup now = trainingSetupOf(sheet.model);
    addSetting(sheet, "learning rate", "rate", text("{}", now.rate),
               "How far each step moves the weights. It can be changed during a run.");
    addSetting(sheet, "epochs", "epochs", text("{}", now.epochs), "Passes over the examples. Raise it to train on.");
    addSetting(sheet, "batch", "batch", text("{}", now.batch), "Examples in each step");
    addChoice(sheet, "optimiser", "How gradients change the weights", now.optimiser, {"Adam", "AdamW", "SGD"});
    addChoice(sheet, "schedule", "How the learning rate falls over the run", now.schedule,
              {"constant", "cosine", "linear", "steps"});
    addSetting(sheet, "patience", "patience", now.patience ? text("{}", *now.patience) : "",
               "Stops after so many epochs without a better held-out loss, and keeps the best weights")
        .placeholder = "none";
    if (const std::vector<TensorId> marked = markedLosses(sheet.model); marked.empty())
        addChoice(sheet, "loss", "How the first output is judged. A tensor that is marked as the loss takes its place.",
                  now.loss,
                  {"automatic", "cross-entropy", "binary cross-entropy", "squared error", "absolute error", "Huber"});
    else
        sheet.figure("loss", sheet.model[marked.front()].name + (marked.size() > 1 ? " + …" : ""),
                     "The tensors that are marked as the loss");
    addSetting(sheet, "momentum", "momentum", text("{}", now.momentum),
               "How much of the last step's direction is kept");
    addSetting(sheet, "weight decay", "weight_decay", now.weightDecay ? text("{}", *now.weightDecay) : "",
               "How strongly weights are pulled towards zero")
        .placeholder = now.optimiser == TrainingSetup::Optimiser::AdamW ? "0.01" : "none";
    addSetting(sheet, "warm-up", "warm_up", now.warmUp ? text("{}", *now.warmUp) : "",
               "Steps over which the learning rate rises")
        .placeholder = "none";
    addSetting(sheet, "clip at", "clip", now.clip ? text("{}", *now.clip) : "",
               "The largest norm of all gradients together")
        .placeholder = "none";
    addChoice(sheet, "start",
              "Whether a new run draws the weights anew, or goes on from the last. Those from a file always stay.",
              now.start, {"afresh", "as they are"});
    if (setAside > 0)
        sheet.figure("held out", withSeparators(setAside), "The data set keeps these apart itself, as its test set");
    else
        addSetting(sheet, "held out (%)", "validation", text("{:g}", 100 * now.validation),
                   "The examples that judge the model and are never trained on", 0.01);
    addSetting(sheet, "seed", "seed", text("{}", now.seed), "The same seed gives the same split, order and dropout");
    addSetting(sheet, "memory (MiB)", "memory_budget",
               now.memoryBudget ? text("{:g}", static_cast<double>(*now.memoryBudget) / kMebibyte) : "",
               "Ops are recomputed until a step's peak is within this. The timeline shows what that costs.", kMebibyte)
        .placeholder = "no limit";
}

void describeGradientsOf(Sheet& sheet, const std::vector<OpId>& ops) {
    static const QStringList kChoices{"as needed", "recomputed", "kept"};
    if (sheet.model[ops.front()].graph != sheet.model.mainGraph)
        return;
    const auto choiceOf = [&](OpId op) {
        const std::optional<bool> mark = annotationsOf(sheet.model[op]).recomputes;
        return kChoices[!mark ? 0 : *mark ? 1 : 2];
    };
    sheet.heading("Backward pass");
    offerFreezing(sheet, ops);
    sheet.add({Field::Kind::Choice, "results are", sharedBy(ops, choiceOf).value_or(""),
               "Whether the backward pass reads results that were kept, or computes them again to save memory",
               [&document = sheet.document, ops](const std::string& choice) {
                   markForRecomputing(document, ops,
                                      qs(choice) == kChoices[0] ? std::nullopt
                                                                : std::optional(qs(choice) == kChoices[1]));
               },
               "several", kChoices});
    if (const BackwardReport* backward = sheet.document.analysis().backward().get();
        backward && ops.size() == 1 && backward->relations.contains(ops.front()))
        sheet.figure("the loss", wordsFor(backward->relations.at(ops.front())), "This op's relation to the loss");
}

void describeGradientOf(Sheet& sheet, TensorId tensor) {
    static const QStringList kChoices{"passes", "stops here", "starts here (a loss)"};
    if (!sheet.model[tensor].producer.op)
        return;
    const TensorAnnotations& marks = annotationsOf(sheet.model[tensor]);
    const auto mark = [&document = sheet.document, tensor](const std::string& choice) {
        document.applyAll("Set gradient",
                          {{"set_stops_gradient", tensor, qs(choice) == kChoices[1]},
                           {"set_loss", tensor, qs(choice) == kChoices[2]}},
                          "gradient");
    };
    sheet.add({Field::Kind::Choice,
               "gradient",
               kChoices[marks.isLoss          ? 2
                        : marks.stopsGradient ? 1
                                              : 0],
               "What the backward pass does at this tensor",
               mark,
               {},
               kChoices});
}

} // namespace tensorloom::ui
