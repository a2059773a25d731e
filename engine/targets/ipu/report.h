#pragma once

// What the compiler finds for a model on IPUs. Every figure is an estimate from a model of the chip; none is measured.
// Ops and tensors are those of the drawn model's main graph. All replicas are alike, so the report is of one.

#include "engine/base/diagnostic.h"
#include "engine/targets/ipu/chip.h"
#include "engine/targets/ipu/tile_shares.h"
#include "engine/tensor/dim.h"

#include <array>
#include <set>
#include <stop_token>

namespace tensorloom::ipu {

enum class MemoryKind {
    Weights,         // with constants
    OptimiserState,  // with the accumulators of gradients
    Stashes,         // what a pipeline stage keeps of the micro-batches under way
    Code,            // of kernels, control and exchanges, with the stack
    VertexState,     // the fields and pointers of each vertex
    Activations,     // inputs, results and gradients
    PartialSums,     // with the other working memory of an op
    ExchangeBuffers, // operands on the tiles that use them, and the copies for calls
    Gaps,            // an allowance for what an allocator leaves unused, on the tile that is fullest at each step
};
inline constexpr std::array<std::string_view, 9> kMemoryKindLabels = {"Weights",      "Optimiser state",  "Stashes",
                                                                      "Code",         "Vertex state",     "Activations",
                                                                      "Partial sums", "Exchange buffers", "Gaps"};

// One tile at its fullest.
struct Tile {
    int64_t bytes = 0;
    int64_t alwaysLiveBytes = 0; // the rest is temporary
    int peakStep = 0;
    std::array<int64_t, kMemoryKindLabels.size()> bytesByKind{}; // by MemoryKind; they add up to `bytes`
};

struct Ipu {
    std::vector<Tile> tiles;
    // Memory over time, by step.
    std::vector<int64_t> fullestTileBytes; // of the tile that is fullest at that step
    std::vector<int64_t> liveBytes;        // of all tiles together
};

struct TileId {
    int ipu = 0;
    int tile = 0;
    bool operator==(const TileId&) const = default;
};

// A tensor, some code or a buffer, on the tiles of one IPU.
struct Allocation {
    MemoryKind kind = MemoryKind::Activations;
    std::string name; // of the tensor, or what the bytes are for
    TensorId tensor;  // nothing for what is no drawn tensor
    OpId op;          // that makes, first reads or needs it; nothing for shared code
    int ipu = 0;
    TileShares bytes;
    bool isAlwaysLive = false;
    int firstStep = 0; // of a temporary one
    int lastStep = 0;
};

struct Cycles {
    int64_t compute = 0;
    int64_t exchange = 0; // on the chip and between IPUs
    int64_t sync = 0;
    int64_t host = 0; // with streaming memory

    int64_t total() const { return compute + exchange + sync + host; }
    void add(const Cycles& other, int64_t times = 1);
};

// One op, or one transfer, in the order of the device's program. Views and what fixed sizes make constant take none.
struct Step {
    std::string name; // "MatMul 'proj'", "Copy 'x' to IPU 1"
    OpId op;          // of a gradient or an update, the forward op; nothing where no drawn op stands behind it
    OpRole role = OpRole::Forward;
    int ipu = 0;
    int stage = 0;           // of the pipeline, or the phase; 0 where there are neither
    std::string plan;        // of a product or a convolution: how it is split, in words
    Cycles cycles;           // of all its supersteps, for one slice of the batch
    int64_t serialSteps = 1; // of a product
};

// All tiles sync, exchange, and then compute. Each part lasts as long as its slowest tile.
struct Superstep {
    int step = 0;
    std::string_view name; // "multiply", "reduce", "from the host"
    int64_t repeats = 1;   // a serial split runs it several times; all that follows is of one time
    int64_t start = 0;     // in cycles, where one slice of the batch goes through all steps in turn
    Cycles cycles;
    // Bytes by tile, in several lists that add up. Those that many tiles receive count as sent once for each.
    // In a copy between IPUs, `sent` is of the other IPU. The host's end of a transfer is not listed.
    std::vector<TileShares> sent;
    std::vector<TileShares> received;
    TileShares computeCycles;

