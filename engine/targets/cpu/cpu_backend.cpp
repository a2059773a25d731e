#include "engine/targets/cpu/cpu_backend.h"

#include "engine/base/parallel.h"
#include "engine/targets/cpu/graph_runner.h"
#include "engine/tensor/memory_meter.h"

namespace tensorloom {
namespace {

class CpuExecutable final : public Executable {
public:
    explicit CpuExecutable(std::shared_ptr<const Program> program)
        : m_program(std::move(program)), m_memory(model(), m_program->plan), m_slots(model()),
          m_runner(model(), m_slots, OpResolver(model(), model().mainGraph), m_program->plan.order, m_program->wanted,
                   &m_memory) {
        m_runner.keepGiven(m_program->given);
    }

    Result<Values> run(const Values& given, const RunControl& control) override {
        const ThreadLimit threads(control.threads);
        const auto meter = control.onMemory ? std::make_shared<MemoryMeter>() : nullptr;
        const MemoryMeter::Scope metered(meter.get());
        for (const auto& [tensor, value] : given)
            m_slots.values[tensor.index] = value;
        Result<Values> wanted = attempt([&] {
            m_runner.run(control, control.seed);
            Values values;
            for (const TensorId tensor : m_program->wanted)
                values[tensor] = m_memory.detached(m_runner.valueOf(tensor));
            return values;
        });
        for (const auto* tensors : {&m_program->given, &m_program->wanted})
            for (const TensorId tensor : *tensors)
                m_slots.values[tensor.index] = {};
        return wanted;
    }

private:
    const Model& model() const { return *m_program->model; }

    std::shared_ptr<const Program> m_program;
    cpu::PlannedMemory m_memory;
    cpu::Slots m_slots;
    cpu::GraphRunner m_runner;
};

class CpuBackend final : public Backend {
public:
    Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const override {
        return attempt(
            [&]() -> std::unique_ptr<Executable> { return std::make_unique<CpuExecutable>(std::move(program)); });
    }
};

} // namespace

const Backend& opByOpBackend() {
    static const CpuBackend kBackend;
    return kBackend;
}

} // namespace tensorloom
