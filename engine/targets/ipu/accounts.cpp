#include "engine/targets/ipu/accounts.h"

#include "engine/targets/ipu/lowering.h"

namespace tensorloom::ipu {
namespace {

// Sweeps over the steps of one IPU, with the bytes that each tile holds.
class MemoryCounter {
public:
    MemoryCounter(const Report& report, int ipu)
        : m_report(report), m_ipu(ipu), m_starting(report.steps.size()), m_ending(report.steps.size()),
          m_bytes(report.chip().tiles) {
        m_bytesByKind.fill(m_bytes);
        for (const Allocation& allocation : report.allocations) {
            if (allocation.ipu == ipu && allocation.isAlwaysLive) {
                change(allocation, 1);
            } else if (allocation.ipu == ipu) {
                m_starting[allocation.firstStep].push_back(&allocation);
                m_ending[allocation.lastStep].push_back(&allocation);
            }
        }
    }

    // Adds the gaps that it allows for to `gaps`.
    Ipu count(const DeviceProgram& program, std::vector<Allocation>& gaps) {
        Ipu ipu;
        for (const int64_t bytes : m_bytes)
            ipu.tiles.push_back({.alwaysLiveBytes = bytes});
        int64_t fullest = notePeaks(ipu, 0);
        for (int step = 0; step < std::ssize(m_starting); ++step) {
            program.stopIfAsked();
            for (const Allocation* allocation : m_starting[step])
                change(*allocation, 1);
            const bool works = m_report.steps[step].ipu == m_ipu;
            const Allocation gap = works ? gapAt(step, ipu) : Allocation{};
            if (works)
                change(gap, 1);
            fullest = m_hasChanged ? notePeaks(ipu, step) : fullest;
            ipu.fullestTileBytes.push_back(fullest);
            ipu.liveBytes.push_back(m_total);
            if (gap.bytes.total() > 0)
                change(gaps.emplace_back(gap), -1);
            for (const Allocation* allocation : m_ending[step])
                change(*allocation, -1);
        }
        return ipu;
    }

private:
    void change(const Allocation& allocation, int sign) {
        allocation.bytes.addTo(m_bytes, sign);
        allocation.bytes.addTo(m_bytesByKind[std::to_underlying(allocation.kind)], sign);
        m_total += sign * allocation.bytes.total();
        m_hasChanged = true;
    }

    // Which tile has the largest gaps cannot be known, and any that is nearly the fullest would decide.
    Allocation gapAt(int step, const Ipu& ipu) const {
        const auto tile = static_cast<int>(std::ranges::max_element(m_bytes) - m_bytes.begin());
        const int64_t ofLoop = m_report.steps[step].serialSteps - 1;
        const int64_t bytes = std::min(kElementBytes + std::min(kElementBytes, ofLoop * kGapBytesForAStep),
                                       (m_bytes[tile] - ipu.tiles[tile].alwaysLiveBytes) / kTemporaryBytesForAGapByte);
        return {.kind = MemoryKind::Gaps,
                .name = "Allowance for gaps",
                .ipu = m_ipu,
                .bytes = TileShares::each({tile, 1, m_report.chip().tiles}, bytes),
                .firstStep = step,
                .lastStep = step};
    }

    // Returns the bytes of the fullest tile.
    int64_t notePeaks(Ipu& ipu, int step) {
        for (size_t index = 0; index < m_bytes.size(); ++index) {
            Tile& tile = ipu.tiles[index];
            if (m_bytes[index] <= tile.bytes)
                continue;
            tile.bytes = m_bytes[index];
            tile.peakStep = step;
            for (size_t kind = 0; kind < m_bytesByKind.size(); ++kind)
                tile.bytesByKind[kind] = m_bytesByKind[kind][index];
        }
        m_hasChanged = false;
        return std::ranges::max(m_bytes);
    }

