#include "engine/training/state_updates.h"

#include "engine/graph/annotations.h"

namespace tensorloom {
namespace {

const std::string kTagStart = "tensorloom.succeeds:";

} // namespace

void tagUpdate(ModelEdit& edit, const StateUpdate& update) {
    const std::string tag = kTagStart + edit.model()[update.before].name;
    annotate(edit.change(update.after), [&](TensorAnnotations& notes) { notes.tags.push_back(tag); });
}

std::vector<StateUpdate> stateUpdatesOf(const Model& step) {
    std::unordered_map<std::string, TensorId> weights;
    for (const TensorId tensor : step.main().weights)
        weights[kTagStart + step[tensor].name] = tensor;
    std::vector<StateUpdate> updates;
    for (const Declaration& output : step.main().outputs)
        for (const std::string& tag : annotationsOf(step[output.tensor]).tags)
            if (const auto before = weights.find(tag); before != weights.end())
                updates.push_back({before->second, output.tensor});
    return updates;
}

} // namespace tensorloom
