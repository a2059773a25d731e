// Weights and inputs lie where their first reader wants them. A result lies on the tiles that compute it. What nothing
// decides is mapped linearly, starting at the tile where the last such tensor ended.

#include "engine/targets/ipu/lowering.h"

#include "engine/graph/queries.h"
#include "engine/targets/ipu/kernels.h"
#include "engine/targets/ipu/shared_code.h"

#include <cmath>

namespace tensorloom::ipu {
namespace {

using Run = TileShares::Run;
using enum Task::Kind;

constexpr int kNone = -1;
constexpr int64_t kMostAxes = 16;
constexpr int64_t kAccumulatorBytes = 4;

// The name and the size of the code that the task runs.
std::pair<std::string, int64_t> kernelCodeOf(const Task& task, const Op& op) {
    if (!task.product)
        return {op.type, kKernelCodeBytes};
    if (task.product->product.taps == 1)
        return {"Matrix", kProductCodeBytes};
    return {task.product->plan.usesMatrixUnit()   ? "Convolution"
            : task.product->product.sumsPositions ? "Depthwise gradient"
                                                  : "Depthwise",
            kSlidingCodeBytes};
}

class Lowerer {
public:
    explicit Lowerer(const DeviceProgram& program)
        : m_program(program), m_model(*program.model), m_chip(program.chip()), m_report(m_lowered.report),
          m_kernels(program), m_shared(findSharedCode(program)), m_nextTiles(program.settings.ipusPerReplica()),
          m_uses(program.tasks.size()) {}

    Lowered run() {
        for (int ipu = 0; ipu < std::ssize(m_nextTiles); ++ipu)
            keep({MemoryKind::Code, "Stack", {}, {}, ipu, TileShares::each(wholeChip(), kStackBytes)});
        for (m_index = 0; m_index < std::ssize(m_program.tasks); ++m_index) {
            m_program.stopIfAsked();
            lowerTask();
        }
        for (const SharedCode::Call& call : m_shared.calls)
            addCall(call);
        m_report.outlining.blocks = m_shared.blocks;
        addKernelCode();
        settleLifetimes();
        int64_t clock = 0;
        for (const auto& [step, supersteps] : std::views::enumerate(m_supersteps)) {
            for (Superstep& superstep : supersteps) {
                superstep.step = static_cast<int>(step);
                superstep.start = std::exchange(clock, clock + superstep.cycles.total() * superstep.repeats);
                m_report.supersteps.push_back(std::move(superstep));
            }
        }
        return std::move(m_lowered);
    }

private:
    // A tensor on one IPU. Its views have the same allocation.
    struct Placed {
        Mapped mapped;
        int allocation = kNone;
    };

    // The allocations that a task reads and makes.
    struct Use {
        int step = kNone;
        std::vector<int> reads;
        std::vector<int> results;
    };

    const Task& task() const { return m_program.tasks[m_index]; }
    int step() const { return static_cast<int>(m_report.steps.size()) - 1; }
    Run wholeChip() const { return {0, m_chip.tiles, m_chip.tiles}; }
    Run freshTiles() const { return {m_nextTiles[task().ipu], m_chip.tiles, m_chip.tiles}; }
    std::string quoted(TensorId tensor) const { return "'" + m_model[tensor].name + "'"; }
    int64_t cyclesFor(double seconds) const { return std::llround(seconds * m_chip.hertz); }

    void lowerTask() {
        const Task& current = task();
        if (current.kind == Compute || current.kind == Unsupported)
            lowerOp();
        else if (current.kind == View)
            lowerView();
        else if (current.kind == Copy)
            lowerCopy();
        else if (current.kind == Fetch || current.kind == Store)
            lowerHostTransfer();
        else if (current.kind == Accumulate && m_program.accumulates())
            lowerAccumulation();
        else if (current.kind == AllReduce)
            lowerAllReduce();
        if (m_uses[m_index].step != kNone)
            overlapWithPrefetch();
    }

    void beginStep(std::string name) {
        m_report.steps.push_back({std::move(name), task().op, task().role, task().ipu, task().stage});
        m_supersteps.emplace_back();
        m_uses[m_index].step = step();
    }

    void addSuperstep(int step, Superstep superstep, bool isFirst = false) {
        m_report.steps[step].cycles.add(superstep.cycles, superstep.repeats);
        m_supersteps[step].insert(isFirst ? m_supersteps[step].begin() : m_supersteps[step].end(),
                                  std::move(superstep));
    }

