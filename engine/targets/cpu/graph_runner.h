#pragma once

#include "engine/ops/op_view.h"
#include "engine/runtime/backend.h"
#include "engine/targets/cpu/planned_memory.h"

#include <any>

namespace tensorloom::cpu {

// The values of one model's tensors during a run, by index. Functions and bodies share their model's.
struct Slots {
    explicit Slots(const Model& model) : values(model.tensors.capacity()), isConstant(model.tensors.capacity()) {}

    std::vector<Value> values;
    std::vector<bool> isConstant; // the same in every run, which lets kernels pack it once
};

// Runs a list of ops, one kernel at a time. Each op's shape rule checks the actual operands first, so a kernel
// never sees shapes that it cannot handle. Every call and body has a runner of its own, which keeps what its
// kernels have prepared.
class GraphRunner {
public:
    // Results that `kept` lacks are released after their last reader. Without `memory`, they live on the heap.
    GraphRunner(const Model& model, Slots& slots, OpResolver resolver, std::span<const OpId> order,
                std::span<const TensorId> kept, const PlannedMemory* memory = nullptr);
    ~GraphRunner();

    // Leaves these as they are, even where an op that runs makes them.
    void keepGiven(std::span<const TensorId> given) { m_given.assign(given.begin(), given.end()); }

    // Offers each run of a body to `run` first, which may decline it.
    using BodyRunner =
        std::function<std::optional<std::vector<Value>>(GraphId, const std::vector<Value>&, const RunControl&)>;
    void offerBodiesTo(BodyRunner run) { m_bodyRunner = std::move(run); }

    // `seed` tells one call or iteration from another. Throws Error, on the op of this list that failed.
    void run(const RunControl& control, uint64_t seed);

    // Loads the tensor if it is weights, and has no value yet.
    const Value& valueOf(TensorId tensor);

private:
    struct Step;
    struct Inner;
    class Environment;

    void releaseEarly(std::span<const TensorId> captured);
    void measure(const Step& step, const RunControl& control) const;
    void runStep(Step& step, const RunControl& control, uint64_t seed);
    std::vector<Value> evaluate(Step& step, std::vector<Value> operands, const RunControl& control, uint64_t seed);
    Inner& innerFor(Step& step, GraphId graph);
    Inner& definitionFor(Step& step, std::span<const Value> operands);

    const Model& m_model;
    Slots& m_slots;
    OpResolver m_resolver;
    const PlannedMemory* m_memory;
    std::vector<Step> m_steps;
    std::vector<TensorId> m_given;
    BodyRunner m_bodyRunner;
};

} // namespace tensorloom::cpu
