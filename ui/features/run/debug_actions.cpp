// The Debug menu.

#include "engine/graph/queries.h"
#include "ui/document/debugger.h"
#include "ui/document/navigation.h"
#include "ui/features/run/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/feature.h"
#include "ui/workbench/workbench.h"

#include <QLineEdit>

namespace tensorloom::ui {
namespace {

using debug::Move;
using debug::Probe;
using Settings = Debugger::Settings;

Debugger& debuggerOf(const Workbench& workbench) {
    return documentIn(workbench).debugger();
}

const Settings& settingsOf(const Workbench& workbench) {
    return debuggerOf(workbench).settings();
}

bool isSelectionInMainGraph(const Workbench& workbench) {
    return documentIn(workbench).model()[selectedTensor(workbench)].graph == documentIn(workbench).model().mainGraph;
}

bool isSelectionAResult(const Workbench& workbench) {
    return isSelectionInMainGraph(workbench) && documentIn(workbench).model()[selectedTensor(workbench)].producer.op;
}

template <class Item>
void toggle(std::set<Item>& set, const Item& item) {
    if (!set.insert(item).second)
        set.erase(item);
}

template <Move How>
void step(Workbench& workbench) {
    debuggerOf(workbench).move(How);
}

// Clears them all where any has one.
void toggleBreakpoints(Workbench& workbench) {
    const std::vector<OpId> ops = opsAmong(documentIn(workbench).selection());
    debuggerOf(workbench).change([&](Settings& next) {
        if (std::erase_if(next.halts.breakpoints, [&](OpId op) { return std::ranges::binary_search(ops, op); }) == 0)
            next.halts.breakpoints.insert_range(ops);
    });
}

void runScope(Document& document, const std::function<void(debug::Scope&)>& change) {
    document.debugger().change([&](Settings& next) { change(next.scope); });
    document.debugger().goTo(INT32_MAX);
}

// The run's own value for it, wherever the debugger stands.
Result<Value> recordedValue(const debug::DebugRun& run, Probe probe) {
    const debug::Samples samples = run.forward.samplesIn(0, run.forward.size());
    const debug::Sample* sample = nullptr;
    if (!probe.isGradient && samples.contains(probe.tensor))
        sample = samples.at(probe.tensor);
    if (probe.isGradient && run.backward)
        sample = run.backward->gradientOf(probe.tensor, INT32_MAX);
    if (!sample || sample->isDropped)
        return failure("The run has nothing to hold there, so type a value.");
    return sample->value;
}

void give(Document& document, Probe probe, const std::string& typed) {
    if (probe.isGradient)
        showBackwardPass(document, true);
    document.debugger().whenRecorded([&document, probe, typed] {
        const debug::DebugRun& run = *document.debugger().run();
        const Result<Value> present = recordedValue(run, {probe.tensor});
        const ScheduleReport* schedule = document.analysis().schedule().get();
        const ValueType type = present    ? ValueType::of(*present)
                               : schedule ? schedule->shapes->type(probe.tensor)
                                          : ValueType{};
        const Result<Value> value = typed.empty() ? recordedValue(run, probe) : debug::readGivenValue(typed, type);
        if (!value)
            return document.refuse(value.error());
        runScope(document, [&](debug::Scope& scope) { scope.given[probe] = *value; });
    });
}

template <bool IsGradient>
bool isGiven(const Workbench& workbench) {
    return settingsOf(workbench).scope.given.contains({selectedTensor(workbench), IsGradient});
}

template <bool IsGradient>
void toggleGiven(Workbench& workbench) {
    Document& document = documentIn(workbench);
    const Probe probe{selectedTensor(workbench), IsGradient};
    if (isGiven<IsGradient>(workbench))
        return runScope(document, [&](debug::Scope& scope) { scope.given.erase(probe); });
    QLineEdit* field = makeLineEdit("Given value", "Such as 0.5 or [1, 2], which is broadcast to the tensor's shape",
                                    "as it is now", "code");
    askToChoose(workbench.current(), IsGradient ? "Give Gradient" : "Give Value",
                qs(text("The run starts from {}, and what would compute it is left out. Type a value, such as 0.5 or "
                        "[1, 2], or nothing to hold it as it is now.",
                        debug::nameOf(document.model(), probe))),
                {{"Give", [&document, probe, field] { give(document, probe, field->text().trimmed().toStdString()); }}},
                columnLayout({field}));
    field->setFocus();
}

template <bool IsGradient>
bool isWanted(const Workbench& workbench) {
    return settingsOf(workbench).scope.wanted.contains({selectedTensor(workbench), IsGradient});
}

template <bool IsGradient>
void toggleWanted(Workbench& workbench) {
    const Probe probe{selectedTensor(workbench), IsGradient};
    runScope(documentIn(workbench), [&](debug::Scope& scope) { toggle(scope.wanted, probe); });
}

void runSelection(Workbench& workbench) {
    Document& document = documentIn(workbench);
    Debugger& debugger = debuggerOf(workbench);
    debugger.change([](Settings& next) { next.scope.wanted.clear(); });
    debugger.whenRecorded([&document, &debugger, ops = opsAmong(document.selection())]() mutable {
        const debug::Recording& recording = debugger.run()->forward;
        std::erase_if(ops, [&](OpId op) { return !recording.model->ops.find(op); });
        const Result<debug::Scope> chosen =
            debug::scopeOf(*recording.model, ops, recording.samplesIn(0, recording.size()));
        if (!chosen)
            return document.refuse(chosen.error());
        runScope(document, [&](debug::Scope& scope) { scope = *chosen; });
    });
}

// In the backward pass, it is of the selection's gradients.
void extractReproducer(Workbench& workbench) {
    Document& document = documentIn(workbench);
    Debugger& debugger = debuggerOf(workbench);
    const bool isBackward =
        debugger.isStepping() && debugger.run() && debugger.run()->stopsDoneAt(debugger.position()) > 0;
    debugger.whenRecorded([&document, &debugger, isBackward, parts = document.selection()] {
        const debug::Recording& recording = debugger.run()->forward;
        const std::vector<Perspective::Level>& levels = document.perspective().levels;
        // The call or iteration that the debugger stands in, or else the last one.
        int frame = 0;
        for (const int done : {recording.size(), debugger.run()->stepsDoneAt(debugger.position())})
            if (const int found =
                    levels.empty() ? 0 : recording.frameOf(levels.back().graph, levels.back().through, done);
                found >= 0)
                frame = found;
        const Result<Snapshot> part =
            isBackward
                ? debug::makeGradientReproducer(*debugger.run(), parts)
                : debug::makeReproducer(recording.model, parts, callPathOf(document.model(), document.perspective()),
                                        recording.samplesIn(frame, recording.size()));
        if (!part)
            return document.refuse(part.error());
        document.openDerived(*part, "_reproducer", &Document::markUnsaved);
    });
}

constexpr Action kDebug[] = {
    {"debug.step", "Step", "F10", "Run the next op; a call or a loop runs whole", Needs::Document, step<Move::Over>},
    {"debug.back", "Step Back", "Shift+F10", "Take back one step", Needs::Document, step<Move::Back>},
    {"debug.into", "Step Into", "F11", "Run the next op, inside a call or a loop too", Needs::Document,
     step<Move::Into>},
    {"debug.backInto", "Step Back Into", "Ctrl+Shift+F11", "Take back one op, inside a call or a loop too",
     Needs::Document, step<Move::BackInto>},
    {"debug.out", "Step Out", "Shift+F11", "Finish this call or loop", Needs::Document, step<Move::Out>},
    {"debug.restart", "Restart Debugging", "Ctrl+Shift+F5", "Go to before the first op", Needs::Document,
     [](Workbench& w) { debuggerOf(w).restart(); }},

    {"debug.breakpoint", "-Toggle Breakpoint", "F9", "Have runs halt at the selected ops", Needs::Ops,
     toggleBreakpoints},
    {"debug.clear", "Clear Breakpoints", "Ctrl+Shift+F9", "Remove every breakpoint, and excuse nothing any more",
     Needs::Document,
     [](Workbench& w) { debuggerOf(w).change([](Settings& next) { next.halts = {{}, next.halts.atNonFinite}; }); }},
    {"debug.nonFinite", "Stop at the First NaN or Infinity", "", "Halt where a number first is not finite",
     Needs::Document,
     [](Workbench& w) {
         debuggerOf(w).change([](Settings& next) { next.halts.atNonFinite = !next.halts.atNonFinite; });
     },
     nullptr, nullptr, [](const Workbench& w) { return settingsOf(w).halts.atNonFinite; }},
    {"debug.watch", "Watch", "W", "Keep this tensor's value and shape in sight while debugging", Needs::OneTensor,
     [](Workbench& w) { debuggerOf(w).change([&](Settings& next) { toggle(next.watches, selectedTensor(w)); }); },
     nullptr, nullptr, [](const Workbench& w) { return settingsOf(w).watches.contains(selectedTensor(w)); }},

    {"debug.selection", "-Run Just the Selection", "", "Run only these ops, on the values that reach them now",
     Needs::Ops, runSelection},
    {"debug.giveValue", "Give Value…", "", "Start the run at this tensor", Needs::OneTensor, toggleGiven<false>,
     nullptr, isSelectionInMainGraph, isGiven<false>},
    {"debug.giveGradient", "Give Gradient…", "", "Start the backward pass at this tensor", Needs::OneTensor,
     toggleGiven<true>, nullptr, isSelectionAResult, isGiven<true>},
    {"debug.wantValue", "Want Value", "", "Run only what this tensor, and any other that is wanted, needs",
     Needs::OneTensor, toggleWanted<false>, nullptr, isSelectionInMainGraph, isWanted<false>},
    {"debug.wantGradient", "Want Gradient", "", "The same for this tensor's gradient", Needs::OneTensor,
     toggleWanted<true>, nullptr, isSelectionInMainGraph, isWanted<true>},
    {"debug.whole", "Run the Whole Graph", "", "Forget what is given and wanted", Needs::Document,
     [](Workbench& w) { debuggerOf(w).change([](Settings& next) { next.scope = {}; }); }, nullptr,
     [](const Workbench& w) { return !settingsOf(w).scope.isWhole(); }},

    {"debug.guess", "-Hide Answers", "", "Hide each step's answer until the next press, for a class to guess",
     Needs::Document,
     [](Workbench& w) { debuggerOf(w).change([](Settings& next) { next.hidesAnswers = !next.hidesAnswers; }); },
     nullptr, nullptr, [](const Workbench& w) { return settingsOf(w).hidesAnswers; }},
    {"debug.nudge", "Nudge", "", "Compare this tensor's gradient with a finite difference", Needs::OneTensor,
     [](Workbench& w) { debuggerOf(w).nudge(selectedTensor(w), 0); }},
    {"debug.update", "Update Weights Once", "", "Move each parameter against its gradient, at the learning rate",
     Needs::Document, [](Workbench& w) { debuggerOf(w).updateWeights(); }},

    {"debug.magnitudes", "-Colour by Magnitude", "",
     "Colour each wire by its largest magnitude, against float16's limit", Needs::Document,
     [](Workbench& w) {
         debuggerOf(w).change([](Settings& next) { next.coloursByMagnitude = !next.coloursByMagnitude; });
         if (settingsOf(w).coloursByMagnitude && !debuggerOf(w).run())
             debuggerOf(w).move(Move::Continue);
     },
     nullptr, nullptr, [](const Workbench& w) { return settingsOf(w).coloursByMagnitude; }},
    {"debug.twin", "Compare with Float32", "", "Plot each step's error against a float32 twin of the model",
     Needs::Document, [](Workbench& w) { debuggerOf(w).toggleFloat32Twin(); }, nullptr, nullptr,
     [](const Workbench& w) { return settingsOf(w).comparesWithFloat32; }},
    {"debug.widen", "Keep in Float32", "", "Have the selected half-precision ops compute in float32", Needs::Ops,
     [](Workbench& w) { documentIn(w).apply({"keep_in_float32", opsAmong(documentIn(w).selection())}); }},
    {"debug.reproducer", "Extract Reproducer", "", "Open the selected ops as a model that holds their present inputs",
     Needs::Ops, extractReproducer},
};

} // namespace

std::span<const Action> debugActions() {
    return kDebug;
}

} // namespace tensorloom::ui