    int add(Allocation allocation) {
        if (allocation.bytes.total() == 0)
            return kNone;
        m_report.allocations.push_back(std::move(allocation));
        m_stages.emplace_back();
        return static_cast<int>(m_report.allocations.size()) - 1;
    }

    int keep(Allocation allocation) {
        allocation.isAlwaysLive = true;
        return add(std::move(allocation));
    }

    // From this step on, for as long as something reads it.
    int hold(MemoryKind kind, std::string name, TileShares bytes, TensorId tensor = {}) {
        const int index =
            add({kind, std::move(name), tensor, task().op, task().ipu, std::move(bytes), false, step(), step()});
        if (index != kNone)
            m_stages[index] = {task().stage, task().stage};
        return index;
    }

    MemoryKind kindOf(TensorId tensor) const {
        const Variable::Kind kind = m_program[m_program[tensor].replaces ? m_program[tensor].replaces : tensor].kind;
        return kind == Variable::Kind::OptimiserState ? MemoryKind::OptimiserState
               : kind >= Variable::Kind::Constant     ? MemoryKind::Weights
                                                      : MemoryKind::Activations;
    }

    TileShares bytesOn(Run tiles, TensorId tensor) const {
        return TileShares::linear(tiles, m_program[tensor].elements, m_program[tensor].elementBytes);
    }

    void place(TensorId tensor, const TileShares& bytes) {
        const int allocation = hold(kindOf(tensor), m_model[tensor].name, bytes, tensor);
        m_placed[{tensor, task().ipu}] = {{m_program[tensor].elements, bytes}, allocation};
        m_uses[m_index].results.push_back(allocation);
    }

    void takeTiles(Run tiles) {
        if (tiles.first == freshTiles().first)
            m_nextTiles[task().ipu] = (tiles.first + tiles.count) % m_chip.tiles;
    }

    // Where the op that this task runs or serves wants the tensor.
    TileShares mappingFor(TensorId tensor) {
        const auto reader = std::ranges::find_if(m_program.tasks | std::views::drop(m_index), [&](const Task& other) {
            return other.op == task().op && !other.isTransfer();
        });
        if (reader->product)
            return bytesOn(reader->product->tiles, tensor);
        for (const TensorId other : reader->reads)
            if (const auto found = m_placed.find({other, task().ipu}); found != m_placed.end())
                if (const Mapped& mapped = found->second.mapped;
                    mapped.elements == m_program[tensor].elements && mapped.bytes.total() > 0)
                    return bytesOn(mapped.bytes.run(), tensor);
        TileShares bytes = bytesOn(freshTiles(), tensor);
        takeTiles(bytes.run());
        return bytes;
    }

    // Weights come to stay with their first reader. Lists of axes and sizes are compiled into the code.
    Placed placed(TensorId tensor, int ipu) {
        const auto accumulator = task().isUpdate() ? m_accumulators.find({tensor, ipu}) : m_accumulators.end();
        if (accumulator != m_accumulators.end())
            return accumulator->second;
        if (const auto found = m_placed.find({tensor, ipu}); found != m_placed.end())
            return found->second;
        const Variable& variable = m_program[tensor];
        if (variable.elements <= kMostAxes && m_program.shapes.type(tensor).element == ElementType::Int64)
            return {};
        const TileShares bytes = mappingFor(tensor);
        return m_placed[{tensor, ipu}] = {{variable.elements, bytes},
                                          keep({kindOf(tensor), m_model[tensor].name, tensor, task().op, ipu, bytes})};
    }

    Placed read(TensorId tensor, int ipu) {
        Placed found = placed(tensor, ipu);
        if (found.allocation == kNone)
            return found;
        m_report.allocations[found.allocation].lastStep = step();
        // A copy leaves its IPU at the end of the slot before.
        int& lastStage = m_stages[found.allocation].second;
        lastStage = task().isUpdate() ? lastStage : std::max(lastStage, task().stage - (ipu == task().ipu ? 0 : 1));
        m_uses[m_index].reads.push_back(found.allocation);
        return found;
    }

    void lowerView() {
        const Op& op = m_model[task().op];
        if (!op.operand(0) || !op.result(0))
            return;
        Placed view = placed(op.operand(0), task().ipu);
        view.mapped.isShuffled = view.mapped.isShuffled || !op.is(Trait::View);
        m_placed[{op.result(0), task().ipu}] = view;
    }

