#include "engine/debug/recording.h"

#include "engine/base/platform.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/observer.h"
#include "engine/targets/cpu/graph_runner.h"

#include <unordered_set>

namespace tensorloom::debug {
namespace {

// Values up to this size are never dropped, and are known by their elements rather than by their address.
constexpr int64_t kSmallBytes = 256;

int64_t bytesIn(const Value& value) {
    int64_t bytes = value.kind() == Value::Kind::Tensor ? value.array().byteSize() : 0;
    for (const Value& item : value.items())
        bytes += bytesIn(item);
    return bytes;
}

void appendIdentity(std::string& key, const Value& value) {
    const auto append = [&](const auto& plain) { key.append(reinterpret_cast<const char*>(&plain), sizeof(plain)); };
    const Array& array = value.array();
    append(value.kind());
    append(value.element());
    append(value.items().size());
    append(array.rank());
    std::ranges::for_each(array.shape(), append);
    if (array.size() > 0 && array.byteSize() <= kSmallBytes && array.type() != ElementType::String)
        key.append(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
    else
        append(reinterpret_cast<uintptr_t>(array.bytes()));
    for (const Value& item : value.items())
        appendIdentity(key, item);
}

// An address cannot be taken over by other elements, since a step that can be reused holds its operands.
size_t keyOf(const ResolvedOp& op, std::span<const Value> operands, uint64_t seed) {
    if (!op.def || op.function || !bodiesOf(*op.op).empty())
        return 0;
    std::string key =
        text("{}:{}:{}:{}:", op.op->domain, op.op->type, op.opset, op.def->traits.has(Trait::Random) ? seed : 0);
    for (const TensorId result : op.op->results)
        key += result ? '+' : '-';
    key += attributesKey(op.attributes());
    for (const Value& operand : operands)
        appendIdentity(key, operand);
    return std::hash<std::string>{}(key);
}

class Recorder final : public RunObserver {
public:
    Recorder(Recording& recording, const RecordOptions& options)
        : m_recording(recording), m_focus(options.focus),
          m_mostBytes(options.mostBytes > 0 ? options.mostBytes : machineMemoryBytes() / 16) {
        for (const Recording* earlier : options.earlier)
            for (const Recording::Step& step : earlier->steps)
                if (step.key != 0) {
                    m_known.emplace(step.key, &step);
                    m_knownInTurn[{step.key, step.op}].steps.push_back(&step);
                }
    }

    std::optional<std::vector<Value>> starting(const ResolvedOp& op, std::span<const Value> operands,
                                               uint64_t seed) override {
        refusePastTheLimit();
        Running& running = m_running.emplace_back();
        running.step = {.op = op.id,
                        .frame = m_frame,
                        .operands = {operands.begin(), operands.end()},
                        .key = keyOf(op, operands, seed)};
        const Recording::Step* known = earlierTwinOf(running.step);
        if (!known)
            return std::nullopt;
        running.step.results = known->results;
        running.step.wasReused = true;
        return running.step.results | std::views::transform(&Sample::value) | std::ranges::to<std::vector>();
    }

    void entered(GraphId graph, std::span<const Value> inputs) override {
        refusePastTheLimit();
        Recording::Frame frame{.graph = graph,
                               .through = m_running.back().step.op,
                               .parent = m_frame,
                               .depth = m_recording.frames[m_frame].depth + 1,
                               .iteration = m_running.back().iterations++,
                               .firstStep = m_recording.size()};
        for (size_t index = 0; index < inputs.size(); ++index)
            frame.sources[(*m_recording.model)[graph].inputs[index].tensor] = {inputs[index], spreadOf(inputs[index])};
        m_frame = static_cast<int>(m_recording.frames.size());
        m_recording.frames.push_back(std::move(frame));
    }

    void left() override { m_frame = m_recording.frames[m_frame].parent; }

    void finished(const ResolvedOp&, std::span<const Value> results) override {
        Recording::Step step = std::move(m_running.back().step);
        const bool hasInnerSteps = m_running.back().iterations > 0;
        m_running.pop_back();
        for (const Value& result : step.wasReused ? std::span<const Value>() : results)
            step.results.push_back({result, spreadOf(result)});
        for (Sample& result : step.results)
            result.step = m_recording.size();
        if (!hasInnerSteps)
            step.spoiledResult = spoiledResultOf(step);
        m_recording.frames[m_frame].steps.push_back(m_recording.size());
        m_recording.steps.push_back(std::move(step));
        stayWithinBudget();
    }

private:
    struct Running {
        Recording::Step step;
        int iterations = 0;
    };

    struct Turns {
        std::vector<const Recording::Step*> steps;
        size_t taken = 0;
    };

    // Of several equal steps, it must be the very one, or its readers would not recognise their operands.
    const Recording::Step* earlierTwinOf(const Recording::Step& step) {
        if (const auto turns = m_knownInTurn.find({step.key, step.op});
            turns != m_knownInTurn.end() && turns->second.taken < turns->second.steps.size())
            return turns->second.steps[turns->second.taken++];
        const auto known = m_known.find(step.key);
        return known == m_known.end() ? nullptr : known->second;
    }

    void refusePastTheLimit() const {
        if (std::max(m_recording.steps.size(), m_recording.frames.size()) >= Recording::kMostSteps)
            fail("The debugger records at most {} steps, and the run goes on.", withSeparators(Recording::kMostSteps));
    }

    static int spoiledResultOf(const Recording::Step& step) {
        if (std::ranges::all_of(step.results, &Spread::isFinite, &Sample::spread))
            return -1;
        Spread read;
        for (const Value& operand : step.operands)
            read.add(spreadOf(operand));
        const auto spoiled =
            std::ranges::find_if(step.results, [&](const Sample& result) { return result.spread.isWorseThan(read); });
        return spoiled == step.results.end() ? -1 : static_cast<int>(spoiled - step.results.begin());
    }

    static int64_t bytesHeldBy(const Recording::Step& step) {
        int64_t bytes = 0;
        for (const Sample& result : step.results)
            bytes += bytesIn(result.value);
        return bytes;
    }

    static void dropIfLarge(Sample& sample) {
        if (bytesIn(sample.value) > kSmallBytes)
            sample = {.spread = sample.spread, .step = sample.step, .isDropped = true};
    }

    void drop(int index) {
        Recording::Step& step = m_recording.steps[index];
        m_bytes -= bytesHeldBy(step);
        step.key = 0;
        if (std::ranges::any_of(step.operands, [](const Value& operand) { return bytesIn(operand) > kSmallBytes; }))
            step.operands.clear();
        std::ranges::for_each(step.results, dropIfLarge);
        if (Recording::Frame& frame = m_recording.frames[step.frame]; frame.parent >= 0 && frame.steps[0] == index)
            for (Sample& input : frame.sources | std::views::values) {
                input.step = index;
                dropIfLarge(input);
            }
    }

    // Up to the focus, the oldest steps make room and leave a quarter for what follows. After it, the newest go.
    void stayWithinBudget() {
        const int newest = m_recording.size() - 1;
        m_bytes += bytesHeldBy(m_recording.steps[newest]);
        while (newest <= m_focus && m_bytes > m_mostBytes / 4 * 3 && m_oldestKept < newest)
            drop(m_oldestKept++);
        if (newest > m_focus && m_bytes > m_mostBytes)
            drop(newest);
    }

    Recording& m_recording;
    int m_focus;
    int64_t m_mostBytes;
    std::unordered_map<size_t, const Recording::Step*> m_known;
    std::map<std::pair<size_t, OpId>, Turns> m_knownInTurn;
    std::vector<Running> m_running; // the op that runs, within those that it was reached through
    int m_frame = 0;
    int64_t m_bytes = 0;
    int m_oldestKept = 0;
};

std::vector<OpId> inOrder(const Model& model, std::vector<OpId> ops, const std::vector<TensorId>& given,
                          std::span<const OpId> preferred) {
    const Dependencies dependencies(model, std::move(ops), given);
    if (const std::vector<OpId> cycle = dependencies.findCycle(); !cycle.empty())
        throw Error(cycleProblem(model, cycle));
    std::unordered_map<OpId, uint32_t> places;
    const auto placeOf = [&](OpId op) {
        return places.emplace(op, static_cast<uint32_t>(places.size())).first->second;
    };
    std::ranges::for_each(preferred, placeOf);
    std::vector<uint32_t> ranks;
    for (const OpId op : dependencies.ops())
        ranks.push_back(placeOf(op));
    std::vector<OpId> order;
    for (const int index : dependencies.sorted(ranks))
        order.push_back(dependencies.ops()[index]);
    return order;
}

// Takes out the ops that have errors, and all that depends on them. A fault inside a body counts only if it runs.
void leaveOutBrokenOps(Recording& recording, std::vector<OpId>& order, const std::stop_token& stop) {
    const Model& model = *recording.model;
    ShapeOptions options{.bindings = orFail(bindSymbols(model, recording.given)), .stop = stop};
    for (const auto& [tensor, value] : recording.given)
        options.given[tensor] = {ValueType::of(value)};
    for (const Declaration& input : model.main().inputs)
        if (input.type.isOptional && recording.given.contains(input.tensor))
            options.given[input.tensor].type.isOptional = true;
    const Shapes shapes = inferShapes(model, options);
    std::unordered_map<OpId, const Diagnostic*> errors;
    for (const Diagnostic& problem : shapes.problems) {
        if (problem.severity != Severity::Error || (!problem.op && problem.tensor))
            continue;
        if (!problem.op || model[problem.op].graph != model.mainGraph)
            throw Error(problem);
        if (bodiesOf(model[problem.op]).empty())
            errors.emplace(problem.op, &problem);
    }
    std::unordered_set<OpId> leftOut;
    const auto isMissing = [&](TensorId read) {
        return leftOut.contains(model[read].producer.op) && !recording.given.contains(read);
    };
    for (const OpId op : errors.empty() ? std::span<OpId>() : order) {
        if (errors.contains(op) && !recording.problem)
            recording.problem = *errors[op];
        if (errors.contains(op) || std::ranges::any_of(readsOf(model, op), isMissing))
            leftOut.insert(op);
    }
    std::erase_if(order, [&](OpId op) { return leftOut.contains(op); });
}

// An equal value is replaced by the earlier one itself, so that its readers are recognised.
void addSource(Recording& recording, TensorId tensor, const Value& value, const RecordOptions& options) {
    for (const Recording* earlier : options.earlier) {
        const auto known = earlier->frames[0].sources.find(tensor);
        if (known == earlier->frames[0].sources.end())
            continue;
        const Array& array = known->second.value.array();
        const bool isSame = array.bytes() && array.bytes() == value.array().bytes() &&
                            array.shape() == value.array().shape() && array.type() == value.array().type();
        if (isSame || known->second.value == value) {
            recording.frames[0].sources[tensor] = known->second;
            return;
        }
    }
    recording.frames[0].sources[tensor] = {value, spreadOf(value)};
}

} // namespace

int Recording::frameOf(GraphId graph, OpId through, int done) const {
    for (int index = static_cast<int>(frames.size()) - 1; index >= 0; --index)
        if (const Frame& frame = frames[index];
            frame.graph == graph && (index == 0 || ((!through || frame.through == through) && frame.firstStep < done)))
            return index;
    return -1;
}

Samples Recording::samplesIn(int frame, int done) const {
    Samples samples;
    for (; frame >= 0; frame = frames[frame].parent) {
        for (const auto& [tensor, sample] : frames[frame].sources)
            samples.emplace(tensor, &sample);
        for (const int index : frames[frame].steps | std::views::take_while([&](int step) { return step < done; }))
            for (size_t result = 0; result < steps[index].results.size(); ++result)
                if (const TensorId tensor = (*model)[steps[index].op].result(result))
                    samples.emplace(tensor, &steps[index].results[result]);
    }
    return samples;
}

std::string Recording::placeOf(int step) const {
    std::vector<std::string> places;
    for (int index = steps[step].frame; index > 0; index = frames[index].parent) {
        const Frame& frame = frames[index];
        const bool repeats = (*model)[frame.graph].owner && !(*model)[frame.through].is(Trait::Branches);
        places.insert(places.begin(),
                      describe(*model, frame.through) + (repeats ? text(", iteration {}", frame.iteration) : ""));
    }
    return joined(places, " › ");
}

Result<Recording> record(const Snapshot& snapshot, const RecordOptions& options) {
    return attempt([&] {
        const Model& model = *snapshot;
        Recording recording{.model = snapshot, .given = options.given, .frames = {{.graph = model.mainGraph}}};
        const auto given = options.given | std::views::keys | std::ranges::to<std::vector>();
        std::vector<OpId> order = inOrder(
            model,
            options.wanted.empty() ? model.main().ops : opsBetween(model, model.mainGraph, given, options.wanted),
            given, options.order);
        leaveOutBrokenOps(recording, order, options.stop);

        cpu::Slots slots(model);
        cpu::GraphRunner runner(model, slots, OpResolver(model, model.mainGraph), order, {});
        runner.keepGiven(given);
        for (const auto& [tensor, value] : options.given) {
            addSource(recording, tensor, value, options);
            slots.values[tensor.index] = recording.frames[0].sources[tensor].value;
        }
        Recorder recorder(recording, options);
        const Result<void> ran = attempt([&] {
            for (const OpId op : order)
                for (const TensorId read : readsOf(model, op))
                    if (model[read].data && !recording.frames[0].sources.contains(read) &&
                        !options.stop.stop_requested())
                        addSource(recording, read, runner.valueOf(read), options);
            runner.run({.stop = options.stop, .observer = &recorder}, options.seed);
        });
        if (options.stop.stop_requested())
            fail("The run was cancelled.");
        if (!ran)
            recording.problem = ran.error();
        return recording;
    });
}

} // namespace tensorloom::debug
