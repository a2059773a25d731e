// The engine's side of fuzz.py. It answers each line of JSON with one, and hands models and arrays over as files.

#include "engine/graph/queries.h"
#include "engine/onnx/value_file.h"
#include "engine/outline/inlining.h"
#include "engine/outline/outlining.h"
#include "engine/rewrite/extract.h"
#include "engine/rewrite/simplify.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/ipu/ipu_backend.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/sequence_matcher.h"
#include "engine/targets/popart/popart_export.h"
#include "engine/training/setup_edits.h"
#include "engine/training/training_step.h"

#include <nlohmann/json.hpp>

#include <iostream>

namespace tensorloom::test {
namespace {

using Json = nlohmann::json;

std::vector<TensorId> tensorsNamed(const Model& model, const Json& names) {
    std::vector<TensorId> tensors;
    for (const Json& name : names)
        if (!tensors.emplace_back(findTensor(model, model.mainGraph, name.get<std::string>())))
            fail("There is no tensor named {}.", name.dump());
    return tensors;
}

Snapshot opened(const Json& request) {
    const Snapshot model = orFail(openModel(request["model"].get<std::string>())).model;
    const Json ipu = request.value("ipu", Json::object());
    return ipu.empty() ? model
                       : orFail(ipu::setIpuSettings(
                             model, {.ipus = ipu.value("ipus", 1),
                                     .isTraining = ipu.value("training", false),
                                     .storesFloat16 = ipu.value("float16", false),
                                     .outlines = ipu.value("outline", false),
                                     .execution = static_cast<IpuSettings::Execution>(ipu.value("execution", 0)),
                                     .replicas = ipu.value("replicas", 1),
                                     .microBatches = ipu.value("micro_batches", 1)}));
}

// Runs twice, since a second run reuses the first one's memory. The answer names a file for each wanted tensor.
Json run(const Snapshot& model, const Json& request, const std::map<std::string, TensorId>& wanted) {
    const std::string device = request.value("backend", "cpu");
    Session session(model, device == "ipu" ? ipuBackend() : device == "cpu" ? cpuBackend() : opByOpBackend());
    RunRequest asked;
    for (const auto& [name, path] : request["inputs"].items())
        if (const TensorId input = findTensor(*model, model->mainGraph, name))
            asked.given[input] = orFail(readValue(path.get<std::string>()));
    for (const TensorId tensor : wanted | std::views::values)
        asked.wanted.push_back(tensor);
    orFail(session.run(asked, {.threads = 1}));
    const RunResult result = orFail(session.run(asked, {.threads = 1}));
    Json files = Json::object();
    for (const auto& [name, tensor] : wanted) {
        const std::string path = text("{}{}.npy", request["output"].get<std::string>(), files.size());
        orFail(writeValue(path, orFail(result.value(tensor)), name));
        files[name] = path;
    }
    return files;
}

Json runOutputs(const Snapshot& model, const Json& request) {
    std::map<std::string, TensorId> outputs;
    for (const Declaration& output : model->main().outputs)
        outputs[(*model)[output.tensor].name] = output.tensor;
    return run(model, request, outputs);
}

// One step of plain descent at rate 1, as Trainer runs it.
Json step(Snapshot model, const Json& request) {
    model = orFail(markLoss(model, tensorsNamed(*model, {"loss"}).front(), true));
    model = orFail(setTrainingSetup(model, {.optimiser = TrainingSetup::Optimiser::Sgd, .rate = 1, .momentum = 0}));
    if (request.value("recomputes", false))
        model = markRecomputed(model, model->main().ops, true);
    const TrainingStep made = orFail(makeTrainingStep(model));
    std::map<std::string, TensorId> wanted{{"loss", made.loss}};
    for (const StateUpdate& update : made.updates)
        wanted[(*made.model())[update.before].name] = update.after;
    return run(made.model(), request, wanted);
}

Result<Snapshot> rewritten(const Snapshot& model, const std::string& kind, const Json& request) {
    if (kind == "simplify")
        return simplify(model);
    if (kind == "inline")
        return inlineAll(model);
    if (kind == "extract")
        return extract(model, tensorsNamed(*model, request["from"]), tensorsNamed(*model, request["to"]));
    const Shapes shapes = inferShapes(*model);
    return outlineRepeats(model, request.value("for_device", false)
                                     ? findDeviceRepeats(*model, model->mainGraph, shapes, 0.15)
                                     : findRepeats(*model, model->mainGraph, {.shapes = &shapes}));
}

Json answer(const Json& request) {
    const Snapshot model = opened(request);
    const std::string kind = request["do"];
    std::string output = request["output"];
    if (kind == "run")
        return runOutputs(model, request);
    if (kind == "step")
        return step(model, request);
    if (kind == "export")
        orFail(exportModel(model, output, request["opset"].get<int64_t>()));
    else if (kind == "popart")
        orFail(exportForPopart(model, output, {request["sizes"].get<Bindings>()}));
    else if (kind == "grad")
        orFail(exportModel(orFail(withGradientOutputs(model, tensorsNamed(*model, {"loss"}))), output));
    else
        orFail(saveModel(orFail(rewritten(model, kind, request)), output));
    return output;
}

} // namespace
} // namespace tensorloom::test

int main() {
    using namespace tensorloom;
    for (std::string line; std::getline(std::cin, line);) {
        const Result<nlohmann::json> made = attempt([&] { return test::answer(nlohmann::json::parse(line)); });
        std::cout << (made ? nlohmann::json{{"made", *made}} : nlohmann::json{{"refusal", made.error().text()}}) << '\n'
                  << std::flush;
    }
}