    void lowerOp() {
        const OpId forward = annotationsOf(m_model[task().op]).forwardOp;
        if (task().role == OpRole::Gradient && m_model.ops.find(forward))
            beginStep(text("{} for {}", m_model[task().op].type, describe(m_model, forward)));
        else
            beginStep(describe(m_model, task().op));
        std::vector<Placed> reads;
        std::vector<Mapped> operands;
        for (const TensorId tensor : task().reads)
            operands.push_back(reads.emplace_back(read(tensor, task().ipu)).mapped);
        Kernel kernel{.tiles = freshTiles()};
        if (task().kind == Compute)
            kernel = m_kernels.lower(task(), operands, kernel.tiles);
        takeTiles(kernel.tiles);
        if (task().product) {
            m_report.steps.back().plan = describe(task().product->product, task().product->plan);
            m_report.steps.back().serialSteps = task().product->plan.steps();
        }

        hold(MemoryKind::ExchangeBuffers, "Operands of " + m_report.steps.back().name, kernel.buffers);
        hold(MemoryKind::PartialSums, "Partial sums of " + m_report.steps.back().name, kernel.scratch);
        if (const auto inner = m_program.bytesInside.find(task().op); inner != m_program.bytesInside.end())
            hold(MemoryKind::Activations, "Inside " + m_report.steps.back().name,
                 TileShares::linear(freshTiles(), inner->second, 1));
        for (const TensorId result : m_model[task().op].results)
            if (result && m_program[result].kind == Variable::Kind::Result)
                placeResult(result, kernel, reads);

        const Op& op = m_model[task().op];
        addCode(kernel.tiles, std::ssize(kernel.supersteps), kernel.messages);
        if (!kernel.supersteps.empty()) {
            const bool isHalf = op.result(0) && m_program[op.result(0)].isHalf;
            const auto [name, bytes] = kernelCodeOf(task(), op);
            std::vector<int64_t>& users =
                m_kernelUsers[{task().ipu, name + (isHalf ? " kernel, float16" : " kernel"), bytes}];
            users.resize(m_chip.tiles);
            TileShares::each(kernel.tiles, 1).addTo(users);
        }
        for (Superstep& superstep : kernel.supersteps)
            addSuperstep(step(), std::move(superstep));
    }

    void placeResult(TensorId result, const Kernel& kernel, std::span<const Placed> reads) {
        if (const TensorId weights = m_program[result].replaces; weights && !m_program.isStreamed(weights)) {
            const Placed overwritten = placed(weights, task().ipu);
            m_placed[{result, task().ipu}] = overwritten;
            return;
        }
        const TileShares bytes = bytesOn(kernel.tiles, result);
        place(result, bytes);
        if (!kernel.mayOverwrite || result != m_model[task().op].result(0))
            return;
        std::vector<int>& candidates = m_overwritable[step()];
        for (const auto& [mapped, allocation] : reads)
            if (allocation != kNone && !mapped.isShuffled && mapped.bytes.run() == bytes.run() &&
                mapped.bytes.total() == bytes.total())
                candidates.push_back(allocation);
    }

    void addCode(Run tiles, int64_t supersteps, int64_t messages, bool hasVertices = true) {
        const TileShares code = TileShares::each(tiles, supersteps * kControlCodeBytes + messages * kMessageCodeBytes);
        const TileShares state = TileShares::each(tiles, hasVertices ? supersteps * kVertexStateBytes : 0);
        if (!m_shared.isStored[m_index]) {
            m_report.outlining.codeBytesSaved += code.total() + state.total();
            return;
        }
        const std::string& name = m_report.steps.back().name;
        keep({MemoryKind::Code, "Code of " + name, {}, task().op, task().ipu, code});
        keep({MemoryKind::VertexState, "Vertices of " + name, {}, task().op, task().ipu, state});
    }

    void addKernelCode() {
        for (auto& [kernel, users] : m_kernelUsers) {
            const auto& [ipu, name, size] = kernel;
            for (int64_t& bytes : users)
                bytes = bytes == 0 ? 0 : size;
            keep({MemoryKind::Code, name, {}, {}, ipu, TileShares(wholeChip(), std::move(users))});
        }
    }

    Superstep overLinks(std::string_view name, const TileShares& sent, const TileShares& received,
                        TileShares compute = {}) const {
        Superstep superstep = makeSuperstep(name, {sent}, {received}, std::move(compute));
        superstep.cycles.exchange =
            std::max(superstep.cycles.exchange, cyclesFor(static_cast<double>(sent.total()) / kLinkBytesPerSecond));
        superstep.cycles.sync = kLinkSyncCycles;
        return superstep;
    }

