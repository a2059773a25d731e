#include "engine/targets/popart/script.h"

#include "engine/graph/training_setup.h"
#include "engine/targets/ipu/chip.h"
#include "engine/training/optimiser.h"

#include <bit>

namespace tensorloom::popart {
namespace {

constexpr unsigned char kTemplate[] = {
#include "session.py.inc"
};

using Lines = std::vector<std::string>;

// Names may hold any bytes.
std::string literal(std::string_view name) {
    std::string escaped;
    for (const unsigned char byte : name)
        escaped += byte < ' ' || byte > '~' || byte == '"' || byte == '\\' ? text("\\x{:02x}", byte)
                                                                           : std::string(1, static_cast<char>(byte));
    const bool isAscii = std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; });
    return isAscii ? text(R"("{}")", escaped) : text(R"(b"{}".decode(errors="surrogateescape"))", escaped);
}

std::string_view truth(bool value) {
    return value ? "True" : "False";
}

void addPorts(Lines& lines, std::string_view name, const Model& model, const std::vector<Declaration>& ports) {
    lines.push_back(text("{} = [", name));
    for (const Declaration& port : ports)
        lines.push_back(text(R"(    Port({}, "{}", [{}]),)", literal(model[port.tensor].name),
                             nameOf(port.type.element),
                             joined(Array::list(port.type.shape().value_or(Shape{})).toVector<std::string>())));
    lines.emplace_back("]");
}

// A pipeline must be at least as deep as it has stages, those of the backward pass included.
int microBatchesOf(const PopartModel& lowered) {
    return std::max(lowered.settings.microBatches,
                    lowered.settings.isTraining ? 2 * lowered.stages - 1 : lowered.stages);
}

Lines modelLines(const PopartModel& lowered, const std::string& fileName) {
    const IpuSettings& settings = lowered.settings;
    const bool isFirstChip = settings.chip == IpuSettings::Chip::Gc2;
    Lines lines{"MODEL = " + literal(fileName)};
    addPorts(lines, "INPUTS", *lowered.model, lowered.model->main().inputs);
    addPorts(lines, "OUTPUTS", *lowered.model, lowered.model->main().outputs);
    lines.append_range(Lines{
        text("TRAINS = {}  # if so, the last output is the loss", truth(settings.isTraining)),
        text("IPUS = {}  # a power of two", std::bit_ceil(static_cast<unsigned>(settings.ipus))),
        text(R"(CHIP = {{"ipuVersion": "ipu{}", "tilesPerIPU": {}}})", isFirstChip ? 1 : 2,
             ipu::chipOf(settings.chip).tiles),
        text("REPLICAS = {}", settings.replicas),
        text("MICRO_BATCHES = {}  # for each replica, in one step", microBatchesOf(lowered)),
    });
    return lines;
}

Lines optionLines(const PopartModel& lowered) {
    const IpuSettings& settings = lowered.settings;
    Lines lines;
    const auto set = [&](std::string_view option, const auto& value) {
        lines.push_back(text("    options.{} = {}", option, value));
    };
    set("enableOutlining", truth(settings.outlines));
    set("enableStochasticRounding", truth(settings.roundsStochastically));
    if (lowered.phases > 1) {
        set("virtualGraphMode", "popart.VirtualGraphMode.ExecutionPhases");
        set("executionPhaseSettings.phases", lowered.phases);
        set("executionPhaseSettings.stages", std::min(settings.ipusPerReplica(), 2));
        set("constantWeights", "False");
        set("weightTensorLocationSettings.location.storage", "popart.TensorStorage.OffChip");
    } else if (settings.ipusPerReplica() > 1) {
        set("virtualGraphMode", "popart.VirtualGraphMode.Manual");
    }
    if (lowered.stages > 1)
        set("enablePipelining", "True");
    if (settings.replicas > 1) {
        set("enableReplicatedGraphs", "True");
        set("replicatedGraphCount", "REPLICAS");
    }
    if (settings.batchSerialisation > 1)
        set("batchSerializationSettings.factor", settings.batchSerialisation);
    if (!settings.isTraining)
        return lines;
    if (microBatchesOf(lowered) > 1) {
        set("enableGradientAccumulation", "True");
        set("accumulationFactor", "MICRO_BATCHES");
    }
    if (microBatchesOf(lowered) * settings.replicas > 1)
        set("accumulationAndReplicationReductionType", "popart.ReductionType.Mean");
    const std::array<std::string_view, 4> kinds{"", "Standard", "NormOnly",
                                                lowered.stages > 1 ? "Pipeline" : "RecomputeAll"};
    if (settings.recomputing != IpuSettings::Recomputing::None)
        set("autoRecomputation", text("popart.RecomputationType.{}", kinds[std::to_underlying(settings.recomputing)]));
    if (settings.offloadsOptimiser)
        set("optimizerStateTensorLocationSettings.location.storage", "popart.TensorStorage.OffChip");
    return lines;
}

Lines optimiserLines(const TrainingSetup& setup) {
    using enum TrainingSetup::Optimiser;
    constexpr double kAdamWDecay = 0.01;
    const auto entry = [](std::string_view name, double value) {
        return text(R"(        "default{}": ({}, True),)", name, value);
    };
    Lines lines{"    values = {", entry("LearningRate", setup.rate),
                entry(setup.optimiser == Sgd ? "Momentum" : "Beta1", setup.momentum),
                entry("WeightDecay", setup.weightDecay.value_or(setup.optimiser == AdamW ? kAdamWDecay : 0))};
    if (setup.optimiser != Sgd)
        lines.append_range(std::array{entry("Beta2", kAdamSecondBeta), entry("Eps", kAdamEpsilon)});
    lines.emplace_back("    }");
    lines.push_back(setup.optimiser == Sgd
                        ? "    return popart.SGD(values)"
                        : text("    return popart.Adam(values, weight_decay_mode=popart.WeightDecayMode.{}, "
                               "accum_type=popart.DataType.FLOAT)",
                               setup.optimiser == AdamW ? "Decay" : "L2Regularization"));
    return lines;
}

} // namespace

// In the template, "# begin NAME" and "# end" enclose the lines that stand in for a model's own.
std::string sessionScript(const PopartModel& lowered, const std::string& fileName) {
    const std::map<std::string_view, Lines> parts{{"model", modelLines(lowered, fileName)},
                                                  {"options", optionLines(lowered)},
                                                  {"optimiser", optimiserLines(trainingSetupOf(*lowered.model))}};
    constexpr std::string_view kBegin = "# begin ";
    const std::string source(std::begin(kTemplate), std::end(kTemplate));
    Lines lines;
    bool isReplaced = false;
    for (const auto range : source | std::views::split('\n')) {
        const std::string_view line(range);
        if (const size_t begin = line.find(kBegin); begin != std::string_view::npos) {
            lines.append_range(parts.at(line.substr(begin + kBegin.size())));
            isReplaced = true;
        } else if (!isReplaced) {
            lines.emplace_back(line);
        } else {
            isReplaced = !line.ends_with("# end");
        }
    }
    return joined(lines, "\n");
}

} // namespace tensorloom::popart
