#include "engine/targets/ipu/sharding.h"

#include "engine/graph/queries.h"
#include "engine/targets/ipu/placement.h"

namespace tensorloom::ipu {
namespace {

using Execution = IpuSettings::Execution;

constexpr int kUnplaced = -1;
constexpr int64_t kTypicalCodeBytes = 100; // of one op, on a tile
constexpr double kCutSlack = 0.1;          // of a part's load, given up for a narrower cut

// By task, the bytes that a forward op adds to its IPU for the whole run. In a pipeline the stages should also take
// equally long, so there multiply-adds weigh as much as all those bytes.
std::vector<double> loadsOf(const DeviceProgram& program) {
    constexpr int64_t kTrainedCopies = 4; // weights, gradients and two moments
    const bool trains = program.settings.isTraining;
    std::vector<double> loads(program.tasks.size());
    std::vector<double> work(program.tasks.size());
    std::unordered_set<TensorId> counted;
    for (const auto& [index, task] : std::views::enumerate(program.tasks)) {
        if (task.role != OpRole::Forward || !task.isOnDevice())
            continue;
        int64_t bytes = task.kind == Task::Kind::Compute ? kTypicalCodeBytes * program.chip().tiles : 0;
        for (const TensorId read : task.reads)
            if (program[read].kind >= Variable::Kind::Constant && counted.insert(read).second)
                bytes += program[read].bytes() * (trains ? kTrainedCopies : 1);
        if (const TensorId result = (*program.model)[task.op].result(0); result && task.kind == Task::Kind::Compute)
            bytes += trains ? program[result].bytes() : 0;
        loads[index] = static_cast<double>(bytes);
        work[index] = static_cast<double>(program.shapes.multiplyAdds[task.op.index].number().value_or(0));
    }
    const double allLoad = std::ranges::fold_left(loads, 0.0, std::plus{});
    const double allWork = std::ranges::fold_left(work, 0.0, std::plus{});
    for (size_t index = 0; index < loads.size() && program.isPipelined() && allWork > 0; ++index)
        loads[index] += work[index] / allWork * allLoad;
    return loads;
}

// Cuts the order into parts with about these shares of the load, each where the fewest bytes cross. By task.
std::vector<int> balancedParts(const DeviceProgram& program, std::span<const double> shares) {
    const auto parts = static_cast<int>(shares.size());
    std::vector<int> partOf(program.tasks.size());
    if (parts == 1 || partOf.empty())
        return partOf;
    std::vector<double> upTo = loadsOf(program);
    std::partial_sum(upTo.begin(), upTo.end(), upTo.begin());
    const std::vector<int64_t> crossing = forwardLiveBytes(program);
    double done = 0;
    for (int part = 1; part < parts; ++part) {
        const double share = (upTo.back() - done) * shares[part - 1] /
                             std::ranges::fold_left(shares.subspan(part - 1), 0.0, std::plus());
        std::optional<std::tuple<double, int64_t, double, size_t>> best;
        for (size_t last = 0; last < upTo.size(); ++last) {
            const double miss = std::abs(upTo[last] - done - share);
            const std::tuple cut(std::max(miss, kCutSlack * share), crossing[last], miss, last);
            if (upTo[last] > done && upTo[last] < upTo.back() && (!best || cut < *best))
                best = cut;
        }
        if (!best)
            break;
        const size_t last = std::get<size_t>(*best);
        std::ranges::fill(partOf | std::views::drop(last + 1), part);
        done = upTo[last];
    }
    return partOf;
}

class Sharder {
public:
    explicit Sharder(DeviceProgram& program)
        : m_program(program), m_model(*program.model), m_ipus(program.settings.ipusPerReplica()),
          m_hasStages(program.settings.execution != Execution::Sharded), m_taskOf(m_model.ops.capacity()) {
        for (Task& task : program.tasks)
            m_taskOf[task.op.index] = &task;
    }

