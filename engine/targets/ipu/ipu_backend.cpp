// A run deals the batch out to the replicas, and each replica takes its slices through the tasks: one after the other,
// or slot by slot through a pipeline. The replicas of a weight group then sum their gradients, and update once.

#include "engine/targets/ipu/ipu_backend.h"

#include "engine/base/parallel.h"
#include "engine/graph/queries.h"
#include "engine/shapes/input_types.h"
#include "engine/targets/ipu/accounts.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/ipu/machine.h"
#include "engine/targets/ipu/placement.h"

#include <mutex>

namespace tensorloom::ipu {
namespace {

// The weights of each group but the first, whose own are those that runs are given and give back.
struct OtherGroups {
    std::mutex mutex;
    std::map<int, Values> weights;
};

// They last for as long as some executable of the training step does, whatever its size of batch.
std::shared_ptr<OtherGroups> otherGroupsOf(const Snapshot& step) {
    static std::mutex mutex;
    static std::map<const Model*, std::weak_ptr<OtherGroups>> all;
    const std::scoped_lock lock(mutex);
    std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<OtherGroups> groups = all[step.get()].lock();
    if (!groups)
        all[step.get()] = groups = std::make_shared<OtherGroups>();
    return groups;
}

// The examples of a run, and how they are cut.
struct Batch {
    std::optional<BatchAxes> axes; // only where it is cut
    int64_t examples = 1;
    int64_t slices = 1;
    std::string whyWhole; // where the settings ask for slices

    Batch() = default;
    explicit Batch(const Program& program) {
        const int64_t wished = sliceCount(ipuSettingsOf(*program.model));
        if (wished == 1)
            return;
        BatchAxes found(program.model, program.wanted);
        if (!found.mixing().empty()) {
            whyWhole = found.mixing().front().text();
            return;
        }
        for (const TensorId tensor : program.given)
            if (const auto axis = found.of(tensor); axis && program.shapes.type(tensor).isTensor())
                examples = std::max(examples, (*program.shapes.type(tensor).shape())[*axis]);
        if (examples > 1) {
            axes = std::move(found);
            slices = wished;
        }
    }

    std::optional<int> axisOf(TensorId tensor) const { return axes ? axes->of(tensor) : std::nullopt; }
    Range slice(int64_t number) const { return Split{.tiles = slices}.piece(examples, number); }
    double shareOf(int64_t count) const { return static_cast<double>(count) / static_cast<double>(examples); }
};

Source sourceOf(const Program& program, const Batch& batch) {
    const Model& model = *program.model;
    Source source{program.model, {}, program.given, program.wanted, ipuSettingsOf(model)};
    orFail(checkSettings(source.settings));
    for (const TensorId tensor : program.given) {
        ValueType& type = source.sizes.given[tensor].type = program.shapes.type(tensor);
        if (const auto axis = batch.axisOf(tensor)) {
            if (!type.isTensor() || (*type.dims)[*axis] != batch.examples)
                throw Error(problemAt(model, tensor,
                                      "It does not hold one item for each example, so the batch cannot be cut."));
            (*type.dims)[*axis] = batch.slice(0).count;
        }
    }
    const InputTypes inputs = readInputTypes(model);
    for (const auto& [input, declared] : std::views::zip(model.main().inputs, inputs.types)) {
        const auto given = source.sizes.given.find(input.tensor);
        if (given == source.sizes.given.end() || !declared.dims || !given->second.type.dims)
            continue;
        for (const auto& [stated, size] : std::views::zip(*declared.dims, *given->second.type.dims))
            if (stated.symbolName() && size.number())
                source.sizes.bindings[*stated.symbolName()] = *size.number();
    }
    return source;
}

void requireFit(const DeviceProgram& program, const Batch& batch) {
    if (const Verdict verdict = accountFor(program).verdict; !verdict.fits())
        fail("{} {}{}The IPU report shows what fills the tile, and what would help.", describe(verdict), batch.whyWhole,
             batch.whyWhole.empty() ? "" : " ");
}

class IpuExecutable final : public Executable {
public:
    IpuExecutable(std::shared_ptr<const Program> program, Batch batch, DeviceProgram compiled)
        : m_source(std::move(program)), m_batch(std::move(batch)), m_program(std::move(compiled)), m_machine(m_program),
          m_otherGroups(otherGroupsOf(m_source->model)) {
        for (const auto& [index, task] : std::views::enumerate(m_program.tasks)) {
            const size_t stage = m_program.isPipelined() ? task.stage : 0;
            m_stages.resize(std::max(m_stages.size(), stage + 1));
            (task.isUpdate() ? m_update : m_stages[stage]).push_back(index);
            if (task.isUpdate())
                m_updateOps.insert(task.op);
            if (task.kind == Task::Kind::Accumulate)
                m_gradientHomes[task.tensor] = task.ipu;
        }
        if (!m_batch.axes)
            return;
        m_isLossASum = m_program.settings.isTraining && m_batch.axes->isLossASum();
        for (const TensorId tensor : m_program.wanted)
            if (differsBySlice(tensor) && !m_batch.axisOf(tensor) && m_batch.axes->isSum(tensor))
                m_sums.insert(tensor);
    }

