#include "engine/training/layer_health.h"

#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/training/gathered_weights.h"

#include <cmath>

namespace tensorloom {
namespace {

// Units lie along the channels of a picture, and else along the last axis.
double deadShareOf(const Array& results) {
    if (results.rank() < 2 || results.size() == 0)
        return 0;
    const int64_t units = results.rank() > 3 ? results.shape()[1] : results.shape().back();
    const int64_t inner = results.rank() > 3 ? results.size() / results.shape()[0] / units : 1;
    constexpr int64_t kFewestTries = 16;
    if (results.size() / units < kFewestTries)
        return 0;
    std::vector<bool> isDead(units, true);
    const Array values = results.as(ElementType::Float32);
    for (const auto [index, value] : std::views::enumerate(values.values<float>()))
        if (value != 0)
            isDead[index / inner % units] = false;
    return static_cast<double>(std::ranges::count(isDead, true)) / static_cast<double>(units);
}

} // namespace

LayerHealth::LayerHealth(const Snapshot& snapshot) {
    const Model& model = *snapshot;
    const LayerTree tree = findLayers(model, model.mainGraph, inferShapes(model));
    for (const LayerBox& box : tree.boxes) {
        if (!box.children.empty() || box.def == &kPlumbing)
            continue;
        RunRecord::Layer layer{.title = tree.fullTitleOf(box)};
        for (const LayerDef::Setting& setting : box.def->settings)
            if (setting.kind != LayerDef::Setting::Kind::Fixed && box.settings.has(setting.name))
                layer.settings[std::string(setting.label)] = box.settings.text(setting.name);
        GatheredWeights weights;
        for (const OpId op : tree.opsOf(box)) {
            weights.addReadBy(model, op);
            if (match({model}, "Relu"_pattern, op))
                m_rectified[m_layers.size()] = model[op].result(0);
        }
        if (!weights.trained.empty())
            m_parameters[m_layers.size()].insert_range(weights.trained);
        if (!weights.frozen.empty())
            layer.settings["frozen"] = "yes";
        m_layers.push_back(std::move(layer));
    }
}

std::vector<TensorId> LayerHealth::wanted(const Gradients& gradients) const {
    std::set<TensorId> tensors;
    for (const TensorId result : m_rectified | std::views::values)
        if (gradients.of.contains(result))
            tensors.insert(result);
    for (const TensorId parameter : m_parameters | std::views::values | std::views::join)
        if (gradients.of.contains(parameter))
            tensors.insert(gradients.of.at(parameter));
    return {tensors.begin(), tensors.end()};
}

void LayerHealth::measure(const Gradients& gradients, const RunResult& result) {
    // Units that nothing learns through, as in frozen layers, lose no gradient by being silent.
    for (const auto& [layer, rectified] : m_rectified)
        if (gradients.of.contains(rectified))
            m_layers[layer].deadShare = deadShareOf(orFail(result.value(rectified)).array());
    for (const auto& [layer, parameters] : m_parameters) {
        double squares = 0;
        double count = 0;
        for (const TensorId parameter : parameters)
            for (const float part : gradients.of.contains(parameter)
                                        ? orFail(result.value(gradients.of.at(parameter))).array().toVector<float>()
                                        : std::vector<float>()) {
                squares += double{part} * part;
                ++count;
            }
        m_layers[layer].gradient =
            count > 0 && std::isfinite(squares) ? std::optional(std::sqrt(squares / count)) : std::nullopt;
    }
}

} // namespace tensorloom
