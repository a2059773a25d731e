#pragma once

// How a model is laid on IPUs. Both records are saved with the document; targets/ipu/placement.h edits them.

#include "engine/graph/annotations.h"

namespace tensorloom {

// The type in which products of float16 operands are summed.
enum class Partials { Float, Half };
inline constexpr std::string_view kPartialsNames[] = {"float", "half"};

// One op's own choices. What is absent follows the op's call, if it is in a function, and then the IpuSettings.
// Its pipeline stage, execution phase and recompute mark are among its OpAnnotations.
struct IpuPlacement {
    std::optional<int> ipu;                 // within a replica, from 0
    std::optional<double> memoryProportion; // of a matrix product or a convolution
    std::optional<bool> hasHalfPartials;    // likewise

    bool operator==(const IpuPlacement&) const = default;
};

struct IpuSettings {
    static constexpr int kMostIpus = 16;
    static constexpr int kMostMicroBatches = 1024;

    enum class Chip { Gc200, Gc2, Bow };
    static constexpr std::string_view kChipNames[] = {"gc200", "gc2", "bow"};
    // Where the ops go that have no IPU of their own: to balance the memory, or to IPU 0.
    enum class Sharding { Automatic, ByHand };
    static constexpr std::string_view kShardingNames[] = {"automatic", "by-hand"};
    // The IPUs of a replica take turns; or each works on another micro-batch; or they take turns through phases,
    // each of which fetches its weights from streaming memory.
    enum class Execution { Sharded, Pipelined, Phased };
    static constexpr std::string_view kExecutionNames[] = {"sharded", "pipelined", "phased"};
    // Which forward results are made again for the backward pass, beyond those of marked ops: none; all but
    // checkpoints at even intervals; those of norms; all but what enters a pipeline stage.
    enum class Recomputing { None, Standard, Norms, Stages };
    static constexpr std::string_view kRecomputingNames[] = {"none", "standard", "norms", "stages"};

    Chip chip = Chip::Gc200;
    int ipus = 1;            // of all replicas together
    bool isTraining = false; // the report is of a training step, by the model's TrainingSetup

    double memoryProportion = 0.6; // the share of a tile that one product's or convolution's temporaries may take
    Partials partials = Partials::Float;
    bool storesFloat16 = false; // float32 weights and results are kept as float16
    bool roundsStochastically = false;
    bool outlines = false; // repeated runs of ops share their code

    Sharding sharding = Sharding::Automatic;
    std::string shares; // "40 60": how automatic sharding deals the load to a replica's IPUs; see sharesOf()
    Execution execution = Execution::Sharded;
    int phases = 4; // of phased execution, where no op has a phase of its own

    // A batch is dealt out to the replicas, each share is cut into micro-batches, and each of those into serial
    // slices. Where the model's batch is a fixed number, that is the size of a slice.
    int replicas = 1;
    int microBatches = 1; // their gradients accumulate; the depth of a pipeline
    int batchSerialisation = 1;
    int weightGroups = 1; // consecutive replicas form this many groups, and each trains weights of its own

    Recomputing recomputing = Recomputing::None;
    bool offloadsOptimiser = false; // its state lives in streaming memory

    int ipusPerReplica() const { return std::max(1, ipus / std::max(1, replicas)); }
    bool operator==(const IpuSettings&) const = default;
};

inline IpuSettings ipuSettingsOf(const Model& model) {
    return annotationsOf(model).ipu ? *annotationsOf(model).ipu : IpuSettings{};
}

inline IpuPlacement placementOf(const Op& op) {
    return annotationsOf(op).placement ? *annotationsOf(op).placement : IpuPlacement{};
}

} // namespace tensorloom
