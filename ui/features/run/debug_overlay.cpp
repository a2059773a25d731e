#include "ui/features/run/debug_overlay.h"

#include "engine/analysis/backward_report.h"
#include "ui/document/debugger.h"
#include "ui/document/document.h"
#include "ui/document/overlays.h"
#include "ui/kit/controls.h"

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr double kLargestFloat16 = 65504;

QColor valueColour() {
    return categoryColour(0);
}

QColor faultColour() {
    return heatColour(1);
}

QColor colourOfMagnitude(double magnitude) {
    return heatColour(std::log(std::max(magnitude, 1.0)) / std::log(kLargestFloat16));
}

// A large value leaves its shape on the wire, unless there is more to say.
void markValues(Overlay& overlay, const Debugger& debugger) {
    const Debugger::Settings& settings = debugger.settings();
    for (const auto& [tensor, sample] : debugger.samples()) {
        const debug::Spread& spread = sample->spread;
        Overlay::TensorMark& mark = overlay.tensors[tensor];
        if (const std::optional<std::string> brief = debug::briefText(sample->value))
            mark.label = qs(*brief);
        else if (!spread.isFinite())
            mark.label = qs(spread.faultsText());
        else if (settings.watches.contains(tensor))
            mark.label = qs(debug::summaryText(*sample));
        else if (settings.coloursByMagnitude && spread.hasRange())
            mark.label = "max " + qs(debug::numberText(spread.magnitude()));
        const debug::Sample* gradient = debugger.sampleOf({tensor, true});
        const double magnitude = std::max(spread.magnitude(), gradient ? gradient->spread.magnitude() : 0);
        mark.tint = settings.coloursByMagnitude ? colourOfMagnitude(magnitude)
                    : std::isfinite(magnitude)  ? valueColour()
                                                : faultColour();
    }
    if (!settings.coloursByMagnitude)
        return;
    overlay.title = "Largest magnitude";
    overlay.legend = {{colourOfMagnitude(1), "1 or less"},
                      {colourOfMagnitude(40), "40"},
                      {colourOfMagnitude(1600), "1,600"},
                      {colourOfMagnitude(kLargestFloat16), "65,504, the largest float16"}};
}

void markGradients(Overlay& overlay, const Debugger& debugger) {
    const debug::DebugRun& run = *debugger.run();
    for (const debug::BackwardRun* pass : {run.backward.get(), debugger.shownPass()})
        for (const TensorId tensor : pass->step.gradients.of | std::views::keys)
            if (run.model().tensors.find(tensor))
                overlay.tensors[tensor].gradient =
                    qs(debug::gradientText(*pass, tensor, run.stopsDoneAt(debugger.shownPosition())));
    if (overlay.legend.empty())
        overlay.legend = {{valueColour(), "value"},
                          {gradientColour(), run.backward->step.targets && !run.request.targets
                                                 ? "gradient, for random targets"
                                                 : "gradient of the loss"}};
}

void markWiresWithGradients(Overlay& overlay, const BackwardReport& report) {
    for (const TensorId tensor : report.step->gradients.of | std::views::keys)
        if (report.drawn->tensors.find(tensor))
            overlay.tensors[tensor].gradient = "∂";
    overlay.legend = {{gradientColour(), "has a gradient, which Run computes"}};
}

void markScope(Overlay& overlay, const debug::Scope& scope, const debug::DebugRun* run) {
    const auto note = [&](debug::Probe probe, const QString& word) {
        Overlay::TensorMark& mark = overlay.tensors[probe.tensor];
        QString& label = probe.isGradient ? mark.gradient : mark.label;
        label = (word + " " + label).trimmed();
    };
    for (const debug::Probe& probe : scope.given | std::views::keys)
        note(probe, "given");
    for (const debug::Probe& probe : scope.wanted)
        note(probe, "wanted");
    if (!run)
        return;
    overlay.dimsOtherOps = true;
    for (int position = 1; position <= run->end(); ++position)
        overlay.ops.try_emplace(run->opAt(position));
}

void markPosition(Overlay& overlay, const Debugger& debugger) {
    const debug::DebugRun& run = *debugger.run();
    const int position = debugger.position();
    const bool isBackward = position > run.forward.size();
    const std::optional<debug::Probe> spoiled = debugger.spoiled();
    const OpId op = run.opAt(position);
    if (op)
        overlay.ops[op] = {spoiled      ? QString("not finite")
                           : isBackward ? QString("backward")
                                        : "step " + QString::number(position),
                           spoiled      ? faultColour()
                           : isBackward ? gradientColour()
                                        : valueColour(),
                           2};
    else if (spoiled)
        overlay.sources[spoiled->tensor] = faultColour();
    if (debugger.shownPosition() == position)
        return;
    if (isBackward)
        for (const debug::BackwardRun::Flow& flow : run.stopAt(position).flows)
            overlay.tensors[flow.tensor].gradient = "?";
    else
        for (const TensorId result : run.model()[op].results)
            overlay.tensors[result].label = "?";
}

} // namespace

void showDebugOverlay(Document& document, const Debugger& debugger) {
    const Debugger::Settings& settings = debugger.settings();
    const debug::DebugRun* run = debugger.run();
    const BackwardReport* report = document.analysis().backward().get();
    Overlay overlay;
    if (run)
        markValues(overlay, debugger);
    if (run && run->backward)
        markGradients(overlay, debugger);
    if (!run && report && report->step)
        markWiresWithGradients(overlay, *report);
    for (const OpId op : settings.halts.breakpoints)
        overlay.ops[op] = {"● breakpoint", categoryColour(3), 1};
    if (run && debugger.isStepping())
        markPosition(overlay, debugger);
    if (!settings.scope.isWhole())
        markScope(overlay, settings.scope, run);
    if (overlay.ops.empty() && overlay.tensors.empty())
        document.overlays().hide("debugger");
    else
        document.overlays().show("debugger", std::move(overlay));
}

} // namespace tensorloom::ui