    int64_t sentBytes() const;
    int64_t receivedBytes() const;
};

// A wire from one IPU to another.
struct Crossing {
    TensorId tensor; // nothing for a gradient, or for a tensor inside a call
    std::string name;
    int from = 0;
    int to = 0;
    int64_t bytes = 0; // for one slice of the batch
};

struct Pipeline {
    struct Stage {
        int ipu = 0;
        bool isBackward = false; // the last forward stage holds its own backward pass, and counts as forward
        int64_t cycles = 0;      // for one micro-batch
        int stashDepth = 0;      // the most micro-batches that it keeps a tensor of; 0 without a stash
        int64_t stashBytes = 0;
    };

    std::vector<Stage> stages; // empty unless the execution is pipelined
    int microBatches = 0;
    std::vector<int64_t> slotCycles; // in slot t, stage s works on micro-batch t - s, if there is one
    double utilisation = 0;          // the share of the IPUs' time that they work
};

struct Outlining {
    int blocks = 0; // that share their code: functions, and the repeats that the setting finds
    int calls = 0;
    int64_t codeBytesSaved = 0; // over all tiles, less the code of the calls
    int64_t copiedBytes = 0;    // in and out, for one slice of the batch
    int64_t copyCycles = 0;
};

struct Verdict {
    TileId fullest;
    int64_t fullestBytes = 0;
    int64_t tileBytes = 0; // what a tile holds
    int overfullTiles = 0;
    int64_t totalBytes = 0; // the tiles' peaks, summed
    int64_t capacityBytes = 0;
    Cycles cycles;        // of one run: a whole batch, or a training step
    int64_t examples = 1; // in that run, over all replicas; a fixed batch counts as one
    double seconds = 0;

    bool fits() const { return overfullTiles == 0; }
    // Within a tenth of the limit, either way, which is about the model's error there.
    bool isMarginal() const { return 10 * std::abs(excessBytes()) < tileBytes; }
    double examplesPerSecond() const { return seconds > 0 ? static_cast<double>(examples) / seconds : 0; }
    int64_t excessBytes() const { return fullestBytes - tileBytes; } // negative where there is room
};

struct Report {
    Snapshot model;
    IpuSettings settings;
    Verdict verdict;

    std::vector<Ipu> ipus;
    std::vector<Allocation> allocations;
    std::vector<Step> steps;
    std::vector<Superstep> supersteps;
    Pipeline pipeline;
    Outlining outlining;

    std::map<OpId, int> ipuOf; // views too; ops that fold into constants have none
    std::vector<Crossing> crossings;

    // Ops that the IPU cannot run, or whose sizes depend on data. The figures leave out their work.
    std::vector<Diagnostic> unsupported;
    // Ops that mix the examples. Where there are any, each slice is a whole batch.
    std::vector<Diagnostic> mixing;
    Bindings sizes;                // of the whole batch
    std::set<std::string> assumed; // the symbols that nobody has bound
    std::string batchSymbol;       // empty where the batch is a fixed number
    int64_t sliceSize = 1;         // the examples that go through the steps at once

    const Chip& chip() const { return chipOf(settings.chip); }
    const Tile& tile(TileId id) const { return ipus[id.ipu].tiles[id.tile]; }
};

struct ReportOptions {
    // Other symbols take the values of previews; but in training, a batch that nobody has bound is the set-up's.
    Bindings sizes;
    std::optional<IpuSettings> settings; // in place of the model's own
    std::stop_token stop;
};

// A model that does not fit has a report too. Fails for a broken model or settings, and once stopped.
Result<Report> makeReport(const Snapshot& model, const ReportOptions& options = {});

// Fullest first.
std::vector<TileId> fullestTiles(const Report& report, int count);

struct TileItem {
    const Allocation* allocation = nullptr; // in the report
    int64_t bytes = 0;
};

// What the tile holds at its peak, or at `step`; largest first.
std::vector<TileItem> contentsOf(const Report& report, TileId tile, std::optional<int> step = {});
// By step.
std::vector<int64_t> bytesOverTime(const Report& report, TileId tile);

// "Fits: ..." or "Does not fit: tile 7 of IPU 0 needs ..., which is ... too much."
std::string describe(const Verdict& verdict);
// "1.2 k examples a second, 5.7 ms for each run". A fixed batch counts as one.
std::string describeSpeed(const Report& report);
// The verdict, the cycles, the fullest tiles and what the fullest holds, as lines of plain text.
std::string reportText(const Report& report);

} // namespace tensorloom::ipu
