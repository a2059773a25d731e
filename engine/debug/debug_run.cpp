#include "engine/debug/debug_run.h"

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

// The ops that stand for one call or loop make one stop, at the last of them.
void findStops(const Model& drawn, BackwardRun& run) {
    const Gradients& gradients = run.step.gradients;
    const Model& model = *gradients.model;
    std::map<OpId, BackwardRun::Stop> stops{{OpId{}, {}}};
    std::map<OpId, size_t> places{{OpId{}, 0}};
    if (drawn.tensors.find(run.step.loss) && gradients.of.contains(run.step.loss))
        stops[{}].flows.push_back({run.step.loss, gradients.of.at(run.step.loss)});
    for (size_t index = 0; index < gradients.steps.size(); ++index) {
        const BackwardStep& step = gradients.steps[index];
        const OpId op = gradients.origins[step.forward];
        std::vector<std::pair<TensorId, TensorId>> parts;
        for (size_t operand = 0; operand < step.contributions.size(); ++operand)
            parts.emplace_back(model[step.forward].operand(operand), step.contributions[operand]);
        parts.append_range(step.toCaptured);
        for (const auto& [tensor, part] : parts) {
            if (!isInMainGraph(drawn, tensor) || (op && drawn[tensor].producer.op == op) || !run.sampleOf(part) ||
                run.givenGradients.contains(tensor))
                continue;
            stops[op].op = op;
            stops[op].flows.push_back({tensor, part});
            places[op] = op ? index + 1 : 0;
        }
    }
    for (int index = run.recording.size() - 1; index >= 0; --index) {
        const Recording::Step& step = run.recording.steps[index];
        const OpId op = enclosingOpIn(model, step.op, model.mainGraph);
        if (step.spoiledResult < 0 || !op)
            continue;
        const OpAnnotations& notes = annotationsOf(model[op]);
        const OpId origin = gradients.origins[op];
        if (stops.contains(origin) && (notes.role != OpRole::Forward || !origin))
            stops[origin].spoiledStep = index;
    }
    run.stops = stops | std::views::values | std::ranges::to<std::vector>();
    std::ranges::sort(run.stops, {}, [&](const BackwardRun::Stop& stop) { return places.at(stop.op); });
    for (int index = 0; index < std::ssize(run.stops); ++index)
        for (BackwardRun::Flow& flow : run.stops[index].flows) {
            flow.stop = index;
            run.flowsInto[flow.tensor].push_back(flow);
        }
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
    const int last = flows != flowsInto.end()          ? flows->second.back().stop
                     : givenGradients.contains(tensor) ? 0
                                                       : static_cast<int>(stops.size()) - 1;
    return last < done ? sampleOf(gradient->second) : nullptr;
}

int DebugRun::depthAt(int position) const {
    return position > 0 && position <= forward.size() ? forward.depthOf(position - 1) : 0;
}

OpId DebugRun::opAt(int position) const {
    return position == 0                ? OpId{}
           : position <= forward.size() ? forward.steps[position - 1].op
                                        : backward->stops[stopsDoneAt(position) - 1].op;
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
    } else if (const BackwardRun::Stop& stop = backward->stops[stopsDoneAt(position) - 1]; stop.spoiledStep >= 0) {
        for (const BackwardRun::Flow& flow : stop.flows)
            if (!backward->sampleOf(flow.part) || !backward->sampleOf(flow.part)->spread.isFinite())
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
        backward->samples = backward->recording.samplesIn(0, backward->recording.size());
        findStops(*model, *backward);
        run.backward = std::move(backward);
        return run;
    });
}

} // namespace tensorloom::debug
