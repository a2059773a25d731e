#include "engine/precision/trial.h"

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/precision/agreement.h"
#include "engine/precision/proof.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/onnxruntime/onnxruntime_backend.h"

namespace tensorloom {

Trial tryInOnnxRuntime(const Snapshot& model, const std::filesystem::path& file, Values given,
                       const std::stop_token& stop) {
    constexpr size_t kMostRuns = 9;
    std::string said;
    const Result<bool> agrees = attempt([&] {
        OnnxRuntimeSession theirs(file, {.stop = stop});
        said = text("ONNX Runtime {} loads it", theirs.version());
        std::erase_if(given, [&](const auto& entry) {
            return !model->tensors.find(entry.first) || !(*model)[entry.first].isInput ||
                   annotationsOf((*model)[entry.first]).fixedValue;
        });
        const Result<Values> inputs = withRandomInputs(*model, given);
        const Result<RunResult> ours = inputs.and_then(
            [&](const Values& values) { return Session(model, cpuBackend()).run({values}, {.stop = stop}); });
        if (!ours) {
            said += ". It was not compared. " + ours.error().text();
            return true;
        }
        Values fed = *inputs;
        std::erase_if(fed,
                      [&](const auto& entry) { return annotationsOf((*model)[entry.first]).fixedValue.has_value(); });
        const std::vector<TensorId>& wanted = ours->program().wanted;
        Values outputs;
        std::vector<double> seconds;
        while (seconds.size() < 2 ||
               (seconds.size() < kMostRuns && std::ranges::fold_left(seconds, 0.0, std::plus()) < 1))
            outputs = theirs.run(*model, fed, wanted, {.stop = stop, .deviceSeconds = &seconds.emplace_back()});
        std::ranges::sort(seconds);
        said += text(", and runs it in {}", durationText(seconds[(seconds.size() - 1) / 2]));
        if (drawsRandomNumbers(*model)) {
            said += ". It was not compared, since it draws random numbers.";
            return true;
        }
        double least = Noise::kMostDecibels;
        for (const TensorId tensor : wanted) {
            Noise noise;
            noise.add(orFail(ours->value(tensor)).array(), outputs.at(tensor).array());
            least = std::min(least, noise.sqnr());
        }
        const bool isClose = least >= usualDecibelsOf(*model);
        said += least == Noise::kMostDecibels
                    ? ". The outputs are the same as here."
                    : text(". The outputs {} those here, at {:.0f} dB.", isClose ? "agree with" : "differ from", least);
        return isClose;
    });
    if (agrees)
        return {!*agrees, said};
    const bool isAbsent = agrees.error().message.starts_with("ONNX Runtime was not found");
    return {!isAbsent, (said.empty() ? "" : said + ". ") + agrees.error().text()};
}

} // namespace tensorloom