    Result<Values> run(const Values& given, const RunControl& control) override {
        const ThreadLimit threads(control.threads);
        return attempt([&] {
            Run run{given, control};
            for (int group = 0; group < m_program.settings.weightGroups; ++group)
                runGroup(run, group);
            for (const auto& [tensor, parts] : run.parts)
                run.results[tensor] = whole(tensor, parts);
            return std::move(run.results);
        });
    }

private:
    struct Part {
        Value value;
        int64_t examples = 0;
    };

    struct Run {
        const Values& given;
        const RunControl& control;
        std::map<TensorId, std::vector<Part>> parts; // of wanted tensors, by slice
        Values results;
        int64_t tasksDone = 0;
    };

    bool isOfUpdate(TensorId tensor) const {
        return m_program[tensor].replaces || m_updateOps.contains((*m_program.model)[tensor].producer.op);
    }

    bool differsBySlice(TensorId tensor) const {
        return !isOfUpdate(tensor) && (m_program[tensor].kind <= Variable::Kind::Input || m_batch.axisOf(tensor) ||
                                       (*m_program.model)[tensor].producer.op);
    }

    void runTasks(Run& run, std::span<const size_t> tasks, Slice& slice) {
        const int64_t steps = std::ssize(m_source->plan.order);
        const int64_t all = std::min(m_batch.slices, m_batch.examples) * std::ssize(m_program.tasks);
        for (const size_t task : tasks) {
            if (run.control.onStep && steps > 0)
                run.control.onStep(static_cast<int>(run.tasksDone++ * steps / all), static_cast<int>(steps));
            m_machine.run(task, slice, run.control);
        }
    }

    void runGroup(Run& run, int group) {
        const IpuSettings& settings = m_program.settings;
        const int64_t perReplica = int64_t{settings.microBatches} * settings.batchSerialisation;
        const int64_t perGroup = perReplica * m_program.replicasInAGroup();
        const int64_t first = group * perGroup;
        if (first >= m_batch.slices)
            return;
        const int64_t end = std::min(m_batch.slices, first + perGroup);
        const int64_t examples = m_batch.slice(end).first - m_batch.slice(first).first;
        if (examples == 0)
            return;

        Values weights = run.given;
        std::erase_if(weights, [&](const auto& entry) { return m_program[entry.first].kind == Variable::Kind::Input; });
        const std::scoped_lock lock(m_otherGroups->mutex);
        for (const auto& [tensor, value] : m_otherGroups->weights[group])
            weights[tensor] = value;
        std::vector<Replica> replicas;
        Values host;
        for (int64_t number = first; number < end; number += perReplica) {
            Replica replica{weights};
            std::vector<Slice> slices;
            std::vector<int64_t> counts;
            for (int64_t index = number; index < std::min(end, number + perReplica); ++index) {
                if (const Range range = m_batch.slice(index); range.count > 0) {
                    slices.push_back(
                        {&replica, inputsOf(run.given, range),
                         m_isLossASum ? 1 : static_cast<double>(range.count) / static_cast<double>(examples),
                         run.control.seed + index * kSeedStride});
                    counts.push_back(range.count);
                }
            }
            if (slices.empty())
                continue;
            runSlices(run, slices);
            for (const auto& [slice, count] : std::views::zip(slices, counts))
                for (const TensorId tensor : m_program.wanted | std::ranges::to<std::set>())
                    if (!isOfUpdate(tensor))
                        run.parts[tensor].push_back({m_machine.valueOf(tensor, slice), count});
            host = std::move(slices.back().host);
            replicas.push_back(std::move(replica));
        }
        update(run, group, replicas, std::move(host));
    }

    Values inputsOf(const Values& given, Range range) const {
        Values inputs;
        for (const auto& [tensor, value] : given) {
            if (const auto axis = m_batch.axisOf(tensor))
                inputs[tensor] = sliceOf(value.array(), *axis, range.first, range.count);
            else if (m_program[tensor].kind == Variable::Kind::Input)
                inputs[tensor] = value;
        }
        return inputs;
    }

