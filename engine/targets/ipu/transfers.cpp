#include "engine/targets/ipu/transfers.h"

namespace tensorloom::ipu {
namespace {

using enum Task::Kind;

class Inserter {
public:
    explicit Inserter(const DeviceProgram& program) : m_program(program), m_model(*program.model) {
        std::unordered_set<TensorId> madeBeforeUpdate;
        for (const Task& task : program.tasks) {
            for (const TensorId read : task.reads)
                if (task.isUpdate() && task.isOnDevice() && madeBeforeUpdate.contains(read))
                    m_gradients.insert(read);
            for (const TensorId result : resultsOf(task)) {
                m_homes[result] = task.ipu;
                if (program[result].replaces)
                    m_homes[program[result].replaces] = task.ipu;
                if (!task.isUpdate())
                    madeBeforeUpdate.insert(result);
            }
        }
    }

    std::vector<Task> insert() {
        for (const Task& task : m_program.tasks) {
            for (const TensorId read : task.reads)
                if (task.isOnDevice())
                    bring(task, read);
            m_tasks.push_back(task);
            for (const TensorId result : resultsOf(task)) {
                const Variable& variable = m_program[result];
                if (variable.replaces ? m_program.isStreamed(variable.replaces) : variable.isWanted)
                    add(task, Store, result);
                if (m_gradients.contains(result))
                    add(task, Accumulate, result);
            }
        }
        return std::move(m_tasks);
    }

private:
    std::vector<TensorId> resultsOf(const Task& task) const {
        std::vector<TensorId> results = m_model[task.op].results;
        std::erase_if(results,
                      [&](TensorId result) { return !result || m_program[result].kind != Variable::Kind::Result; });
        return results;
    }

    Task& add(const Task& served, Task::Kind kind, TensorId tensor) {
        return m_tasks.emplace_back(Task{kind, served.op, served.role, {tensor}, served.ipu, served.stage, tensor});
    }

    void bring(const Task& task, TensorId read) {
        const auto home = m_homes.find(read);
        if (task.isUpdate() && m_gradients.contains(read) && m_program.replicasInAGroup() > 1 &&
            m_reduced.insert(read).second)
            add(task, AllReduce, read).ipu = home->second;
        const bool isStreamed = m_program.isStreamed(read);
        const bool isFetched = isStreamed || m_program[read].kind == Variable::Kind::Input;
        if (!isFetched && (home == m_homes.end() || home->second == task.ipu))
            return;
        // The update may run once after many slices, so it has transfers of its own.
        if (!m_arrived.emplace(read, task.ipu, isStreamed ? task.stage : 0, task.isUpdate()).second)
            return;
        add(task, isFetched ? Fetch : Copy, read).from = isFetched ? 0 : home->second;
    }

    const DeviceProgram& m_program;
    const Model& m_model;
    std::unordered_map<TensorId, int> m_homes; // where a result is made, or weights are updated
    std::unordered_set<TensorId> m_gradients;  // all that the update takes from the slices
    std::unordered_set<TensorId> m_reduced;
    std::set<std::tuple<TensorId, int, int, bool>> m_arrived;
    std::vector<Task> m_tasks;
};

// While one IPU computes a phase, another fetches the weights of the next.
void prefetchPhases(DeviceProgram& program) {
    std::map<int, size_t> firstComputed;         // by phase
    std::vector<std::pair<size_t, Task>> placed; // each with its rank in the new order
    for (const auto& [index, task] : std::views::enumerate(program.tasks)) {
        const auto before = firstComputed.find(task.stage - 1);
        const bool moves = task.kind == Fetch && program.isStreamed(task.tensor) && !task.isUpdate() &&
                           before != firstComputed.end() && program.tasks[before->second].ipu != task.ipu;
        placed.emplace_back(moves ? 2 * before->second : 2 * index + 1, task).second.isPrefetch = moves;
        if (task.kind == Compute)
            firstComputed.emplace(task.stage, index);
    }
    std::ranges::stable_sort(placed, {}, &std::pair<size_t, Task>::first);
    std::ranges::move(placed | std::views::values, program.tasks.begin());
}

} // namespace

void insertTransfers(DeviceProgram& program) {
    program.tasks = Inserter(program).insert();
    if (program.settings.execution == IpuSettings::Execution::Phased)
        prefetchPhases(program);
}

} // namespace tensorloom::ipu
