#include "ui/training/training_fields.h"

#include "engine/graph/queries.h"
#include "engine/training/setup_edits.h"
#include "ui/panels/inspector/sheet.h"
#include "ui/training/backward_report.h"
#include "ui/training/training_commands.h"

namespace tensorloom::ui {
namespace {

using Change = std::function<void(TrainingSetup&, const std::string& typed)>;

const QStringList kLossTitles{"automatic",     "cross-entropy",  "binary cross-entropy",
                              "squared error", "absolute error", "Huber"};
const QStringList kOptimiserTitles{"Adam", "AdamW", "SGD"};
constexpr double kMebibyte = 1 << 20;

double numberIn(const std::string& typed) {
    constexpr double kLargest = 1e12;
    bool isNumber = false;
    const double number = qs(typed).trimmed().remove('%').toDouble(&isNumber);
    if (!isNumber || !(std::abs(number) <= kLargest))
        fail("'{}' is not a number such as 0.01.", typed);
    return number;
}

int64_t wholeNumberIn(const std::string& typed) {
    if (numberIn(typed) != std::floor(numberIn(typed)))
        fail("'{}' is not a whole number.", typed);
    return static_cast<int64_t>(numberIn(typed));
}

Field& addSetting(Sheet& sheet, Field::Kind kind, const QString& label, const std::string& value, const QString& tip,
                  const Change& change) {
    return sheet.editable(kind, label, value, tip, [change](const Snapshot& model, const std::string& typed) {
        TrainingSetup setup = trainingSetupOf(*model);
        change(setup, typed);
        return setTrainingSetup(model, setup);
    });
}

template <class Enum>
void addChoice(Sheet& sheet, const QString& label, const QString& tip, Enum TrainingSetup::* member,
               const QStringList& titles) {
    addSetting(sheet, Field::Kind::Choice, label,
               titles[std::to_underlying(trainingSetupOf(sheet.model).*member)].toStdString(), tip,
               [=](TrainingSetup& setup, const std::string& title) {
                   setup.*member = static_cast<Enum>(titles.indexOf(qs(title)));
               })
        .items = titles;
}

std::string wordsFor(LossRelation relation) {
    constexpr const char* kWords[] = {"leads to it", "follows from it", "serves the backward pass",
                                      "unrelated; runs before it"};
    return kWords[std::to_underlying(relation)];
}

} // namespace

void describeTrainingSetup(Sheet& sheet) {
    using enum Field::Kind;
    using Typed = const std::string&;
    const TrainingSetup now = trainingSetupOf(sheet.model);
    addSetting(sheet, Text, "learning rate", text("{}", now.rate),
               "How far each step moves the weights. It can be changed during a run.",
               [](TrainingSetup& setup, Typed typed) { setup.rate = numberIn(typed); });
    addSetting(sheet, Text, "epochs", text("{}", now.epochs), "Passes over the examples. Raise it to train on.",
               [](TrainingSetup& setup, Typed typed) { setup.epochs = wholeNumberIn(typed); });
    addSetting(sheet, Text, "batch", text("{}", now.batch), "Examples in each step",
               [](TrainingSetup& setup, Typed typed) { setup.batch = wholeNumberIn(typed); });
    addChoice(sheet, "optimiser", "How gradients change the weights", &TrainingSetup::optimiser, kOptimiserTitles);
    if (const std::vector<TensorId> marked = markedLosses(sheet.model); marked.empty())
        addChoice(sheet, "loss", "How the first output is judged. A tensor that is marked as the loss takes its place.",
                  &TrainingSetup::loss, kLossTitles);
    else
        sheet.figure("loss", sheet.model[marked.front()].name + (marked.size() > 1 ? " + …" : ""),
                     "The tensors that are marked as the loss");
    addSetting(sheet, Text, "momentum", text("{}", now.momentum), "How much of the last step's direction is kept",
               [](TrainingSetup& setup, Typed typed) { setup.momentum = numberIn(typed); });
    addSetting(sheet, Text, "weight decay", now.weightDecay ? text("{}", *now.weightDecay) : "",
               "How strongly weights are pulled towards zero",
               [](TrainingSetup& setup, Typed typed) {
                   setup.weightDecay = typed.empty() ? std::nullopt : std::optional(numberIn(typed));
               })
        .placeholder = now.optimiser == TrainingSetup::Optimiser::AdamW ? "0.01" : "none";
    addSetting(sheet, Text, "held out (%)", text("{:g}", 100 * now.validation),
               "The examples that judge the model and are never trained on, unless the data sets its own aside",
               [](TrainingSetup& setup, Typed typed) { setup.validation = numberIn(typed) / 100; });
    addSetting(sheet, Text, "seed", text("{}", now.seed), "The same seed gives the same split, order and dropout",
               [](TrainingSetup& setup, Typed typed) { setup.seed = static_cast<uint32_t>(wholeNumberIn(typed)); });
    addSetting(sheet, Text, "targets", now.data.targets,
               "Their column in a table, their array in a .npz file, or a file of their own",
               [](TrainingSetup& setup, Typed typed) { setup.data.targets = typed; })
        .placeholder = "guessed";
    addSetting(sheet, Text, "memory (MiB)",
               now.memoryBudget ? text("{:g}", static_cast<double>(*now.memoryBudget) / kMebibyte) : "",
               "Ops are recomputed until a step's peak is within this. The timeline shows what that costs.",
               [](TrainingSetup& setup, Typed typed) {
                   setup.memoryBudget =
                       typed.empty() ? std::nullopt : std::optional(static_cast<int64_t>(numberIn(typed) * kMebibyte));
               })
        .placeholder = "no limit";
}

void describeGradientsOf(Sheet& sheet, const std::vector<OpId>& ops) {
    static const QStringList kChoices{"as needed", "recomputed", "kept"};
    if (ops.empty() || sheet.model[ops.front()].graph != sheet.model.mainGraph)
        return;
    const auto choiceOf = [&](OpId op) {
        const std::optional<bool> mark = annotationsOf(sheet.model[op]).recomputes;
        return kChoices[!mark ? 0 : *mark ? 1 : 2];
    };
    const bool isShared = std::ranges::all_of(ops, [&](OpId op) { return choiceOf(op) == choiceOf(ops.front()); });
    sheet.heading("Backward pass");
    sheet.add({Field::Kind::Choice, "results are", isShared ? choiceOf(ops.front()) : "",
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
    sheet
        .editable(Field::Kind::Choice, "gradient",
                  kChoices[marks.isLoss          ? 2
                           : marks.stopsGradient ? 1
                                                 : 0]
                      .toStdString(),
                  "What the backward pass does at this tensor",
                  [tensor](const Snapshot& model, const std::string& choice) {
                      return markLoss(setStopsGradient(model, tensor, qs(choice) == kChoices[1]), tensor,
                                      qs(choice) == kChoices[2]);
                  })
        .items = kChoices;
}

} // namespace tensorloom::ui
