#include "engine/targets/onnxruntime/onnxruntime_backend.h"

#include "engine/base/platform.h"
#include "engine/compute/workers.h"
#include "engine/export/save.h"
#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/rewrite/extract.h"
#include "engine/runtime/profile.h"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

namespace tensorloom {
namespace {

constexpr unsigned char kServer[] = {
#include "server.py.inc"
};

constexpr const char* kHowToGetIt =
    "Install it with `pip install onnxruntime`, or set TENSORLOOM_PYTHON to a Python that has it.";

// As a file in a folder of its own, the script sees no module that lies in the working folder.
ChildProcess startServer(const std::filesystem::path& file, const std::filesystem::path& folder, int threads) {
    orFail(writeFile(folder / "server.py", std::string(std::begin(kServer), std::end(kServer))));
    Result<ChildProcess> process = ChildProcess::start(
        {pythonProgram(), folder / "server.py", file, folder, std::to_string(threads > 0 ? threads : workerCount())});
    if (!process)
        fail("ONNX Runtime was not found. {} {}", process.error().message, kHowToGetIt);
    return std::move(*process);
}

// ONNX Runtime names a fused step after one of its ops or results, so these are named by their op's number.
Snapshot numberedPart(const Program& program) {
    ModelEdit edit(program.model);
    for (const TensorId given : program.given)
        annotate(edit.change(given), [](TensorAnnotations& notes) { notes.fixedValue.reset(); });
    ModelEdit part(orFail(extract(edit.finish(), program.given, program.wanted)));
    for (const OpId op : std::vector(part.model().main().ops)) {
        part.renameOp(op, text("op{}_", op.index));
        for (const TensorId result : std::vector(part.model()[op].results))
            if (result)
                part.renameTensor(result, part.uniqueTensorName(text("op{}_result", op.index)));
    }
    return part.finish();
}

void readSteps(const nlohmann::json& steps, const Model& model, Profile& profile) {
    static const RE2 kNumber(R"(op(\d{1,9})_)");
    OpId op = model.main().ops.empty() ? OpId{} : model.main().ops.front();
    profile.steps.clear();
    for (const nlohmann::json& step : steps) {
        // One that it has added, such as a change of layout, goes by the step before.
        if (uint32_t number = 0;
            RE2::PartialMatch(step.at("name").get<std::string>(), kNumber, &number) && model.ops.find({number}))
            op = {number};
        if (op)
            profile.steps.push_back({step.at("kernel"), {op}, op, profile.seconds(), step.at("seconds")});
    }
}

class OnnxRuntimeExecutable final : public Executable {
public:
    explicit OnnxRuntimeExecutable(std::shared_ptr<const Program> program)
        : m_program(std::move(program)), m_part(numberedPart(*m_program)) {}

    Result<Values> run(const Values& given, const RunControl& control) override {
        Result<Values> values = attempt([&] {
            if (control.observer || control.onMemory)
                fail("ONNX Runtime runs a model whole, so its ops cannot be watched. Choose another device.");
            if (!m_session) {
                orFail(exportModel(m_part, m_folder.path() / "model.onnx", {}, {.stop = control.stop}));
                m_session.emplace(m_folder.path() / "model.onnx", control);
            }
            Values fed = given;
            std::erase_if(fed, [&](const auto& entry) {
                return !std::ranges::contains(m_part->main().inputs, entry.first, &Declaration::tensor);
            });
            return m_session->run(*m_part, fed, m_program->wanted, control);
        });
        if (!values)
            m_session.reset();
        else if (control.profile)
            countWork(*control.profile);
        return values;
    }

private:
    void countWork(Profile& profile) const {
        std::set<OpId> counted;
        for (ProfileStep& step : profile.steps)
            if (counted.insert(step.mainOp).second && step.mainOp.index < m_program->shapes.multiplyAdds.size())
                step.multiplyAdds = m_program->shapes.multiplyAdds[step.mainOp.index].number().value_or(0);
    }

    std::shared_ptr<const Program> m_program;
    Snapshot m_part;
    TemporaryFolder m_folder;
    std::optional<OnnxRuntimeSession> m_session;
};

class OnnxRuntimeBackend final : public Backend {
public:
    Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const override {
        return attempt(
            [&]() -> std::unique_ptr<Executable> { return std::make_unique<OnnxRuntimeExecutable>(program); });
    }
};

} // namespace

const Backend& onnxRuntimeBackend() {
    static const OnnxRuntimeBackend kBackend;
    return kBackend;
}

OnnxRuntimeSession::OnnxRuntimeSession(const std::filesystem::path& file, const RunControl& control)
    : m_process(startServer(file, m_folder.path(), control.threads)),
      m_version(nlohmann::json::parse(nextAnswer(control.stop)).value("version", "")) {}

std::string OnnxRuntimeSession::nextAnswer(const std::stop_token& stop) {
    for (std::string said;;) {
        const std::optional<std::string> line = m_process.readLine(stop);
        if (stop.stop_requested())
            fail("The run was cancelled.");
        if (!line)
            fail("ONNX Runtime's process ended without an answer. {}", said.empty() ? "It may have crashed." : said);
        const nlohmann::json answer =
            line->starts_with('@') ? nlohmann::json::parse(line->substr(1), nullptr, false) : nlohmann::json();
        if (!answer.is_object())
            said = line->empty() ? said : *line;
        else if (answer.contains("missing"))
            fail("ONNX Runtime was not found in {}. {}", pythonProgram(), kHowToGetIt);
        else if (answer.contains("error"))
            fail("ONNX Runtime refuses it: {}", answer.value("error", ""));
        else
            return line->substr(1);
    }
}

Values OnnxRuntimeSession::run(const Model& names, const Values& given, std::span<const TensorId> wanted,
                               const RunControl& control) {
    nlohmann::json request{{"inputs", nlohmann::json::array()}, {"profile", control.profile != nullptr}};
    for (const auto& [tensor, value] : given) {
        orFail(writeValue(m_folder.path() / text("input_{}.npy", request["inputs"].size()), value, {}));
        request["inputs"].push_back(names[tensor].name);
    }
    for (const TensorId tensor : wanted)
        request["outputs"].push_back(names[tensor].name);
    m_process.writeLine(request.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
    const nlohmann::json answer = nlohmann::json::parse(nextAnswer(control.stop));
    if (control.deviceSeconds)
        *control.deviceSeconds = answer.value("seconds", 0.0);
    if (control.profile) {
        *control.profile = {.threads = control.threads > 0 ? control.threads : static_cast<int>(workerCount())};
        readSteps(answer.at("steps"), names, *control.profile);
    }
    Values values;
    for (const auto [place, tensor] : std::views::enumerate(wanted))
        values[tensor] = orFail(readValue(m_folder.path() / text("output_{}.npy", place))).array().copy();
    return values;
}

} // namespace tensorloom