    const Report& m_report;
    int m_ipu;
    std::vector<std::vector<const Allocation*>> m_starting; // by step
    std::vector<std::vector<const Allocation*>> m_ending;
    std::vector<int64_t> m_bytes; // by tile
    std::array<std::vector<int64_t>, kMemoryKindLabels.size()> m_bytesByKind;
    int64_t m_total = 0;
    bool m_hasChanged = false;
};

void judgeMemory(Report& report) {
    Verdict& verdict = report.verdict;
    verdict.tileBytes = report.chip().tileBytes;
    verdict.fullest = fullestTiles(report, 1).front();
    verdict.fullestBytes = report.tile(verdict.fullest).bytes;
    for (const Ipu& ipu : report.ipus) {
        for (const Tile& tile : ipu.tiles) {
            verdict.totalBytes += tile.bytes;
            verdict.capacityBytes += verdict.tileBytes;
            verdict.overfullTiles += tile.bytes > verdict.tileBytes ? 1 : 0;
        }
    }
}

// In each slot, every IPU works through its stages that have a micro-batch, and all wait for the slowest.
Cycles timePipeline(Report& report, int forwardStages) {
    Pipeline& pipeline = report.pipeline;
    const int stages = static_cast<int>(pipeline.stages.size());
    std::vector<Cycles> stageCycles(stages);
    for (const Step& step : report.steps | std::views::reverse) {
        if (step.role != OpRole::Update) {
            stageCycles[step.stage].add(step.cycles, report.settings.batchSerialisation);
            pipeline.stages[step.stage].ipu = step.ipu;
        }
    }
    double working = 0;
    pipeline.microBatches = report.settings.microBatches;
    for (int index = 0; index < stages; ++index) {
        Pipeline::Stage& stage = pipeline.stages[index];
        stage.isBackward = index >= forwardStages;
        stage.ipu = stage.isBackward ? pipeline.stages[stages - 1 - index].ipu : stage.ipu;
        stage.cycles = stageCycles[index].total();
        working += static_cast<double>(stage.cycles) * pipeline.microBatches;
    }
    Cycles whole;
    for (int slot = 0; slot < pipeline.microBatches + stages - 1; ++slot) {
        std::vector<Cycles> byIpu(report.ipus.size());
        for (int index = std::max(0, slot - pipeline.microBatches + 1); index < std::min(stages, slot + 1); ++index)
            byIpu[pipeline.stages[index].ipu].add(stageCycles[index]);
        const Cycles slowest = std::ranges::max(byIpu, {}, &Cycles::total);
        pipeline.slotCycles.push_back(slowest.total());
        whole.add(slowest);
    }
    const double offered = static_cast<double>(whole.total()) * static_cast<double>(report.ipus.size());
    pipeline.utilisation = offered > 0 ? working / offered : 0;
    return whole;
}

Cycles timeRun(Report& report, const DeviceProgram& program, int64_t hiddenHostCycles) {
    Cycles slice{.host = -hiddenHostCycles};
    Cycles run;
    for (const Step& step : report.steps)
        (step.role == OpRole::Update ? run : slice).add(step.cycles);
    if (program.isPipelined())
        run.add(timePipeline(report, program.forwardStages));
    else
        run.add(slice, report.settings.microBatches * report.settings.batchSerialisation);
    return run;
}

} // namespace

Report accountFor(const DeviceProgram& program) {
    Lowered lowered = lower(program);
    Report& report = lowered.report;
    report.settings = program.settings;
    report.unsupported = program.unsupported;
    std::vector<Allocation> gaps;
    for (int ipu = 0; ipu < program.settings.ipusPerReplica(); ++ipu)
        report.ipus.push_back(MemoryCounter(report, ipu).count(program, gaps));
    report.allocations.append_range(gaps);
    judgeMemory(report);
    report.verdict.cycles = timeRun(report, program, lowered.hiddenHostCycles);
    report.verdict.seconds = static_cast<double>(report.verdict.cycles.total()) / program.chip().hertz;
    return std::move(report);
}

} // namespace tensorloom::ipu
