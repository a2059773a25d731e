#include "engine/targets/cpu/cpu_backend.h"

#include "engine/base/parallel.h"
#include "engine/graph/queries.h"
#include "engine/targets/cpu/graph_runner.h"
#include "engine/tensor/memory_meter.h"

namespace tensorloom {
namespace {

// The ops of one model's main graph, ready to run.
class OpByOp {
public:
    OpByOp(const Program& program, const Model& model, std::span<const OpId> order, const cpu::PlannedMemory* memory)
        : m_program(program), m_memory(memory), m_slots(model),
          m_runner(model, m_slots, OpResolver(model, model.mainGraph), order, program.wanted, memory) {
        m_runner.keepGiven(program.given);
    }

    Result<Values> run(const Values& given, const RunControl& control) {
        for (const auto& [tensor, value] : given)
            m_slots.values[tensor.index] = value;
        Result<Values> wanted = attempt([&] {
            m_runner.run(control, control.seed);
            Values values;
            for (const TensorId tensor : m_program.wanted)
                values[tensor] = m_memory ? m_memory->detached(m_runner.valueOf(tensor)) : m_runner.valueOf(tensor);
            return values;
        });
        for (const auto* tensors : {&m_program.given, &m_program.wanted})
            for (const TensorId tensor : *tensors)
                m_slots.values[tensor.index] = {};
        return wanted;
    }

private:
    const Program& m_program;
    const cpu::PlannedMemory* m_memory;
    cpu::Slots m_slots;
    cpu::GraphRunner m_runner;
};

std::vector<OpId> outermostSteps(const Model& model, const Plan& plan) {
    return {std::from_range,
            plan.steps | std::views::filter([&](OpId op) { return model[op].graph == model.mainGraph; })};
}

class CpuExecutable final : public Executable {
public:
    explicit CpuExecutable(std::shared_ptr<const Program> program)
        : m_program(std::move(program)), m_model(plan().modelOfSteps(*m_program->model)),
          m_memory(orFail(attempt([&] { return cpu::PlannedMemory(m_model, plan()); }).transform_error(onDrawnOp()))),
          m_planned(*m_program, m_model, outermostSteps(m_model, plan()), &m_memory) {}

    Result<Values> run(const Values& given, const RunControl& control) override {
        const ThreadLimit threads(control.threads);
        const auto meter = control.onMemory ? std::make_shared<MemoryMeter>() : nullptr;
        const MemoryMeter::Scope metered(meter.get());
        if (!control.observer || !plan().unfolded)
            return m_planned.run(given, control).transform_error(onDrawnOp());
        // An observer knows the ops of functions, and not their copies.
        if (!m_drawn)
            m_drawn.emplace(*m_program, *m_program->model, plan().order, nullptr);
        return m_drawn->run(given, control);
    }

private:
    const Plan& plan() const { return m_program->plan; }

    // Moves a problem from an op that came out of calls to the outermost of them.
    std::function<Diagnostic(Diagnostic)> onDrawnOp() const {
        return [this](Diagnostic problem) {
            const auto step = std::ranges::find(plan().steps, problem.op);
            if (!plan().unfolded || step == plan().steps.end())
                return problem;
            std::string message = problem.message;
            for (const OpId op : plan().pathTo(*m_program->model, static_cast<int>(step - plan().steps.begin())) |
                                     std::views::reverse) {
                problem = problemAt(*m_program->model, op, message);
                message = "Inside it, " + problem.text();
            }
            return problem;
        };
    }

    std::shared_ptr<const Program> m_program;
    const Model& m_model; // of the plan's steps
    cpu::PlannedMemory m_memory;
    OpByOp m_planned;
    std::optional<OpByOp> m_drawn;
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