    void run(std::span<const Task> earlier) {
        const IpuSettings& settings = m_program.settings;
        const bool isPhased = settings.execution == Execution::Phased;
        const bool isAutomatic = settings.sharding == IpuSettings::Sharding::Automatic;
        const std::vector<int> parts =
            balancedParts(m_program, isPhased      ? std::vector<double>(std::max(settings.phases, m_ipus), 1)
                                     : isAutomatic ? sharesOf(settings)
                                                   : std::vector{1.0});
        for (const auto& [index, task] : std::views::enumerate(m_program.tasks))
            if (task.role == OpRole::Forward)
                placeForward(task, parts[index]);
        for (const Task& former : earlier) {
            if (Task* task = m_taskOf[former.op.index]; task && task->role == OpRole::Forward) {
                task->ipu = former.ipu;
                task->stage = former.stage;
            }
        }
        closeGapsBetweenStages();
        for (Task& task : m_program.tasks) {
            if (task.role == OpRole::Forward)
                followProducers(task); // a drawn op may read a gradient
            else
                placeBackward(task);
        }
        for (Task& task : m_program.tasks | std::views::reverse)
            placeWithReader(task);

        const bool updatesLast = m_program.accumulates() || m_program.isPipelined();
        std::ranges::stable_sort(m_program.tasks, {}, [&](const Task& task) {
            return std::pair(updatesLast && task.isUpdate(), task.stage);
        });
    }

private:
    Task* producerOf(TensorId tensor) const {
        const OpId op = m_model[tensor].producer.op;
        return op ? m_taskOf[op.index] : nullptr;
    }

    // No stage comes before those that it reads from.
    void followProducers(Task& task) const {
        for (const TensorId read : task.reads)
            if (const Task* producer = producerOf(read))
                task.stage = std::max(task.stage, producer->stage);
    }

    // Stage s runs on IPU s mod n, so an op that reads from a higher IPU starts another round.
    void placeForward(Task& task, int part) const {
        const OpAnnotations& marks = annotationsOf(m_model[task.op]);
        const std::optional<int> chosen = placementOf(m_model[task.op]).ipu;
        const bool isPhased = m_program.settings.execution == Execution::Phased;
        const std::optional<int> marked = !m_hasStages ? std::nullopt : isPhased ? marks.phase : marks.stage;
        if (task.isOnDevice()) {
            if (chosen && (*chosen < 0 || *chosen >= m_ipus) && m_ipus > 1)
                throw Error(problemAt(m_model, task.op,
                                      text("It is placed on IPU {}, but a replica has {}, numbered from 0.", *chosen,
                                           counted(m_ipus, "IPU"))));
            const int wished = std::clamp(marked.value_or(part), 0, IpuSettings::kMostMicroBatches);
            task.ipu = m_ipus == 1 ? 0 : chosen.value_or(wished % m_ipus);
            task.stage = m_hasStages && (marked || isPhased) ? wished : 0;
        }
        followProducers(task);
        if (m_hasStages && task.isOnDevice())
            task.stage += (task.ipu - task.stage % m_ipus + m_ipus) % m_ipus;
    }

    void closeGapsBetweenStages() {
        std::map<int, int> numbers;
        for (const Task& task : m_program.tasks)
            if (task.role == OpRole::Forward && task.isOnDevice())
                numbers[task.stage];
        for (int number = 0; int& entry : numbers | std::views::values)
            entry = number++;
        for (Task& task : m_program.tasks)
            task.stage = numbers.contains(task.stage) ? numbers[task.stage] : 0;
        m_program.forwardStages = std::max(1, static_cast<int>(numbers.size()));
    }

    void placeBackward(Task& task) const {
        const OpId forwardOp = annotationsOf(m_model[task.op]).forwardOp;
        const Task* forward = m_model.ops.find(forwardOp) ? m_taskOf[forwardOp.index] : nullptr;
        task.ipu = kUnplaced;
        if (forward && forward->role == OpRole::Forward && forward->isOnDevice() && task.isOnDevice()) {
            task.ipu = forward->ipu;
            task.stage = 2 * (m_program.forwardStages - 1) - forward->stage;
        } else if (task.isOnDevice()) {
            for (const TensorId read : task.reads)
                if (const Task* producer = producerOf(read); producer && task.ipu == kUnplaced)
                    task.ipu = producer->isOnDevice() ? producer->ipu : kUnplaced;
        }
        followProducers(task);
    }

    // For what depends on no gradient, such as the decay of a moment.
    void placeWithReader(Task& task) const {
        if (task.ipu != kUnplaced)
            return;
        const Task* first = nullptr;
        for (const TensorId result : m_model[task.op].results)
            for (const Port port : result ? std::span(m_model[result].readers) : std::span<const Port>())
                if (const Task* reader = m_taskOf[enclosingOpIn(m_model, port.op, m_model.mainGraph).index])
                    first = first && first->stage <= reader->stage ? first : reader;
        task.ipu = first ? first->ipu : 0;
        task.stage = first ? first->stage : task.stage;
    }

    DeviceProgram& m_program;
    const Model& m_model;
    int m_ipus;
    bool m_hasStages;
    std::vector<Task*> m_taskOf; // by op index
};

} // namespace

void shard(DeviceProgram& program, std::span<const Task> earlier) {
    Sharder(program).run(earlier);
}

} // namespace tensorloom::ipu
