#include "engine/debug/debug_run.h"

#include "engine/debug/backward_stops.h"
#include "engine/edits/signature.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"

namespace tensorloom::debug {
namespace {

bool isInMainGraph(const Model& model, TensorId tensor) {
    const Tensor* record = model.tensors.find(tensor);
    return record && record->graph == model.mainGraph;
}

// A value that is given becomes an input, so that no gradient flows to what would have made it. Recomputing changes no
// value, and would only put copies into the formulas.
Snapshot preparedForGradients(Snapshot model, const DebugRequest& request) {
    const std::optional<Targets>& targets = request.targets;
    for (const auto& [probe, value] : request.scope.given)
        if (!probe.isGradient && isInMainGraph(*model, probe.tensor) && (*model)[probe.tensor].producer.op)
            model = orFail(markAsInput(model, probe.tensor, ValueType::of(value))).model;
    ModelEdit edit(model);
    for (const OpId op : model->main().ops)
        if (annotationsOf((*model)[op]).recomputes)
            annotate(edit.change(op), [](OpAnnotations& notes) { notes.recomputes.reset(); });
    TrainingSetup setup = trainingSetupOf(*model);
    setup.memoryBudget.reset();
    setup.loss = targets ? targets->loss : setup.loss;
    annotate(edit.changeModel(),
             [&](ModelAnnotations& notes) { notes.training = std::make_shared<const TrainingSetup>(setup); });
    return edit.finish();
}

Values givenValues(const Model& model, const DebugRequest& request) {
    Values given = request.inputs;
    std::erase_if(given,
                  [&](const auto& entry) { return !isInMainGraph(model, entry.first) || !model[entry.first].isInput; });
    given = orFail(withRandomInputs(model, std::move(given)));
    for (const auto& [probe, value] : request.scope.given)
        if (!probe.isGradient && isInMainGraph(model, probe.tensor))
            given[probe.tensor] = value;
    return given;
}

std::vector<TensorId> wantedValues(const Model& model, const Scope& scope) {
    std::vector<TensorId> wanted;
    for (const Probe& probe : scope.wanted)
        if (!probe.isGradient && isInMainGraph(model, probe.tensor))
            wanted.push_back(probe.tensor);
    if (scope.wanted.empty() && !scope.given.empty())
        for (const Declaration& output : model.main().outputs)
            wanted.push_back(output.tensor);
    return wanted;
}

std::vector<OpId> opsFor(const Model& model, const RecordOptions& options) {
    return opsBetween(model, model.mainGraph, options.given | std::views::keys | std::ranges::to<std::vector>(),
                      options.wanted);
}

// The same run of the training step: with its targets, and with the gradients that are given and wanted.
RecordOptions optionsForStep(const Model& drawn, const TrainingStep& step, const DebugRequest& request,
                             RecordOptions options) {
    const std::map<TensorId, TensorId>& gradients = step.gradients.of;
    const auto gradientOf = [&](TensorId tensor) {
        if (!gradients.contains(tensor))
            throw Error(problemAt(drawn, tensor, "It has no gradient, since it does not lead to the loss."));
        return gradients.at(tensor);
    };
    if (request.scope.isWhole()) {
        options.wanted = gradients | std::views::values | std::ranges::to<std::vector>();
    } else if (request.scope.wanted.empty()) {
        for (const OpId op : opsFor(drawn, options))
            for (const TensorId read : readsOf(drawn, op))
                if (gradients.contains(read))
                    options.wanted.push_back(gradients.at(read));
    }
    if (request.scope.wanted.empty())
        options.wanted.push_back(step.loss);
    for (const Probe& probe : request.scope.wanted)
        if (probe.isGradient && isInMainGraph(drawn, probe.tensor))
            options.wanted.push_back(gradientOf(probe.tensor));
    if (step.targets && request.targets)
        options.given[step.targets] = request.targets->values;
    options.given = orFail(withRandomInputs(*step.model(), std::move(options.given)));
    for (const auto& [probe, value] : request.scope.given)
        if (probe.isGradient && isInMainGraph(drawn, probe.tensor))
            options.given[gradientOf(probe.tensor)] = value;
    options.focus = request.backwardFocus;
    return options;
}

} // namespace

const Sample* BackwardRun::sampleOf(TensorId inStep) const {
    const auto found = samples.find(inStep);
    return found == samples.end() ? nullptr : found->second;
}

const Sample* BackwardRun::gradientOf(TensorId tensor, int done) const {
    const auto gradient = step.gradients.of.find(tensor);
    if (gradient == step.gradients.of.end() || done == 0)
        return nullptr;
    const auto flows = flowsInto.find(tensor);
    const int last = flows != flowsInto.end()          ? flows->second.back().turn
                     : givenGradients.contains(tensor) ? 0
                                                       : lastTurn;
    return last < done ? sampleOf(gradient->second) : nullptr;
}

int DebugRun::frameAt(int position) const {
    return position == 0 ? 0 : position <= forward.size() ? forward.steps[position - 1].frame : passAt(position).frame;
}

const BackwardRun* DebugRun::innerPass(GraphId graph, OpId through, int done) const {
    const BackwardRun* last = nullptr;
    for (const std::unique_ptr<const BackwardRun>& pass : inner)
        if (const Recording::Frame& frame = forward.frames[pass->frame];
            frame.graph == graph && (!through || frame.through == through) && pass->firstTurn < done &&
            (!last || pass->firstTurn > last->firstTurn))
            last = pass.get();
    return last;
}

OpId DebugRun::opAt(int position) const {
    return position == 0 ? OpId{} : position <= forward.size() ? forward.steps[position - 1].op : stopAt(position).op;
}

std::optional<Probe> DebugRun::spoiledAt(int position, const std::set<TensorId>& excused) const {
    std::optional<Probe> spoiled;
    const auto consider = [&](Probe probe) {
        if (!excused.contains(probe.tensor) && (!spoiled || probe < *spoiled))
            spoiled = probe;
    };
    if (position == 0) {
        for (const auto& [tensor, sample] : forward.frames[0].sources)
            if (!sample.spread.isFinite())
                consider({tensor});
    } else if (position <= forward.size()) {
        if (const Recording::Step& step = forward.steps[position - 1]; step.spoiledResult >= 0)
            consider({model()[step.op].result(step.spoiledResult)});
    } else if (const BackwardRun::Stop& stop = stopAt(position); stop.spoiledStep >= 0) {
        for (const BackwardRun::Flow& flow : stop.flows)
            if (const Sample* part = passAt(position).sampleOf(flow.part); !part || !part->spread.isFinite())
                consider({flow.tensor, true});
    }
    return spoiled;
}

Result<DebugRun> runForDebugging(const Snapshot& model, const DebugRequest& request, const DebugRun* earlier,
                                 const std::stop_token& stop) {
    return attempt([&] {
        DebugRun run{.request = request};
        RecordOptions options{.given = givenValues(*model, request),
                              .wanted = wantedValues(*model, request.scope),
                              .order = request.order,
                              .mostBytes = request.mostBytes,
                              .focus = request.focus,
                              .seed = request.seed,
                              .stop = stop};
        if (earlier)
            options.earlier.push_back(&earlier->forward);

        auto backward = std::make_unique<BackwardRun>();
        const bool wantsGradients = request.scope.wanted.empty()
                                        ? request.hasBackward
                                        : std::ranges::any_of(request.scope.wanted, &Probe::isGradient);
        Result<RecordOptions> ofStep = attempt([&] {
            if (!wantsGradients)
                return RecordOptions{};
            StepOptions making{.hasOptimiser = false, .isOfAll = true, .stop = stop};
            for (const Probe& probe : request.scope.given | std::views::keys)
                if (probe.isGradient)
                    making.apart.insert(probe.tensor);
            backward->givenGradients = making.apart;
            backward->step = orFail(makeTrainingStep(preparedForGradients(model, request), making));
            return optionsForStep(*model, backward->step, request, options);
        });
        // The forward pass goes as far as the gradients need it.
        if (wantsGradients && ofStep && !request.scope.isWhole()) {
            options.wanted.append_range(options.given | std::views::keys);
            for (const OpId op : opsFor(*backward->step.model(), *ofStep))
                std::ranges::copy_if(readsOf(*backward->step.model(), op), std::back_inserter(options.wanted),
                                     [&](TensorId read) { return isInMainGraph(*model, read); });
        }
        run.forward = orFail(record(model, options));
        if (!ofStep)
            run.backwardProblem = ofStep.error();
        if (!wantsGradients || !ofStep || run.forward.problem)
            return run;

        ofStep->earlier = {&run.forward};
        if (earlier && earlier->backward)
            ofStep->earlier.push_back(&earlier->backward->recording);
        Result<Recording> recording = record(backward->step.model(), *ofStep);
        if (!recording || recording->problem) {
            run.backwardProblem = Diagnostic{.message = (recording ? *recording->problem : recording.error()).text()};
            return run;
        }
        backward->recording = std::move(*recording);
        addBackwardPasses(run, std::move(backward), stop);
        return run;
    });
}

} // namespace tensorloom::debug
