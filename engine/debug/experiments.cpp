#include "engine/debug/experiments.h"

#include "engine/edits/extraction.h"
#include "engine/edits/precision.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"

#include <cmath>

namespace tensorloom::debug {
namespace {

constexpr float kLargestHalf = 65504;

const BackwardRun& backwardOf(const DebugRun& run) {
    if (run.backwardProblem)
        throw Error(*run.backwardProblem);
    if (!run.backward)
        fail("The run has no gradients. Show the backward pass first.");
    return *run.backward;
}

const Array& arrayIn(const Model& model, TensorId tensor, const Sample* sample, std::string_view what) {
    if (sample && sample->isDropped)
        throw Error(problemAt(model, tensor, text("Its {} is too large for the debugger to keep.", what)));
    if (!sample || sample->value.kind() != Value::Kind::Tensor)
        throw Error(problemAt(model, tensor, text("This run has no {} for it.", what)));
    return sample->value.array();
}

const Array& gradientIn(const DebugRun& run, TensorId tensor) {
    return arrayIn(run.model(), tensor, run.backward->gradientOf(tensor, INT32_MAX), "gradient");
}

double errorOf(const Sample& ours, const Sample& exact) {
    if (ours.spread.isWorseThan(exact.spread))
        return std::numeric_limits<double>::infinity();
    if (ours.isDropped || exact.isDropped || ours.value.array().shape() != exact.value.array().shape())
        return std::numeric_limits<double>::quiet_NaN();
    if (!isFloat(ours.value.array().type()))
        return 0;
    double largest = 0;
    forEachRun(ours.value.array(), [&](int64_t first, std::span<const double> run) {
        const Array twin = exact.value.array().part(first, {std::ssize(run)}).as(ElementType::Float64);
        for (size_t index = 0; index < run.size(); ++index)
            largest = std::fmax(largest, std::abs(run[index] - twin.values<double>()[index]));
    });
    const double scale = exact.spread.hasRange() ? std::max(-exact.spread.low, exact.spread.high) : 0;
    return scale > 0 ? largest / scale : largest;
}

// What a clamped weight was is lost. Twice the limit stands in for it, so that its readers show an error.
Snapshot twinOf(const Snapshot& model) {
    ModelEdit edit(orFail(widenHalves(model)));
    for (const TensorId tensor : clampedWeights(*model)) {
        Array wide = orFail(constantOf(*model, tensor)->load()).as(ElementType::Float32);
        for (float& value : wide.writable<float>())
            value *= std::abs(value) == kLargestHalf ? 2 : 1;
        if (const OpId constant = (*model)[tensor].producer.op)
            edit.setAttribute(constant, "value", store(wide));
        else
            edit.setData(tensor, store(wide));
    }
    return edit.finish();
}

} // namespace

std::vector<TensorId> clampedWeights(const Model& model) {
    std::vector<TensorId> clamped;
    for (const GraphId graph : allGraphs(model)) {
        for (const TensorId tensor : tensorsOf(model, graph)) {
            const Stored data = constantOf(model, tensor);
            if (!data || data->type() != ElementType::Float16 || onlyConfigures(model, tensor) || !data->load())
                continue;
            const std::vector<float> values = data->load()->toVector<float>();
            const bool isMask = !isParameter(model, tensor) && std::ranges::all_of(values, [](float value) {
                return value == 0 || value == -kLargestHalf;
            });
            if (!isMask && std::ranges::any_of(values, [](float value) { return std::abs(value) == kLargestHalf; }))
                clamped.push_back(tensor);
        }
    }
    return clamped;
}

Result<Nudge> nudge(const DebugRun& run, TensorId tensor, int64_t element, const std::stop_token& stop) {
    return attempt([&] {
        const BackwardRun& backward = backwardOf(run);
        const TensorId loss = backward.step.loss;
        const Array& gradient = gradientIn(run, tensor);
        const Array& value = arrayIn(run.model(), tensor, backward.sampleOf(tensor), "value");
        if (element < 0 || element >= value.size() || !backward.sampleOf(loss))
            fail("The run does not lead from that element to the loss.");
        Nudge tried{.before = numberAt(value, element),
                    .lossBefore = numberAt(backward.sampleOf(loss)->value.array(), 0),
                    .gradient = numberAt(gradient, element)};
        const double share = bitsOf(value.type()) < 32 ? 0.02 : 0.001;
        Array moved = value.copy();
        moved.copyFrom(element,
                       Array::scalar(tried.before + share * std::max(1.0, std::abs(tried.before))).as(value.type()), 0,
                       1);
        tried.after = numberAt(moved, element);

        RecordOptions options{.given = backward.recording.given,
                              .wanted = {loss},
                              .earlier = {&backward.recording},
                              .seed = run.request.seed,
                              .stop = stop};
        options.given[tensor] = moved;
        const Recording again = orFail(record(backward.step.model(), options));
        if (again.problem)
            fail("{}", again.problem->text());
        tried.lossAfter = numberAt(again.samplesIn(0, again.size()).at(loss)->value.array(), 0);
        return tried;
    });
}

Result<Snapshot> descend(const DebugRun& run, double rate) {
    return attempt([&] {
        const BackwardRun& backward = backwardOf(run);
        if (backward.step.parameters.empty())
            fail("No parameter reaches the loss. Make some weights trainable.");
        ModelEdit edit(run.forward.model);
        for (const TensorId parameter : backward.step.parameters) {
            const Array weights = orFail(run.model()[parameter].data->load());
            std::vector<double> moved = weights.toVector<double>();
            forEachRun(gradientIn(run, parameter), [&](int64_t first, std::span<const double> slopes) {
                for (size_t index = 0; index < slopes.size(); ++index)
                    moved[first + index] -= rate * slopes[index];
            });
            edit.setData(parameter, store(Array::of(weights.shape(), moved).as(weights.type())));
        }
        return edit.finish();
    });
}

Result<std::vector<double>> errorsAgainstFloat32(const DebugRun& run, const std::stop_token& stop) {
    return attempt([&] {
        const Recording& ours = run.forward;
        RecordOptions options{
            .mostBytes = run.request.mostBytes, .focus = run.request.focus, .seed = run.request.seed, .stop = stop};
        for (const auto& [tensor, value] : ours.given)
            options.given[tensor] = isHalf(value.element()) && value.kind() == Value::Kind::Tensor
                                        ? value.array().as(ElementType::Float32)
                                        : value;
        for (const int step : ours.frames[0].steps) {
            options.order.push_back(ours.steps[step].op);
            std::ranges::copy_if(run.model()[ours.steps[step].op].results, std::back_inserter(options.wanted),
                                 [](TensorId result) { return bool(result); });
        }
        const Recording twin = orFail(record(twinOf(ours.model), options));
        if (twin.problem && !ours.problem)
            fail("The float32 twin cannot run. {}", twin.problem->text());
        std::vector<double> errors(ours.size(), std::numeric_limits<double>::quiet_NaN());
        for (int step = 0; step < std::min(ours.size(), twin.size()) && ours.steps[step].op == twin.steps[step].op;
             ++step)
            for (size_t result = 0; result < ours.steps[step].results.size(); ++result)
                errors[step] = std::fmax(errors[step],
                                         errorOf(ours.steps[step].results[result], twin.steps[step].results[result]));
        return errors;
    });
}

Result<Snapshot> makeReproducer(const Snapshot& model, const Parts& parts, const CallPath& calls,
                                const Samples& samples) {
    return attempt([&] {
        const Snapshot part = orFail(extractParts(model, parts, calls));
        std::unordered_map<std::string_view, TensorId> read;
        for (const OpId op : opsAmong(parts))
            for (const TensorId tensor : readsOf(*model, op))
                read.emplace((*model)[tensor].name, tensor);
        ModelEdit edit(part);
        for (const Declaration& input : fedInputs(*part)) {
            const auto sample = samples.find(read[(*part)[input.tensor].name]);
            edit.setData(input.tensor, store(arrayIn(*part, input.tensor,
                                                     sample == samples.end() ? nullptr : sample->second, "value")));
            annotate(edit.change(input.tensor), [](TensorAnnotations& notes) { notes.trainable = false; });
        }
        // ONNX Runtime 1.26 crashes on a float16 input that has a default.
        edit.setInputs(part->mainGraph, {});
        annotate(edit.changeModel(), [](ModelAnnotations& notes) { notes.lesson = nullptr; });
        return edit.finish();
    });
}

Result<Snapshot> makeGradientReproducer(const DebugRun& run, const Parts& parts) {
    return attempt([&] {
        const BackwardRun& backward = backwardOf(run);
        const Gradients& gradients = backward.step.gradients;
        Parts chosen;
        for (const BackwardStep& step : gradients.steps) {
            if (parts.contains(Part::of(gradients.origins[step.forward])))
                for (const OpId op : step.ops)
                    if (gradients.model->ops.find(op))
                        chosen.insert(Part::of(op));
        }
        if (chosen.empty())
            fail("The selected ops hand their gradients on unchanged, or have none.");
        return orFail(makeReproducer(gradients.model, chosen, {}, backward.samples));
    });
}

} // namespace tensorloom::debug
