// How a model is ordered, trained, laid on IPUs and taught with.

#include "engine/autodiff/recompute.h"
#include "engine/commands/command.h"
#include "engine/edits/data_fitting.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/schedule/rules.h"
#include "engine/targets/ipu/placement.h"
#include "engine/training/runs.h"
#include "engine/training/setup_edits.h"
#include "engine/training/trainer.h"

namespace tensorloom {
namespace {

Result<Snapshot> orderOps(const Snapshot& model, OpId earlier, OpId later, bool isTied) {
    return addOrderRule(model, {earlier, later, isTied});
}

Snapshot unorderOps(const Snapshot& model, OpId earlier, OpId later) {
    return removeOrderRules(model, std::array{OrderRule{earlier, later}});
}

Result<Snapshot> changeTraining(const Snapshot& model, const Changes<TrainingSetup>& changes) {
    return setTrainingSetup(model, changes(trainingSetupOf(*model)));
}

Snapshot takeLearned(const Snapshot& model, const std::map<TensorId, Stored>& weights,
                     const std::map<TensorId, std::vector<std::string>>& labels,
                     const std::optional<std::map<TensorId, std::vector<PreparedColumn>>>& columns) {
    Learned learned{.labels = labels, .columns = columns.value_or(decltype(Learned::columns)())};
    for (const auto& [tensor, elements] : weights)
        learned.weights[tensor] = orFail(elements->load());
    return learned.appliedTo(model);
}

Result<Snapshot> changeIpus(const Snapshot& model, const Changes<IpuSettings>& changes) {
    const IpuSettings settings = changes(ipuSettingsOf(*model));
    return settings == ipuSettingsOf(*model) ? model : ipu::setIpuSettings(model, settings);
}

} // namespace

std::vector<Command> settingCommands() {
    return {
        command("set_policy", "Set Order", "Says how the order of execution is chosen.", {"policy"}, setPolicy),
        command("set_order", "Set Order", "Makes this order of all ops that of the file.", {"order"}, withOrder),
        command("add_rule", "Add Ordering Rule", "Has one op run before another; if tied, directly before.",
                {"earlier", "later", "tied"}, orderOps),
        command("remove_rule", "Remove Rule", "Removes the rule between two ops.", {"earlier", "later"}, unorderOps),
        command("freeze_order", "Freeze the Order", "Adds the rules that leave this order the only one.", {"order"},
                freezeOrder),
        command("set_priority", "Set Priority", "Of the ready ops, the one with the highest priority runs first.",
                {"ops", "priority"}, setPriority),
        command("set_phase", "Set Phase", "Has ops run after all of a lower execution phase.", {"ops", "phase"},
                setPhase),
        command("set_stage", "Set Stage", "Has ops run after all of a lower pipeline stage.", {"ops", "stage"},
                setStage),
        command("set_pinned", "Pin", "Keeps ops at their steps in the file's order.", {"ops", "pinned"}, setPinned),
        command("clear_marks", "Remove Rule", "Takes away ops' pins, priorities, phases and stages.", {"ops"},
                clearMarks),
        command("clear_ordering", "Remove All Ordering", "Takes away every rule, pin, priority, phase and stage.", {},
                clearOrdering),

        command("set_training", "Set Training", "Changes the loss, the optimiser, the rate or another setting.",
                {"settings"}, changeTraining),
        command("use_data", "Choose Data", "Makes a data set the model's, and fits its input to examples of this form.",
                {"source", "form"}, useData),
        command("fit_to_data", "Fit to the Data",
                "Fits the input, the embedding and the last layer to examples of this form.", {"form"}, fitToData),
        command("fine_tune", "Fine-tune",
                "Freezes all but the last dense layer, and fits that to examples of this form.", {"form"}, fineTune),
        command("add_starting_network", "Starting Network",
                "Replaces the graph by a small network for examples of this form.", {"form"}, addStartingNetwork),
        command("start_afresh", "Start Afresh", "Draws anew the weights that were made here, and that a kept run has.",
                {}, startAfresh),
        command("keep_run", "Keep Run", "Keeps the model, or the one that is given, among the document's runs.",
                {"record", "trained"}, keepRun),
        command("go_back_to_run", "Go Back to Run", "Takes the graph, the weights and the settings of a kept run.",
                {"number"}, goBackToRun),
        command("forget_run", "Forget Run", "Removes a kept run.", {"number"}, forgetRun),
        command("attach_file", "Attach File", "Keeps a file's bytes in the document, for its lesson to show.",
                {"name", "bytes"}, attachFile),
        command("set_loss", "Mark as Loss", "Starts the backward pass at a tensor.", {"tensor", "is_loss"}, markLoss),
        command("set_stops_gradient", "Stop Gradient", "Lets no gradient through a tensor.", {"tensor", "stops"},
                setStopsGradient),
        command("set_frozen", "Freeze", "Has training leave weights as they are.", {"tensors", "frozen"}, setFrozen),
        command("set_recomputed", "Recompute", "Has the backward pass compute ops' results again, or always keep them.",
                {"ops", "recomputed"}, markRecomputed),
        command("set_learned", "Train", "Takes the weights and labels that training has reached.",
                {"weights", "labels", "columns"}, takeLearned),
        command("take_weights", "Reset Weights", "Gives weights other elements of the same type and shape.",
                {"weights"}, takeWeights),

        command("set_ipus", "Set IPUs", "Changes the chip, the number of IPUs or another setting.", {"settings"},
                changeIpus),
        command("place_on_ipu", "Place on IPU", "Puts ops on an IPU or, without one, leaves them to the sharding.",
                {"ops", "ipu"}, ipu::placeOnIpu),
        command("keep_placement", "Keep This Placement", "Fixes each of these ops on its IPU.", {"ipus"},
                ipu::keepPlacement),
        command("shard", "Shard Automatically", "Forgets the IPUs that were chosen by hand.", {},
                ipu::shardAutomatically),
        command("set_memory_proportion", "Set Proportion",
                "Gives products a share of a tile of their own for temporaries.", {"ops", "share"},
                ipu::setMemoryProportion),
        command("set_partials", "Set Partial Sums", "Gives products a type of their own to sum float16 operands in.",
                {"ops", "partials"}, ipu::setPartials),

        command("set_lesson", "Write Lesson Step", "Replaces the lesson. Without steps, it is removed.", {"lesson"},
                setLesson),
    };
}

} // namespace tensorloom