    // In slot t, stage s works on slice t - s.
    void runSlices(Run& run, std::span<Slice> slices) {
        for (int64_t slot = 0; slot < std::ssize(slices) + std::ssize(m_stages) - 1; ++slot)
            for (int64_t stage = std::max<int64_t>(0, slot - std::ssize(slices) + 1);
                 stage < std::min(slot + 1, std::ssize(m_stages)); ++stage)
                runTasks(run, m_stages[stage], slices[slot - stage]);
    }

    // All replicas of a group would compute the same, so one does.
    void update(Run& run, int group, std::vector<Replica>& replicas, Values host) {
        Replica& kept = replicas.front();
        Slice slice{&kept, std::move(host), 1, run.control.seed};
        for (const auto& [tensor, ipu] : m_gradientHomes) {
            Array sum;
            for (const Replica& replica : replicas)
                sum = withAdded(sum, replica.gradients.at(tensor), 1);
            slice.onIpus[{tensor, ipu}] = sum.as(m_program.shapes.type(tensor).element);
        }
        runTasks(run, m_update, slice);

        for (const TensorId tensor : m_program.wanted) {
            if (!isOfUpdate(tensor))
                continue;
            const TensorId weights = m_program[tensor].replaces;
            const Value value = weights ? kept.nextWeights.at(tensor) : m_machine.valueOf(tensor, slice);
            if (group == 0)
                run.results[tensor] = value;
            else if (weights)
                m_otherGroups->weights[group][weights] = value;
        }
    }

    Value whole(TensorId tensor, std::span<const Part> parts) const {
        if (parts.size() == 1 || !differsBySlice(tensor))
            return parts.front().value;
        const Model& model = *m_program.model;
        if (parts.front().value.kind() != Value::Kind::Tensor)
            throw Error(problemAt(model, tensor, "It is no tensor, so the batch cannot be cut."));
        const ElementType type = parts.front().value.element();
        if (const auto axis = m_batch.axisOf(tensor)) {
            const OpId maker = model[tensor].producer.op;
            const bool isGradientOfMean =
                maker && annotationsOf(model[maker]).role == OpRole::Gradient && !m_isLossASum && isFloat(type);
            std::vector<Array> arrays;
            for (const Part& part : parts)
                arrays.push_back(isGradientOfMean
                                     ? withAdded({}, part.value.array(), m_batch.shareOf(part.examples)).as(type)
                                     : part.value.array());
            return joinedAlong(arrays, *axis);
        }
        if (!m_sums.contains(tensor) &&
            std::ranges::all_of(parts, [&](const Part& part) { return part.value == parts.front().value; }))
            return parts.front().value;
        Array sum;
        for (const Part& part : parts)
            sum = withAdded(sum, part.value.array(), m_sums.contains(tensor) ? 1 : m_batch.shareOf(part.examples));
        return sum.as(type);
    }

    static constexpr uint64_t kSeedStride = 0x9E3779B97F4A7C15; // so that no slice repeats another step's draws

    std::shared_ptr<const Program> m_source;
    Batch m_batch;
    DeviceProgram m_program;
    Machine m_machine;
    std::shared_ptr<OtherGroups> m_otherGroups;
    std::vector<std::vector<size_t>> m_stages; // the tasks of each; one holds all where there is no pipeline
    std::vector<size_t> m_update;
    std::unordered_set<OpId> m_updateOps;
    std::map<TensorId, int> m_gradientHomes;
    std::set<TensorId> m_sums; // wanted tensors that add up over the slices
    bool m_isLossASum = false;
};

class IpuBackend final : public Backend {
public:
    Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const override {
        return attempt([&]() -> std::unique_ptr<Executable> {
            Batch batch(*program);
            DeviceProgram compiled = compileProgram(sourceOf(*program, batch));
            requireFit(compiled, batch);
            // The memory is that of slices, as in the report, but values must not rest on a guess.
            if (batch.axes && !batch.axes->isProvedSeparable()) {
                batch = {};
                compiled = compileProgram(sourceOf(*program, batch));
            }
            return std::make_unique<IpuExecutable>(std::move(program), std::move(batch), std::move(compiled));
        });
    }
};

} // namespace
} // namespace tensorloom::ipu

const tensorloom::Backend& tensorloom::ipuBackend() {
    static const ipu::IpuBackend kBackend;
    return kBackend;
}
