#include "ui/features/lessons/student_work.h"

#include "engine/analysis/backward_report.h"
#include "ui/document/debugger.h"
#include "ui/workbench/document_view.h"

namespace tensorloom::ui {
namespace {

std::optional<int64_t> peakOf(const Document& document) {
    const auto& schedule = document.analysis().schedule();
    const auto& backward = document.analysis().backward();
    const bool isOfStep = document.perspective().backward != BackwardView::Hidden;
    if (!schedule || !schedule->plan || !schedule->plan->unknownSizes.empty())
        return std::nullopt;
    const bool isCurrent = isOfStep ? backward && backward->drawn == document.snapshot() && backward->step &&
                                          backward->step->model() == schedule->model
                                    : schedule->model == document.snapshot();
    return isCurrent ? std::optional(schedule->plan->peakBytes) : std::nullopt;
}

std::optional<Array> seenIn(Document& document, TensorId tensor, bool isGradient) {
    const Debugger& debugger = document.debugger();
    if (const debug::Sample* sample = debugger.sampleOf({tensor, isGradient});
        sample && debugger.isStepping() && debugger.run()->forward.model == document.snapshot() &&
        sample->value.kind() == Value::Kind::Tensor)
        return sample->value.array();
    const auto& outcome = document.runner().outcome();
    if (isGradient || !outcome || outcome->model != document.snapshot() || !outcome->outputs.contains(tensor) ||
        outcome->outputs.at(tensor).kind() != Value::Kind::Tensor)
        return std::nullopt;
    return outcome->outputs.at(tensor).array();
}

} // namespace

StudentWork workIn(const DocumentView& view, const LessonStep& step) {
    Document& document = view.document();
    StudentWork work{
        .model = document.model(),
        .selection = document.selection(),
        .isBackwardShown = document.perspective().backward != BackwardView::Hidden,
        .seen = [&document](TensorId tensor, bool isGradient) { return seenIn(document, tensor, isGradient); }};
    if (const auto& report = document.analysis().shapes(); report && report->model == document.snapshot())
        work.shapes = &report->shapes;
    if (work.isBackwardShown == step.showsBackward.value_or(work.isBackwardShown))
        work.peakBytes = peakOf(document);
    for (const Feature& feature : view.features())
        if (feature.reportWork)
            feature.reportWork(view, work);
    return work;
}

void watchWork(const DocumentView& view, QObject* listener, const std::function<void()>& changed) {
    Document& document = view.document();
    for (const auto signal : {&Document::selectionChanged, &Document::statusChanged})
        QObject::connect(&document, signal, listener, changed);
    for (const auto signal : {&Analysis::shapesChanged, &Analysis::scheduleChanged})
        QObject::connect(&document.analysis(), signal, listener, changed);
    QObject::connect(&document.runner(), &Runner::finished, listener, changed);
}

} // namespace tensorloom::ui
