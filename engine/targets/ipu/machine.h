#pragma once

// Carries out a program's tasks on this machine. Each IPU has a memory of its own, so a task sees only what was made
// there or brought there.

#include "engine/targets/cpu/graph_runner.h"
#include "engine/targets/ipu/program.h"

#include <unordered_set>

namespace tensorloom::ipu {

// What one replica keeps from slice to slice.
struct Replica {
    Values weights;     // those that differ from the model's own data
    Values nextWeights; // by the result that succeeds them
    std::map<TensorId, Array> gradients;
};

// One slice of the batch on its way through the tasks, or the update.
struct Slice {
    Replica* replica = nullptr;
    Values host; // its inputs, what is folded, and the wanted results
    double gradientShare = 1;
    uint64_t seed = 0;
    std::map<std::pair<TensorId, int>, Value> onIpus;
};

class Machine {
public:
    explicit Machine(const DeviceProgram& program);
    ~Machine();

    // Throws Error. An all-reduce does nothing here: the caller sums the replicas' gradients before the update.
    void run(size_t task, Slice& slice, const RunControl& control);
    // As the host has it, or as it is stored.
    Value valueOf(TensorId tensor, const Slice& slice) const;

private:
    static constexpr int kHost = -1;

    Value read(TensorId tensor, int ipu, const Task& task, const Slice& slice) const;
    void compute(size_t index, Slice& slice, const RunControl& control);
    std::vector<Value> evaluate(size_t index, const Slice& slice, const RunControl& control);
    void write(const Task& task, TensorId result, Value value, Slice& slice) const;

    const DeviceProgram& m_program;
    const Model& m_model;
    OpResolver m_resolver;
    cpu::Slots m_slots;                                            // holds one op's operands and results, while it runs
    std::vector<std::unique_ptr<cpu::GraphRunner>> m_runners;      // by task
    std::vector<std::vector<std::pair<TensorId, int>>> m_released; // by task
    std::unordered_set<TensorId> m_measured;                       // results whose shape is folded
};

} // namespace tensorloom::ipu
