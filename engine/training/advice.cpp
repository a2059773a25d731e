// What a teacher would say on seeing a run's curves and layers. The worst finding comes first.

#include "engine/base/text.h"
#include "engine/training/runs.h"

#include <algorithm>
#include <cmath>

namespace tensorloom {
namespace {

constexpr size_t kFewestEpochs = 3;

bool isMeasured(const RunRecord::Layer& layer) {
    return layer.gradient.has_value();
}

std::optional<Advice> overfitting(const RunRecord& run) {
    const std::vector<double>& held = run.heldOutLoss;
    if (held.size() < kFewestEpochs || held.size() != run.trainingLoss.size())
        return std::nullopt;
    const int64_t best = std::ranges::min_element(held) - held.begin();
    const double recent = std::min(held.back(), held[held.size() - 2]);
    if (recent <= 1.1 * held[best] + 0.02 * std::abs(held.front()) || run.trainingLoss.back() >= run.trainingLoss[best])
        return std::nullopt;
    return Advice{
        "The model is overfitting.",
        text("Since epoch {} it has got better on the training examples and worse on the held-out ones, so it is "
             "learning them by heart. Set a patience to stop early, or try weight decay, a smaller model or more data.",
             best + 1),
        true};
}

std::optional<Advice> deadUnits(const RunRecord& run) {
    const auto worst = std::ranges::max_element(run.layers, {}, &RunRecord::Layer::deadShare);
    if (worst == run.layers.end() || worst->deadShare < 0.5)
        return std::nullopt;
    return Advice{text("{:.0f}% of the units of layer {} ({}) are dead.", 100 * worst->deadShare,
                       std::max<int64_t>(1, std::count_if(run.layers.begin(), worst + 1, isMeasured)), worst->title),
                  "They gave 0 for every example tried, so no gradient reaches them. Try a lower learning rate, "
                  "standardised inputs, or LeakyRelu.",
                  true};
}

std::optional<Advice> vanishingGradients(const RunRecord& run) {
    constexpr double kFar = 1000;
    auto measured = run.layers | std::views::filter(isMeasured);
    if (measured.empty() || !(kFar * measured.front().gradient.value_or(0) < measured.back().gradient.value_or(0)))
        return std::nullopt;
    return Advice{
        "The gradient vanishes on its way back.",
        "The first layer's is less than a thousandth of the last's, so it hardly learns. Residual connections, "
        "normalisation or ReLU in place of Sigmoid keep it alive.",
        true};
}

std::optional<Advice> trend(const RunRecord& run) {
    const std::vector<double>& judged = run.heldOutLoss.empty() ? run.trainingLoss : run.heldOutLoss;
    if (judged.size() < kFewestEpochs || run.trainingLoss.empty())
        return std::nullopt;
    const auto hasFallen = [&](double from, double to) {
        return to < from - 0.02 * std::abs(from) - 0.005 * std::abs(judged.front());
    };
    if (!hasFallen(run.trainingLoss.front(), run.trainingLoss.back()))
        return Advice{"The loss is hardly falling.", "Try another learning rate, or a model that can express more.",
                      true};
    if (hasFallen(judged[judged.size() - 1 - std::max<size_t>(1, judged.size() / 5)], judged.back()))
        return Advice{
            "The loss is still falling.",
            run.heldOutLoss.empty()
                ? "More epochs should help."
                : "More epochs should help. There is no sign yet that the model is learning its examples by heart."};
    return Advice{"The loss has levelled off.",
                  "More epochs will bring little. A falling learning rate or a larger model may bring more."};
}

} // namespace

std::optional<Advice> adviceOn(const RunRecord& run) {
    if (run.hasDiverged)
        return Advice{"The run diverged.",
                      "Its steps were so large that the loss blew up. The last good weights are kept. Try a tenth of "
                      "the learning rate, or clip the gradients.",
                      true};
    if (run.bestEpoch && *run.bestEpoch < std::ssize(run.trainingLoss))
        return Advice{text("The weights are those of epoch {}.", *run.bestEpoch),
                      "The loss was lowest there, and the epochs after it brought nothing."};
    for (const auto finding : {overfitting, deadUnits, vanishingGradients, trend})
        if (std::optional<Advice> advice = finding(run))
            return advice;
    return std::nullopt;
}

} // namespace tensorloom
