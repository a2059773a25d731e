#pragma once

// The compiler's own form of a model: every op with its IPU, its stage and its plan, and the transfers between them.
// The report counts this program, and the backend runs it.

#include "engine/shapes/inference.h"
#include "engine/targets/ipu/planner.h"
#include "engine/targets/ipu/tile_shares.h"

namespace tensorloom::ipu {

struct PlannedProduct {
    Product product;
    ProductPlan plan;
    TileShares::Run tiles;
};

struct Task {
    enum class Kind {
        Compute,
        View,        // another look at its operand's bytes
        Folded,      // constant at these sizes, so the host computes it beforehand
        Unsupported, // left to the host
        Copy,        // of `tensor`, from another IPU
        Fetch,       // of `tensor`, from the host or from streaming memory
        Store,       // the reverse
        Accumulate,  // adds this slice's share of the gradient `tensor` to what the update reads
        AllReduce,   // sums that over the replicas which share their weights
    };

    Kind kind = Kind::Compute;
    OpId op; // of a transfer, the op that it serves
    OpRole role = OpRole::Forward;
    std::vector<TensorId> reads;
    int ipu = 0;
    int stage = 0;

    TensorId tensor;
    int from = 0;
    bool isPrefetch = false; // it goes on while another IPU computes the phase before
    std::shared_ptr<const PlannedProduct> product;
    int64_t repeats = 1; // of the product, in a recurrent op

    bool isTransfer() const { return kind >= Kind::Copy; }
    bool isOnDevice() const { return kind != Kind::Folded; }
    bool isUpdate() const { return role == OpRole::Update; }
};

// What the device knows of one tensor.
struct Variable {
    enum class Kind { Result, Input, Constant, Parameter, OptimiserState };

    Kind kind = Kind::Result;
    int64_t elements = 0; // 0 where the size is unknown
    int64_t elementBytes = 0;
    bool isHalf = false; // float16 on the device, whatever the model says
    bool isWanted = false;
    TensorId replaces; // the updated tensor whose next value it is

    int64_t bytes() const { return elements * elementBytes; }
};

// What is to be compiled: a model, or a training step.
struct Source {
    Snapshot model;
    ShapeOptions sizes; // of one slice of the batch
    std::vector<TensorId> given;
    std::vector<TensorId> wanted;
    IpuSettings settings;
};

// Its model's main graph has no calls.
struct DeviceProgram : Source {
    Shapes shapes;
    std::map<OpId, OpId> callOf;         // for the ops that came out of a call, inner calls too
    std::map<OpId, GraphId> functionOf;  // by call
    std::map<OpId, int64_t> bytesInside; // of the ops with bodies
    std::vector<Task> tasks;
    std::vector<Variable> variables; // by tensor index
    std::vector<Diagnostic> unsupported;
    int forwardStages = 1;

    const Chip& chip() const { return chipOf(settings.chip); }
    const Variable& operator[](TensorId tensor) const { return variables[tensor.index]; }
    bool isPipelined() const { return settings.execution == IpuSettings::Execution::Pipelined; }
    // Gradients then add up over the slices of a batch, and the weights are updated after the last.
    bool accumulates() const { return settings.microBatches * settings.batchSerialisation > 1; }
    // Whether the tensor lives in streaming memory between its uses.
    bool isStreamed(TensorId tensor) const;
    int replicasInAGroup() const { return settings.replicas / settings.weightGroups; }
    void stopIfAsked() const;
};

// Orders and shards the ops, recomputes as the settings say, plans the products and inserts the transfers.
// Throws Error for a broken model, and once `source.sizes.stop` is requested.
DeviceProgram compileProgram(Source source);

// By task: the bytes of the results that the forward pass still needs after it.
std::vector<int64_t> forwardLiveBytes(const DeviceProgram& program);

} // namespace tensorloom::ipu
