#include "engine/targets/popart/popart_backend.h"

#include "engine/base/process.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/rewrite/extract.h"
#include "engine/runtime/inputs.h"
#include "engine/targets/popart/popart_export.h"

namespace tensorloom {
namespace {

constexpr std::chrono::seconds kLongestImport{60};

std::string lastLine(std::string output) {
    output.erase(output.find_last_not_of(" \r\n") + 1);
    return output.empty() ? "It gave no reason." : output.substr(output.rfind('\n') + 1);
}

// What the program computes, as a model of its own that does not train.
Snapshot partToRun(const Program& program) {
    ModelEdit edit(program.model);
    IpuSettings settings = ipuSettingsOf(*program.model);
    settings.isTraining = false;
    annotate(edit.changeModel(),
             [&](ModelAnnotations& notes) { notes.ipu = std::make_shared<const IpuSettings>(settings); });
    for (const TensorId given : program.given)
        annotate(edit.change(given), [](TensorAnnotations& notes) { notes.fixedValue.reset(); });
    return orFail(extract(edit.finish(), program.given, program.wanted));
}

class PopartExecutable : public Executable {
public:
    explicit PopartExecutable(const Program& program) : m_model(partToRun(program)) {}

    Result<Values> run(const Values& given, const RunControl& control) override {
        return attempt([&] {
            if (control.observer || control.profile)
                fail("PopART runs a model whole, so its ops cannot be watched or timed. Choose another device.");
            const std::filesystem::path& folder = m_folder.path();
            const std::filesystem::path file = folder / "model.onnx";
            if (!m_isExported)
                orFail(exportForPopart(m_model, file, {orFail(bindSymbols(*m_model, given)), control.stop}));
            m_isExported = true;
            for (const auto& [index, input] : std::views::enumerate(fedInputs(*m_model)))
                orFail(writeValue(folder / text("input_{}.npy", index), given.at(input.tensor), {}));

            const ProcessOutcome outcome = orFail(
                runProcess({pythonProgram(), popartScriptPath(file), "--input-dir", folder, "--output-dir", folder},
                           control.stop));
            if (!outcome.hasSucceeded)
                fail("PopART's run failed. {}", lastLine(outcome.output));
            Values outputs;
            for (const auto& [index, output] : std::views::enumerate(m_model->main().outputs))
                outputs[output.tensor] = orFail(readValue(folder / text("output_{}.npy", index), {})).array().copy();
            return outputs;
        });
    }

private:
    Snapshot m_model;
    TemporaryFolder m_folder;
    bool m_isExported = false;
};

class PopartBackend : public Backend {
public:
    Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const override {
        return attempt([&]() -> std::unique_ptr<Executable> {
            const Model& model = *program->model;
            if (std::ranges::any_of(program->plan.order,
                                    [&](OpId op) { return annotationsOf(model[op]).role != OpRole::Forward; }))
                fail("The PopART device only runs models forwards. To train on IPUs, choose training in the IPU "
                     "settings, export for PopART and run the script.");
            return std::make_unique<PopartExecutable>(*program);
        });
    }
};

} // namespace

const Backend& popartBackend() {
    static const PopartBackend kBackend;
    return kBackend;
}

bool canImportPopart(const std::stop_token& stop) {
    // The working folder is taken off the search path, since any file there could pass for the module.
    const Result<ProcessOutcome> outcome =
        runProcess({pythonProgram(), "-c",
                    "import sys; sys.path = [p for p in sys.path if p]; from popart import InferenceSession"},
                   stop, kLongestImport);
    return outcome && outcome->hasSucceeded;
}

} // namespace tensorloom
