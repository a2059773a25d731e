#include "engine/targets/ipu/shared_code.h"

#include "engine/targets/ipu/sequence_matcher.h"

namespace tensorloom::ipu {
namespace {

constexpr double kThreshold = 1; // PopART's default
constexpr int kWindow = 1024;    // of tasks, searched at once, since the time grows faster than the length

using SharedBlock = std::vector<std::vector<int>>; // the tasks of each call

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

std::vector<SharedBlock> callsOfFunctions(const DeviceProgram& program) {
    std::map<OpId, std::vector<int>> tasksOf;
    for (const auto& [index, task] : std::views::enumerate(program.tasks))
        if (task.kind == Task::Kind::Compute)
            for (auto call = program.callOf.find(task.op); call != program.callOf.end();
                 call = program.callOf.find(call->second))
                if (program.functionOf.contains(call->second))
                    tasksOf[call->second].push_back(static_cast<int>(index));
    Symbols symbols(program);
    std::map<std::pair<GraphId, std::multiset<int>>, SharedBlock> alike;
    for (auto& [call, tasks] : tasksOf) {
        std::multiset<int> contents;
        for (const int task : tasks)
            contents.insert(symbols.of(task));
        alike[{program.functionOf.at(call), std::move(contents)}].push_back(std::move(tasks));
    }
    return alike | std::views::values | std::ranges::to<std::vector>();
}

// The tasks as the matcher sees them.
class Sequence {
public:
    explicit Sequence(const DeviceProgram& program) : m_program(program), m_symbols(program) {
        for (const auto& [index, task] : std::views::enumerate(program.tasks))
            if (task.isOnDevice() && (task.kind != Task::Kind::Accumulate || program.accumulates()))
                append(static_cast<int>(index));
    }

    // Equal matches of different windows are one block.
    std::vector<SharedBlock> repeatedRuns() const {
        std::map<std::vector<int>, SharedBlock> alike;
        for (int first = 0; first < std::ssize(m_items); first += kWindow) {
            const std::vector<SequenceItem> items = window(first);
            const std::vector<SequenceMatch> matches = matchSequence(items, kThreshold, m_program.sizes.stop);
            m_program.stopIfAsked();
            for (const SequenceMatch& match : pruneMatches(items, matches, kThreshold, worthLessCopies(items))) {
                SharedBlock& block = alike[keyOf(items, match)];
                for (const int start : match.starts)
                    block.emplace_back(m_tasks.begin() + first + start, m_tasks.begin() + first + start + match.length);
            }
        }
        return alike | std::views::values | std::ranges::to<std::vector>();
    }

private:
    std::vector<SequenceItem> window(int first) const {
        auto items = m_items | std::views::drop(first) | std::views::take(kWindow) | std::ranges::to<std::vector>();
        for (int after = static_cast<int>(items.size()); SequenceItem& item : items) {
            item.overlapped = std::min(item.overlapped, --after);
            for (SequenceItem::Read& read : item.reads)
                read.producer = std::max(-1, read.producer - first);
        }
        return items;
    }

    // Its symbols and inner wiring.
    static std::vector<int> keyOf(std::span<const SequenceItem> items, const SequenceMatch& match) {
        std::vector<int> key;
        for (const SequenceItem& item : items.subspan(match.starts[0], match.length)) {
            key.push_back(item.symbol);
            for (const SequenceItem::Read& read : item.reads)
                key.push_back(std::max(-1, read.producer - match.starts[0]));
        }
        return key;
    }

    void append(int index) {
        const Task& task = m_program.tasks[index];
        const Model& model = *m_program.model;
        const int place = static_cast<int>(m_items.size());
        // A prefetch counts with the phase that it overlaps.
        const auto context = std::pair(task.role, task.stage - (task.isPrefetch ? 1 : 0));
        m_contexts += context != std::exchange(m_context, context) ? 1 : 0;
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
    std::vector<SharedBlock> blocks =
        program.settings.outlines ? Sequence(program).repeatedRuns() : callsOfFunctions(program);
    std::ranges::stable_sort(blocks, std::greater{}, [](const SharedBlock& block) { return block.front().size(); });
    for (SharedBlock& block : blocks) {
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