    void lowerCopy() {
        const TensorId tensor = task().tensor;
        beginStep(text("Copy {} to IPU {}", quoted(tensor), task().ipu));
        const TileShares sent = read(tensor, task().from).mapped.bytes;
        place(tensor, sent);
        addSuperstep(step(), overLinks("between IPUs", sent, sent));
        addCode(sent.run(), 1, 2, false);
        m_report.crossings.push_back(
            {tensor, m_model[tensor].name, task().from, task().ipu, m_program[tensor].bytes()});
    }

    void lowerHostTransfer() {
        const TensorId tensor = task().tensor;
        const bool fetches = task().kind == Fetch;
        const bool isStreamed = kindOf(tensor) != MemoryKind::Activations;
        beginStep(text("{} {}", fetches ? "Fetch" : "Store", quoted(tensor)));
        const TileShares bytes = fetches ? mappingFor(tensor) : read(tensor, task().ipu).mapped.bytes;
        Superstep superstep{.name = fetches ? (isStreamed ? "from streaming memory" : "from the host")
                                            : (isStreamed ? "to streaming memory" : "to the host")};
        (fetches ? superstep.received : superstep.sent).push_back(bytes);
        superstep.cycles.host =
            cyclesFor(kHostLatencySeconds + static_cast<double>(bytes.total()) / kHostBytesPerSecond);
        if (fetches)
            place(tensor, bytes);
        addSuperstep(step(), std::move(superstep));
        addCode(bytes.run(), 1, 1, false);
    }

    void overlapWithPrefetch() {
        const int64_t cycles = m_report.steps.back().cycles.total();
        if (task().isPrefetch) {
            m_prefetch = {task().stage, cycles + (m_prefetch.first == task().stage ? m_prefetch.second : 0)};
        } else if (task().kind == Compute && task().stage + 1 == m_prefetch.first) {
            const int64_t hidden = std::min(cycles, m_prefetch.second);
            m_prefetch.second -= hidden;
            m_lowered.hiddenHostCycles += hidden;
        }
    }

    void lowerAccumulation() {
        const TensorId tensor = task().tensor;
        beginStep("Accumulate " + quoted(tensor));
        const Mapped gradient = read(tensor, task().ipu).mapped;
        const Run tiles = gradient.bytes.total() > 0 ? gradient.bytes.run() : freshTiles();
        const TileShares bytes = TileShares::linear(tiles, gradient.elements, kAccumulatorBytes);
        const int allocation =
            keep({MemoryKind::OptimiserState, "Sum of " + quoted(tensor), {}, task().op, task().ipu, bytes});
        m_accumulators[{tensor, task().ipu}] = {{gradient.elements, bytes}, allocation};
        addSuperstep(step(), makeSuperstep("accumulate", {}, {}, passOver(bytes, 2)));
        addCode(bytes.run(), 1, 0);
    }

    // A ring: each replica's share goes round once to be summed, and once more to be handed out.
    void lowerAllReduce() {
        beginStep("All-reduce " + quoted(task().tensor));
        const TileShares bytes = read(task().tensor, task().ipu).mapped.bytes;
        const int replicas = m_program.replicasInAGroup();
        const TileShares share(bytes.run(), ceilDiv(bytes.total(), replicas));
        hold(MemoryKind::ExchangeBuffers, "Another replica's " + quoted(task().tensor), share);
        for (Superstep superstep : {overLinks("reduce over replicas", share, share, passOver(share, 2)),
                                    overLinks("gather from replicas", share, share)}) {
            superstep.repeats = replicas - 1;
            addSuperstep(step(), std::move(superstep));
        }
        addCode(bytes.run(), 2, 4);
    }

