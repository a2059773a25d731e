// The pass inside a call is that of a model of its own: the body, given the operands that it had, whose loss is the sum
// of its outputs times the gradients that reach them.

#include "engine/debug/backward_stops.h"

#include "engine/base/platform.h"
#include "engine/graph/graph_builder.h"
#include "engine/graph/queries.h"
#include "engine/rewrite/folding.h"

#include <algorithm>

namespace tensorloom::debug {
namespace {

constexpr size_t kMostFramesEntered = 2000;

// The ops that stand for one call or loop make one stop, at the last of them.
void findStops(const Model& drawn, BackwardRun& run) {
    run.samples = run.recording.samplesIn(0, run.recording.size());
    const Gradients& gradients = run.step.gradients;
    const Model& model = *gradients.model;
    std::map<OpId, BackwardRun::Stop> stops{{OpId{}, {}}};
    std::map<OpId, size_t> places{{OpId{}, 0}};
    if (drawn.tensors.find(run.step.loss) && gradients.of.contains(run.step.loss))
        stops[{}].flows.push_back({run.step.loss, gradients.of.at(run.step.loss)});
    for (size_t index = 0; index < gradients.steps.size(); ++index) {
        const BackwardStep& step = gradients.steps[index];
        const OpId op = drawn.ops.find(gradients.origins[step.forward]) ? gradients.origins[step.forward] : OpId{};
        std::vector<std::pair<TensorId, TensorId>> parts;
        for (size_t operand = 0; operand < step.contributions.size(); ++operand)
            parts.emplace_back(model[step.forward].operand(operand), step.contributions[operand]);
        parts.append_range(step.toCaptured);
        for (const auto& [tensor, part] : parts) {
            if (!drawn.tensors.find(tensor) || drawn[tensor].graph != drawn.mainGraph ||
                (op && drawn[tensor].producer.op == op) || !run.sampleOf(part) || run.givenGradients.contains(tensor))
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
}

// With its ids, and with all that it reads from outside as inputs.
Snapshot bodyAsModel(const Model& whole, GraphId body, const Values& given) {
    Model model = whole;
    model.opsets.assign_range(opsetsAt(whole, body));
    std::erase_if(model.functions, [&](const Function& function) { return function.graph == body; });
    model.mainGraph = body;
    model.annotations = nullptr;
    model.graphs.change(body).owner = {};
    model.graphs.change(body).inputs.clear();
    model.graphs.change(body).storedTypes = nullptr;
    for (Declaration& output : model.graphs.change(body).outputs)
        output.type = {};
    for (const auto& [id, value] : given) {
        Tensor& tensor = model.tensors.change(id);
        tensor = {.name = tensor.name, .graph = body, .readers = tensor.readers, .isInput = true};
        std::erase_if(tensor.readers, [&](Port reader) { return !enclosingOpIn(whole, reader.op, body); });
        if (const Stored fixed = constantOf(whole, id); fixed && !isFloat(fixed->type())) {
            tensor.isInput = false;
            tensor.data = fixed;
            model.graphs.change(body).weights.push_back(id);
        } else {
            model.graphs.change(body).inputs.push_back({id, ValueType::of(value)});
        }
    }
    return std::make_shared<const Model>(std::move(model));
}

bool repeatsItself(const Model& model, const Op& op) {
    const Function* called = calledFunction(model, op);
    const std::vector<GraphId> graphs = called ? std::vector{called->graph} : bodiesOf(op);
    return graphs.empty() ? isDeterministic(model, op) : std::ranges::all_of(graphs, [&](GraphId graph) {
        return std::ranges::all_of(model[graph].ops, [&](OpId inner) { return repeatsItself(model, model[inner]); });
    });
}

class PassFinder {
public:
    PassFinder(DebugRun& run, const std::stop_token& stop) : m_run(run), m_model(run.model()), m_stop(stop) {
        for (const auto& [index, frame] : std::views::enumerate(run.forward.frames))
            if (index > 0 && run.forward.frames.size() <= kMostFramesEntered)
                m_framesOf[{frame.parent, frame.through}].push_back(static_cast<int>(index));
    }

    void walk(BackwardRun& pass) {
        pass.firstTurn = static_cast<int>(m_run.turns.size());
        for (BackwardRun::Stop& stop : pass.stops) {
            if (stop.op)
                enter(pass, stop.op);
            pass.lastTurn = static_cast<int>(m_run.turns.size());
            for (BackwardRun::Flow& flow : stop.flows) {
                flow.turn = pass.lastTurn;
                pass.flowsInto[flow.tensor].push_back(flow);
            }
            m_run.turns.emplace_back(&pass, &stop);
        }
    }

private:
    using Seeds = std::map<size_t, Array>; // by the body's output

    static std::optional<Array> gradientIn(const BackwardRun& pass, TensorId tensor) {
        const auto found = pass.step.gradients.of.find(tensor);
        const Sample* sample = found == pass.step.gradients.of.end() ? nullptr : pass.sampleOf(found->second);
        return sample && !sample->isDropped && sample->value.kind() == Value::Kind::Tensor
                   ? std::optional(sample->value.array())
                   : std::nullopt;
    }

    // A loop's iterations go from the last, each handing the gradients of what it was given to the one before.
    void enter(const BackwardRun& outer, OpId id) {
        const Op& op = m_model[id];
        const std::vector<int> frames = m_framesOf[{outer.frame, id}];
        const auto isTurned = [](const Attribute& each) { return each.name.starts_with("scan_output"); };
        if (frames.empty() || !repeatsItself(m_model, op) || std::ranges::any_of(op.attributes, isTurned))
            return;
        const Graph& body = m_model[m_run.forward.frames[frames.front()].graph];
        const size_t firstOutput =
            body.outputs.size() - std::min(body.outputs.size(), op.is("Loop") ? op.results.size() : SIZE_MAX);
        const size_t firstInput = op.is("Loop") ? 2 : 0;
        const size_t carried = op.is("Loop")   ? body.inputs.size() - 2
                               : op.is("Scan") ? body.inputs.size() - op.integer("num_scan_inputs")
                                               : SIZE_MAX;
        const BackwardRun* later = nullptr;
        for (const auto [iteration, frame] : std::views::enumerate(frames) | std::views::reverse) {
            Seeds seeds;
            for (size_t result = 0; result < op.results.size(); ++result) {
                std::optional<Array> seed = later && result < carried
                                                ? gradientIn(*later, body.inputs[firstInput + result].tensor)
                                                : gradientIn(outer, op.results[result]);
                if (seed && result >= carried)
                    seed = seed->part(iteration * seed->size() / std::ssize(frames),
                                      {seed->shape().begin() + 1, seed->shape().end()});
                if (seed)
                    seeds[firstOutput + result] = *seed;
            }
            Result<std::unique_ptr<BackwardRun>> pass = attempt([&] { return passThrough(frame, seeds); });
            if (!pass)
                return;
            later = pass->get();
            walk(**pass);
            m_run.inner.push_back(std::move(*pass));
        }
    }

    Values operandsOf(int frame) const {
        const Recording::Frame& own = m_run.forward.frames[frame];
        std::vector<TensorId> tensors =
            m_model[own.graph].owner ? capturedBy(m_model, own.through) : std::vector<TensorId>();
        tensors.append_range(m_model[own.graph].inputs | std::views::transform(&Declaration::tensor));
        const Samples samples = m_run.forward.samplesIn(frame, own.firstStep + 1);
        Values given;
        for (const TensorId tensor : tensors) {
            if (!samples.contains(tensor) || samples.at(tensor)->isDropped)
                fail("A value was not kept.");
            given[tensor] = samples.at(tensor)->value;
        }
        return given;
    }

    // Throws Error.
    std::unique_ptr<BackwardRun> passThrough(int frame, const Seeds& seeds) {
        if (seeds.empty() || m_stop.stop_requested())
            fail("No gradient reaches it.");
        const GraphId graph = m_run.forward.frames[frame].graph;
        Values given = operandsOf(frame);
        std::string key = std::to_string(graph.index);
        for (const Value& value : given | std::views::values)
            key += " " + ValueType::of(value).text();
        for (const auto& [output, seed] : seeds)
            key += text(" {} {}", output, shapeText(seed.shape()));
        if (!m_bodies.contains(key))
            m_bodies[key] = differentiated(bodyAsModel(m_model, graph, given), seeds);
        const Body& body = m_bodies[key];
        std::erase_if(given, [&](const auto& entry) { return !(*body.model)[entry.first].isInput; });
        for (const auto& [input, seed] : std::views::zip(body.seeds, seeds | std::views::values))
            given[input] = seed;
        auto pass = std::make_unique<BackwardRun>(body.step);
        pass->frame = frame;
        const int64_t room = m_run.request.mostBytes > 0 ? m_run.request.mostBytes : machineMemoryBytes() / 16;
        pass->recording = orFail(record(
            body.step.model(), {.given = given,
                                .wanted = body.step.gradients.of | std::views::values | std::ranges::to<std::vector>(),
                                .mostBytes = std::max<int64_t>(1, room / std::ssize(m_run.forward.frames)),
                                .stop = m_stop}));
        if (pass->recording.problem)
            throw Error(*pass->recording.problem);
        findStops(*body.model, *pass);
        return pass;
    }

    struct Body {
        Snapshot model;
        std::vector<TensorId> seeds;
        TrainingStep step;
    };

    Body differentiated(const Snapshot& model, const Seeds& seeds) const {
        Body body{model};
        ModelEdit edit(model);
        GraphBuilder builder(edit, {model->mainGraph, "outside"});
        for (const auto& [output, seed] : seeds) {
            body.seeds.push_back(builder.addTensor("gradient"));
            edit.addInput(model->mainGraph, body.seeds.back(), ValueType::of(seed));
            annotate(edit.change(builder.addOp("Mul", {model->main().outputs[output].tensor, body.seeds.back()})),
                     [](TensorAnnotations& notes) { notes.isLoss = true; });
        }
        body.step = orFail(makeTrainingStep(edit.finish(), {.hasOptimiser = false, .isOfAll = true, .stop = m_stop}));
        return body;
    }

    DebugRun& m_run;
    const Model& m_model;
    const std::stop_token& m_stop;
    std::map<std::pair<int, OpId>, std::vector<int>> m_framesOf; // by their parent and their op
    std::map<std::string, Body> m_bodies;                        // by graph and types
};

} // namespace

void addBackwardPasses(DebugRun& run, std::unique_ptr<BackwardRun> outermost, const std::stop_token& stop) {
    findStops(run.model(), *outermost);
    PassFinder(run, stop).walk(*outermost);
    run.backward = std::move(outermost);
}

} // namespace tensorloom::debug
