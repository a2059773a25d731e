#include "engine/ipu/shared_code.h"

#include "engine/outline/sequence_matcher.h"

namespace tensorloom::ipu {
namespace {

constexpr double kThreshold = 1;     // PopART's default
constexpr size_t kLongestRun = 1024; // which keeps the search over thousands of equal layers short

using Block = std::vector<std::vector<int>>; // the tasks of each call

// Equal for tasks that can share their code. A copy between IPUs shares none.
class Symbols {
public:
    explicit Symbols(const DeviceProgram& program) : m_program(program) {}

    int of(int index) {
        const Task& task = m_program.tasks[index];
        if (task.kind == Task::Kind::Copy || task.kind == Task::Kind::Unsupported)
            return index;
        const std::string label = task.isTransfer() ? m_program.shapes.type(task.tensor).text()
                                                    : deviceLabelOf((*m_program.model)[task.op], m_program.shapes);
        return m_symbols.try_emplace(text("{} {} {}", std::to_underlying(task.kind), task.ipu, label), index)
            .first->second;
    }

private:
    const DeviceProgram& m_program;
    std::unordered_map<std::string, int> m_symbols;
};

std::vector<Block> callsOfFunctions(const DeviceProgram& program) {
    std::map<OpId, std::vector<int>> tasksOf;
    for (const auto& [index, task] : std::views::enumerate(program.tasks))
        if (task.kind == Task::Kind::Compute)
            for (auto call = program.callOf.find(task.op); call != program.callOf.end();
                 call = program.callOf.find(call->second))
                if (program.functionOf.contains(call->second))
                    tasksOf[call->second].push_back(static_cast<int>(index));
    Symbols symbols(program);
    std::map<std::pair<GraphId, std::multiset<int>>, Block> alike;
    for (auto& [call, tasks] : tasksOf) {
        std::multiset<int> contents;
        for (const int task : tasks)
            contents.insert(symbols.of(task));
        alike[{program.functionOf.at(call), std::move(contents)}].push_back(std::move(tasks));
    }
    auto blocks = alike | std::views::values | std::ranges::to<std::vector>();
    std::ranges::stable_sort(blocks, std::greater{}, [](const Block& block) { return block.front().size(); });
    return blocks;
}

// The tasks as the matcher sees them.
class Sequence {
public:
    explicit Sequence(const DeviceProgram& program) : m_program(program), m_symbols(program) {
        for (const auto& [index, task] : std::views::enumerate(program.tasks))
            if (task.isOnDevice() && (task.kind != Task::Kind::Accumulate || program.accumulates()))
                append(static_cast<int>(index));
    }

    std::vector<Block> repeatedRuns() const {
        std::vector<Block> blocks;
        const std::vector<SequenceMatch> matches = matchSequence(m_items, kThreshold, m_program.sizes.stop);
        for (const SequenceMatch& match : pruneMatches(m_items, matches, kThreshold, worthLessCopies(m_items))) {
            Block& block = blocks.emplace_back();
            for (const int start : match.starts)
                block.emplace_back(m_tasks.begin() + start, m_tasks.begin() + start + match.length);
        }
        return blocks;
    }

private:
    void append(int index) {
        const Task& task = m_program.tasks[index];
        const Model& model = *m_program.model;
        const int place = static_cast<int>(m_items.size());
        // A prefetch counts with the phase that it overlaps.
        const auto context = std::pair(task.role, task.stage - (task.isPrefetch ? 1 : 0));
        m_contexts += context != std::exchange(m_context, context) || place % kLongestRun == 0 ? 1 : 0;
        SequenceItem item{m_symbols.of(index), task.isTransfer() ? 0 : deviceValueOf(model[task.op])};
        item.context = m_contexts;
        for (const TensorId read : task.reads) {
            const auto maker = m_makers.find({read, task.kind == Task::Kind::Copy ? task.from : task.ipu});
            item.reads.push_back({static_cast<int>(item.reads.size()), static_cast<int>(read.index),
                                  maker == m_makers.end() ? -1 : maker->second, model[read].producer.index,
                                  m_program[read].bytes()});
        }
        if (task.kind == Task::Kind::Copy || task.kind == Task::Kind::Fetch)
            m_makers[{task.tensor, task.ipu}] = place;
        for (const TensorId result : model[task.op].results)
            if (result && !task.isTransfer())
                m_makers[{result, task.ipu}] = place;

        if (m_prefetch >= 0 && m_program.tasks[m_tasks[m_prefetch]].stage - 1 == context.second)
            ++m_items[m_prefetch].overlapped;
        else
            m_prefetch = task.isPrefetch ? place : -1;
        m_items.push_back(std::move(item));
        m_tasks.push_back(index);
    }

    const DeviceProgram& m_program;
    Symbols m_symbols;
    std::vector<SequenceItem> m_items;
    std::vector<int> m_tasks;                         // by item
    std::map<std::pair<TensorId, int>, int> m_makers; // the place that brings a tensor onto an IPU
    std::pair<OpRole, int> m_context;
    int m_contexts = 0;
    int m_prefetch = -1; // the first of those that are under way
};

} // namespace

// Outer blocks come first. An inner one saves something only by the calls that are still stored then.
SharedCode findSharedCode(const DeviceProgram& program) {
    SharedCode shared{.isStored = std::vector(program.tasks.size(), true)};
    std::vector<Block> blocks =
        program.settings.outlines ? Sequence(program).repeatedRuns() : callsOfFunctions(program);
    for (Block& block : blocks) {
        const auto isStored = [&](const std::vector<int>& tasks) { return bool(shared.isStored[tasks.front()]); };
        if (std::ranges::count_if(block, isStored) < 2)
            continue;
        ++shared.blocks;
        bool hasBody = false;
        for (std::vector<int>& tasks : block) {
            const bool isCallStored = isStored(tasks);
            if (isCallStored && std::exchange(hasBody, true))
                for (const int task : tasks)
                    shared.isStored[task] = false;
            shared.calls.push_back({std::move(tasks), isCallStored});
        }
    }
    return shared;
}

} // namespace tensorloom::ipu
