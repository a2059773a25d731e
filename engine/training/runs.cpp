#include "engine/training/runs.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/fields.h"
#include "engine/graph/model_edit.h"
#include "engine/onnx/model_file.h"

#include <algorithm>
#include <filesystem>

namespace tensorloom {
namespace {

int numberOfRun(const Snapshot& run) {
    return recordOf(*run).number;
}

Snapshot withNotes(const Snapshot& model, const std::function<void(ModelAnnotations&)>& change) {
    ModelEdit edit(model);
    annotate(edit.changeModel(), change);
    return edit.finish();
}

template <class T>
std::string settingText(const T& value) {
    if constexpr (OptionalLike<T>)
        return value ? settingText(*value) : "none";
    else if constexpr (std::is_enum_v<T>)
        return std::string(kNamesOf<T>[std::to_underlying(value)]);
    else if constexpr (std::is_same_v<T, bool>)
        return value ? "yes" : "no";
    else if constexpr (std::is_same_v<T, std::string>)
        return value.empty() ? "none" : value;
    else
        return text("{}", value);
}

std::map<std::string, std::string> settingsOfRun(const Model& model) {
    TrainingSetup setup = trainingSetupOf(model);
    setup.data.name = std::filesystem::path(setup.data.name).filename().string();
    std::map<std::string, std::string> settings;
    eachField(setup, [&]<class T>(std::string key, const T& value) {
        std::ranges::replace(key, '_', ' ');
        if constexpr (MapLike<T>)
            for (const auto& [column, use] : value)
                settings["column " + column] = settingText(use);
        else
            settings[key] = settingText(value);
    });
    return settings;
}

void compareSettings(const std::string& whose, const std::map<std::string, std::string>& before,
                     const std::map<std::string, std::string>& after, std::vector<std::string>& changes) {
    std::map<std::string, std::pair<std::string, std::string>> both;
    for (const auto& [name, value] : before)
        both[name] = {value, "none"};
    for (const auto& [name, value] : after)
        both.try_emplace(name, "none", "").first->second.second = value;
    for (const auto& [name, values] : both)
        if (const std::string change = text("{}{} {} → {}", whose, name, values.first, values.second);
            values.first != values.second && !std::ranges::contains(changes, change))
            changes.push_back(change);
}

// "Attention", of "Attention in Transformer block 2".
std::string kindOfLayer(const RunRecord::Layer& layer) {
    return layer.title.substr(0, layer.title.find(" in "));
}

} // namespace

int nextRunNumber(const Model& model) {
    return runsOf(model).empty() ? 1 : std::ranges::max(runsOf(model) | std::views::transform(numberOfRun)) + 1;
}

Snapshot runHeldBy(const Model& model) {
    const auto weightsOf = [](const Model& each) {
        return parametersOf(each) | std::views::transform([&](TensorId id) { return each[id].data; }) |
               std::ranges::to<std::set>();
    };
    for (const Snapshot& run : runsOf(model) | std::views::reverse)
        if (weightsOf(*run) == weightsOf(model))
            return run;
    return nullptr;
}

Snapshot keepRun(const Snapshot& model, const RunRecord& record, const std::optional<Snapshot>& trained) {
    const Snapshot run = withNotes(trained ? orFail(encodeModel(*withoutRuns(*trained)).and_then(decodeModel)) : model,
                                   [&](ModelAnnotations& notes) {
                                       notes.runs.clear();
                                       notes.files.clear();
                                       notes.lesson = nullptr;
                                       notes.view = nullptr;
                                       notes.record = std::make_shared<const RunRecord>(record);
                                   });
    return withNotes(model, [&](ModelAnnotations& notes) {
        std::erase_if(notes.runs, [&](const Snapshot& kept) { return numberOfRun(kept) == record.number; });
        notes.runs.push_back(run);
    });
}

Result<Snapshot> goBackToRun(const Snapshot& model, int number) {
    const auto run = std::ranges::find(runsOf(*model), number, numberOfRun);
    if (run == runsOf(*model).end())
        return failure("There is no run {}.", number);
    // The data may have moved, or been attached, since.
    TrainingSetup setup = trainingSetupOf(**run);
    if (const std::filesystem::path present = trainingSetupOf(*model).data.name;
        present.filename() == std::filesystem::path(setup.data.name).filename())
        setup.data.name = present;
    return withNotes(*run, [&](ModelAnnotations& notes) {
        notes.runs = runsOf(*model);
        notes.files = annotationsOf(*model).files;
        notes.lesson = annotationsOf(*model).lesson;
        notes.training = std::make_shared<const TrainingSetup>(setup);
        notes.record = nullptr;
    });
}

Result<Snapshot> forgetRun(const Snapshot& model, int number) {
    if (!std::ranges::contains(runsOf(*model), number, numberOfRun))
        return failure("There is no run {}.", number);
    return withNotes(model, [&](ModelAnnotations& notes) {
        std::erase_if(notes.runs, [&](const Snapshot& run) { return numberOfRun(run) == number; });
    });
}

Snapshot withoutRuns(const Snapshot& model) {
    return runsOf(*model).empty() ? model : withNotes(model, [](ModelAnnotations& notes) { notes.runs.clear(); });
}

// Layers of one kind are paired in order, unless their number has changed.
std::vector<std::string> changesBetween(const RunOfModel& earlier, const RunOfModel& later) {
    std::vector<std::string> changes;
    std::map<std::string, std::array<std::vector<const RunRecord::Layer*>, 2>> byKind;
    for (const RunRecord::Layer& layer : earlier.record.layers)
        byKind[kindOfLayer(layer)][0].push_back(&layer);
    for (const RunRecord::Layer& layer : later.record.layers)
        byKind[kindOfLayer(layer)][1].push_back(&layer);
    for (const auto& [kind, sides] : byKind) {
        const int64_t more = std::ssize(sides[1]) - std::ssize(sides[0]);
        if (more != 0)
            changes.push_back(text("{} {}{}", more > 0 ? "added" : "removed",
                                   std::abs(more) > 1 ? text("{} × ", std::abs(more)) : "", kind));
        for (size_t place = 0; more == 0 && place < sides[0].size(); ++place)
            compareSettings(kind + ": ", sides[0][place]->settings, sides[1][place]->settings, changes);
    }
    compareSettings("", settingsOfRun(earlier.model), settingsOfRun(later.model), changes);
    return changes;
}

} // namespace tensorloom
