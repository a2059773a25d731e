// run, bench and profile

#include "app/cli/commands.h"
#include "app/cli/ipu_flags.h"
#include "engine/base/platform.h"
#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/precision/rounding.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/backends.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/ipu/report.h"
#include "engine/training/training_step.h"

namespace tensorloom::cli {
namespace {

constexpr int64_t kShownElements = 8;

struct RunFlags {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::filesystem::path inputFolder;
    std::filesystem::path outputFolder;
    std::string outputFormat = "pb";
    DeviceFlags device;
    bool isRandom = false;
    uint64_t seed = 0;
    int runs = 10;
    std::filesystem::path trace;
    bool isOfTraining = false;

    RunControl control() const { return {.threads = device.threads, .seed = seed}; }
};

const Declaration* declarationOf(const std::vector<Declaration>& declarations, TensorId tensor) {
    const auto found = std::ranges::find(declarations, tensor, &Declaration::tensor);
    return found == declarations.end() ? nullptr : &*found;
}

// The backend would refuse it too, but only once inputs of any size had been drawn.
void refuseWhatCannotFit(const Call& call, const RunFlags& flags) {
    IpuSettings settings = ipuSettingsOf(*flags.device.ipu.appliedTo(call.model));
    settings.isTraining = false;
    const Result<ipu::Report> report = ipu::makeReport(call.model, {call.sizes, settings});
    if (report && !report->verdict.fits())
        fail("{} The ipu command shows what fills the tile, and what would help.", ipu::describe(report->verdict));
}

RunRequest readRequest(const Call& call, const RunFlags& flags) {
    const Model& model = *call.model;
    RunRequest request;
    if (!flags.inputFolder.empty()) {
        if (std::error_code ignored; !std::filesystem::is_directory(flags.inputFolder, ignored))
            fail("There is no folder {}.", flags.inputFolder.string());
        for (const auto& [index, input] : std::views::enumerate(fedInputs(model)))
            if (const auto path = flags.inputFolder / text("input_{}.pb", index); std::filesystem::exists(path))
                request.given[input.tensor] = orFail(readValue(path, input.type));
    }
    for (const std::string& flag : flags.inputs) {
        const size_t equals = flag.find('=');
        if (equals == std::string::npos)
            throw CLI::ValidationError("--input", text("'{}' must be a name and a file, as in image=cat.npy.", flag));
        const TensorId tensor = tensorNamed(model, flag.substr(0, equals));
        const Declaration* input = declarationOf(model.main().inputs, tensor);
        request.given[tensor] = orFail(readValue(flag.substr(equals + 1), input ? input->type : ValueType{}));
    }
    if (flags.isRandom && flags.device.isIpu() && request.given.empty() && flags.outputs.empty())
        refuseWhatCannotFit(call, flags);
    if (flags.isRandom)
        request.given = orFail(withRandomInputs(model, request.given, call.sizes, flags.seed));
    for (const std::string& name : flags.outputs)
        request.wanted.push_back(tensorNamed(model, name));
    return request;
}

Session startSession(const Call& call, const RunFlags& flags) {
    const Snapshot model = flags.device.appliedTo(call.model);
    flags.device.noteMixingOps(model, call.sizes, false);
    return {model, flags.device.backend()};
}

void writeOutputs(const RunResult& result, const RunFlags& flags) {
    if (flags.outputFolder.empty())
        return;
    if (std::error_code error; std::filesystem::create_directories(flags.outputFolder, error), error)
        fail("The folder {} cannot be made: {}.", flags.outputFolder.string(), error.message());
    const Model& model = *result.program().model;
    for (const auto& [index, tensor] : std::views::enumerate(result.program().wanted)) {
        const Declaration* output = declarationOf(model.main().outputs, tensor);
        const bool isOptional =
            (output && output->type.isKnown() ? output->type : result.program().shapes.type(tensor)).isOptional;
        orFail(writeValue(flags.outputFolder / text("output_{}.{}", index, flags.outputFormat),
                          orFail(result.value(tensor)), model[tensor].name, isOptional));
    }
}

std::string firstElements(const Value& value) {
    if (value.kind() != Value::Kind::Tensor)
        return value.kind() == Value::Kind::None ? "none" : counted(std::ssize(value.items()), "item");
    std::vector<std::string> shown;
    for (int64_t index = 0; index < std::min(value.array().size(), kShownElements); ++index)
        shown.push_back(value.array().elementText(index));
    return joined(shown, " ") + (value.array().size() > kShownElements ? " …" : "");
}

// Where the backend rounds, the model runs again in float32 to say by how much. Adds that to `json` too.
void reportRounding(const RunFlags& flags, const RunRequest& request, Session& session, Json& json) {
    if (&flags.device.backend() != &bfloat16Backend())
        return;
    const RunControl control = flags.control();
    const double error = orFail(errorOfBFloat16(orFail(session.run(request, control)), request, control));
    json["relative_error"] = error;
    printMessage(bfloat16ErrorText(error));
}

void run(const Call& call, const RunFlags& flags) {
    const RunRequest request = readRequest(call, flags);
    Session session = startSession(call, flags);
    const RunResult result = orFail(session.run(request, flags.control()));
    writeOutputs(result, flags);
    Json outputs = Json::array();
    Rows rows;
    for (const TensorId tensor : result.program().wanted) {
        const Value value = orFail(result.value(tensor));
        outputs.push_back({{"name", (*call.model)[tensor].name}});
        outputs.back().update(toJson(ValueType::of(value)));
        rows.push_back({(*call.model)[tensor].name, ValueType::of(value).text(), firstElements(value)});
    }
    Json json{{"outputs", outputs}};
    reportRounding(flags, request, session, json);
    if (call.wantsJson)
        printJson(json);
    else
        printTable(rows);
}

void bench(const Call& call, const RunFlags& flags) {
    const RunRequest request = readRequest(call, flags);
    const RunControl control = flags.control();
    Session session = startSession(call, flags);
    writeOutputs(orFail(session.run(request, control)), flags);
    std::vector<double> seconds;
    while (std::ssize(seconds) < flags.runs)
        seconds.push_back(orFail(timeRun(session, request, control)));
    Json json{{"seconds", seconds}};
    reportRounding(flags, request, session, json);
    if (call.wantsJson)
        return printJson(json);
    std::ranges::sort(seconds);
    printLine(text("median {:.3f} ms, fastest {:.3f} ms, slowest {:.3f} ms, over {}", seconds[seconds.size() / 2] * 1e3,
                   seconds.front() * 1e3, seconds.back() * 1e3, counted(flags.runs, "run")));
}

Json jsonOf(const Model& model, const Profile& profile) {
    Json steps = Json::array();
    for (const ProfileStep& step : profile.steps) {
        Json ops = Json::array();
        for (const OpId op : step.ops)
            ops.push_back({{"name", displayName(model, op)}, {"type", model[op].type}});
        steps.push_back({{"name", displayName(model, step.mainOp)},
                         {"kernel", step.kernel},
                         {"ops", ops},
                         {"seconds", step.seconds},
                         {"multiply_adds", step.multiplyAdds},
                         {"bytes", step.bytes},
                         {"reason", step.reason}});
    }
    return {{"seconds", profile.seconds()}, {"threads", profile.threads}, {"steps", steps}};
}

void printProfile(const Model& model, const Profile& profile) {
    std::vector<ProfileStep> steps = profile.steps;
    std::ranges::stable_sort(steps, std::greater{}, &ProfileStep::seconds);
    Rows rows{{"Time", "Share", "GFLOP/s", "Bytes", "Kernel", "Name", "Ops"}};
    for (const ProfileStep& step : steps)
        rows.push_back({durationText(step.seconds), text("{:.1f}%", 100 * profile.shareOf(step)),
                        step.multiplyAdds > 0 ? text("{:.0f}", step.gigaflops()) : "", bytesText(step.bytes),
                        step.kernel, displayName(model, step.mainOp), opTypesOf(model, step)});
    printLine(summaryOf(profile));
    printTable(rows);
    std::set<std::string> explained;
    for (const ProfileStep& step : steps)
        if (!step.reason.empty() && explained.insert(step.kernel).second)
            printLine(text("{} is not fused. {}", describe(model, step.mainOp), step.reason));
}

void profile(Call call, const RunFlags& flags) {
    // Weights that training changes are given, so that they are not packed once and for all.
    Values state;
    if (flags.isOfTraining) {
        const TrainingStep step = orFail(makeTrainingStep(call.model, {.sizes = call.sizes}));
        call.model = step.model();
        state = firstState(step);
    }
    RunRequest request = readRequest(call, flags);
    request.given.insert_range(state);
    Session session = startSession(call, flags);
    const Profile measured = orFail(profileRuns(session, request, flags.control(), flags.runs));
    if (!flags.outputFolder.empty())
        writeOutputs(orFail(session.run(request, flags.control())), flags);
    if (!flags.trace.empty())
        orFail(writeFile(flags.trace, chromeTrace(*call.model, measured)));
    Json json = jsonOf(*call.model, measured);
    reportRounding(flags, request, session, json);
    if (call.wantsJson)
        printJson(json);
    else
        printProfile(*call.model, measured);
}

void addRunFlags(CLI::App& command, RunFlags& flags) {
    command.add_option("--input", flags.inputs, "A tensor's value, from .npy or .pb; may be repeated")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    command.add_option("--input-dir", flags.inputFolder, "A folder with input_0.pb, input_1.pb and so on");
    command.add_flag("--random", flags.isRandom, "Give the other inputs random values");
    command.add_option("--seed", flags.seed, "For random inputs and random ops");
    addListOption(command, "--outputs", flags.outputs, "A,B", "Compute these tensors instead of the outputs");
    command.add_option("--output-dir", flags.outputFolder, "Write output_0.pb, output_1.pb and so on here");
    command.add_option("--output-format", flags.outputFormat, "The format of those files")
        ->check(CLI::IsMember({"pb", "npy"}));
    flags.device.addTo(command);
}

} // namespace

void addRunCommands(CLI::App& app) {
    const auto flags = std::make_shared<RunFlags>();
    addRunFlags(addCommand(app, "run", "Run the model", flags, run), *flags);
    CLI::App& timing = addCommand(app, "bench", "Time whole runs, after one to warm up", flags, bench);
    CLI::App& profiling =
        addCommand(app, "profile", "Time each step of a run, and list the slowest first", flags, profile);
    for (CLI::App* command : {&timing, &profiling}) {
        addRunFlags(*command, *flags);
        command->add_option("--runs", flags->runs, "How many runs to time")
            ->check(CLI::PositiveNumber)
            ->capture_default_str();
    }
    profiling.add_option("--trace", flags->trace, "Write a Chrome trace to this JSON file");
    profiling.add_flag("--training", flags->isOfTraining, "Time a training step: forward, backward and optimiser");
}

} // namespace tensorloom::cli