    // Shared code has its operands and results at fixed addresses, so each call copies them in and out. The copy of
    // an operand takes room only where the original outlives the call.
    void addCall(const SharedCode::Call& call) {
        std::set<int> inputs;
        std::set<int> made;
        std::vector<int> steps;
        for (const int task : call.tasks) {
            const Use& use = m_uses[task];
            for (const int allocation : use.reads)
                if (!made.contains(allocation))
                    inputs.insert(allocation);
            made.insert_range(use.results);
            if (use.step != kNone)
                steps.push_back(use.step);
        }
        if (steps.empty())
            return;
        const auto outlives = [&](int index) {
            return index != kNone &&
                   (m_report.allocations[index].isAlwaysLive || m_report.allocations[index].lastStep > steps.back());
        };
        std::erase_if(made, std::not_fn(outlives));
        addCopies("copy into a call", inputs, steps.front(), true);
        addCopies("copy out of a call", made, steps.back(), false);
        for (const int index : inputs) {
            const Allocation original = m_report.allocations[index];
            if (outlives(index))
                add({MemoryKind::ExchangeBuffers, text("Copy of '{}' for a call", original.name), original.tensor,
                     original.op, original.ipu, original.bytes, false, steps.front(), steps.back()});
        }
        ++m_report.outlining.calls;
        if (!call.isStored)
            return;
        const Step& first = m_report.steps[steps.front()];
        const TileShares code =
            TileShares::each(wholeChip(), kControlCodeBytes + kMessageCodeBytes * std::ssize(inputs) +
                                              kMessageCodeBytes * std::ssize(made));
        keep({MemoryKind::Code, "Call at " + first.name, {}, first.op, first.ipu, code});
        m_report.outlining.codeBytesSaved -= code.total();
    }

    void addCopies(std::string_view name, const std::set<int>& allocations, int step, bool isFirst) {
        int64_t bytes = 0;
        int tiles = 0;
        for (const int index : allocations) {
            bytes += m_report.allocations[index].bytes.total();
            tiles = std::min(m_chip.tiles, tiles + m_report.allocations[index].bytes.run().count);
        }
        if (bytes == 0)
            return;
        Superstep superstep = makeSuperstep(name, {}, {}, passOver(TileShares({0, tiles, m_chip.tiles}, bytes), 1));
        m_report.outlining.copiedBytes += bytes;
        m_report.outlining.copyCycles += superstep.cycles.total();
        addSuperstep(step, std::move(superstep), isFirst);
    }

    void settleLifetimes() {
        if (m_program.isPipelined())
            makeStashes();
        for (const auto& [step, candidates] : m_overwritable) {
            const auto dying = std::ranges::find_if(candidates, [&](int index) {
                return !m_report.allocations[index].isAlwaysLive && m_report.allocations[index].lastStep == step;
            });
            if (dying != candidates.end())
                --m_report.allocations[*dying].lastStep;
        }
    }

    // What a later stage reads is a ring, with a place for each micro-batch that enters meanwhile.
    void makeStashes() {
        const IpuSettings& settings = m_program.settings;
        std::vector<Pipeline::Stage>& stages = m_report.pipeline.stages;
        stages.resize(settings.isTraining ? 2 * m_program.forwardStages - 1 : m_program.forwardStages);
        for (auto&& [allocation, span] : std::views::zip(m_report.allocations, m_stages)) {
            if (allocation.isAlwaysLive || span.second == span.first)
                continue;
            const int depth = std::min(span.second - span.first + 1, settings.microBatches);
            allocation.kind = MemoryKind::Stashes;
            allocation.isAlwaysLive = true;
            allocation.bytes = allocation.bytes.times(depth * settings.batchSerialisation);
            stages[span.first].stashDepth = std::max(stages[span.first].stashDepth, depth);
            stages[span.first].stashBytes += allocation.bytes.total();
        }
    }

    const DeviceProgram& m_program;
    const Model& m_model;
    const Chip& m_chip;
    Lowered m_lowered;
    Report& m_report;
    KernelMaker m_kernels;
    SharedCode m_shared;

    int m_index = 0;              // of the task at hand
    std::vector<int> m_nextTiles; // by IPU
    std::vector<Use> m_uses;      // by task
    std::map<std::pair<TensorId, int>, Placed> m_placed;
    std::map<std::pair<TensorId, int>, Placed> m_accumulators;
    std::vector<std::pair<int, int>> m_stages;        // by allocation: the first and the last that use it
    std::vector<std::vector<Superstep>> m_supersteps; // by step
    std::map<int, std::vector<int>> m_overwritable;   // by step: allocations that its result may take over
    std::map<std::tuple<int, std::string, int64_t>, std::vector<int64_t>>
        m_kernelUsers;                            // by IPU, name and size; then by tile
    std::pair<int, int64_t> m_prefetch{kNone, 0}; // the phase, and the cycles that are still to go
};

} // namespace

Lowered lower(const DeviceProgram& program) {
    return Lowerer(program).run();
}

} // namespace tensorloom::ipu
