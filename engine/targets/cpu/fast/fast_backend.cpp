// The fast path. Its stages, each in files of its own:
//
//   NodeGraph   folds constants          passes.h   fuses what is left
//   Builder     picks layouts, packs weights and lowers each node to steps
//   Routine     places the buffers in one arena, and runs the steps

#include "engine/base/platform.h"
#include "engine/compute/workers.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/cpu/fast/builder.h"
#include "engine/targets/cpu/fast/inlined_program.h"
#include "engine/targets/cpu/fast/passes.h"
#include "engine/targets/cpu/fast/split_program.h"

namespace tensorloom {
namespace {

std::unique_ptr<cpu::Routine> makeRoutine(const Program& program, Precision precision, const RunControl& control) {
    auto routine = std::make_unique<cpu::Routine>(program);
    cpu::NodeGraph graph(program, routine->slots, control);
    cpu::recogniseQuantisation(graph);
    cpu::recognisePatterns(graph);
    cpu::fuseEpilogues(graph);
    const std::vector<cpu::Node> nodes = cpu::withChains(graph);
    cpu::Builder builder(graph, *routine, precision);
    for (const cpu::Node& node : nodes) {
        if (control.stop.stop_requested())
            fail("The run was cancelled.");
        builder.lower(node);
    }
    builder.finish();
    return routine;
}

class FastExecutable final : public Executable {
public:
    FastExecutable(std::shared_ptr<const Program> program, Precision precision, const Backend& backend)
        : m_program(std::move(program)), m_precision(precision),
          // The op-by-op path says which op needs too much.
          m_isRuledOut(m_program->plan.arenaBytes > machineMemoryBytes()),
          m_inlined(m_isRuledOut ? nullptr : cpu::InlinedProgram::of(*m_program, backend)),
          m_split(m_isRuledOut || m_inlined ? nullptr : cpu::SplitProgram::of(*m_program, backend)) {}

    Result<Values> run(const Values& given, const RunControl& control) override {
        if (m_isRuledOut || control.observer || control.onMemory)
            return runOpByOp(given, control);
        if (m_inlined) {
            // A failure is met again below, where it is reported on the drawn op.
            Result<Values> values = m_inlined->run(given, control);
            if (values || control.stop.stop_requested())
                return values;
            m_inlined.reset();
        }
        if (m_split)
            return m_split->run(given, control);
        try {
            return attempt([&] { return runFast(given, control); });
        } catch (const UnsuitedValues& unsuited) {
            return runOpByOp(given, control, unsuited.reason);
        } catch (const cpu::UnforeseenShape&) {
            m_isRuledOut = true;
            m_routine.reset();
            return runOpByOp(given, control, "A result was not of the shape that the model states.");
        }
    }

private:
    Result<Values> runOpByOp(const Values& given, const RunControl& control, const char* reason = "") {
        if (control.profile)
            *control.profile = {.reason = reason};
        return attempt([&] {
            if (!m_opByOp)
                m_opByOp = orFail(opByOpBackend().compile(m_program));
            return orFail(m_opByOp->run(given, control));
        });
    }

    Values runFast(const Values& given, const RunControl& control) {
        const ThreadLimit threads(control.threads);
        if (!m_routine || m_workers != workerCount())
            m_routine = makeRoutine(*m_program, m_precision, control);
        m_workers = workerCount();
        return m_routine->run(given, control);
    }

    std::shared_ptr<const Program> m_program;
    Precision m_precision;
    bool m_isRuledOut;
    std::unique_ptr<cpu::InlinedProgram> m_inlined;
    std::unique_ptr<cpu::SplitProgram> m_split;
    int64_t m_workers = 0; // that the routine is made for
    std::unique_ptr<cpu::Routine> m_routine;
    std::unique_ptr<Executable> m_opByOp;
};

class FastBackend final : public Backend {
public:
    explicit FastBackend(Precision precision) : m_precision(precision) {}

    Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const override {
        return std::make_unique<FastExecutable>(std::move(program), m_precision, *this);
    }

private:
    Precision m_precision;
};

} // namespace

const Backend& cpuBackend() {
    static const FastBackend kBackend(Precision::Float32);
    return kBackend;
}

const Backend& bfloat16Backend() {
    static const FastBackend kBackend(Precision::BFloat16);
    return kBackend;
}

} // namespace tensorloom
