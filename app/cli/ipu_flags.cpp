#include "app/cli/ipu_flags.h"

#include "engine/commands/edit.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::cli {
namespace {

constexpr const char* kGroup = "IPU settings, in place of the model's own";

} // namespace

template <class Value>
CLI::Option* IpuFlags::add(CLI::App& command, const std::string& name, Value IpuSettings::* field,
                           const std::string& help) {
    const auto set = [this, field](Value value) {
        m_changes.emplace_back([=](IpuSettings& settings) { settings.*field = value; });
    };
    if constexpr (std::is_same_v<Value, bool>)
        return command.add_flag_function(name, [set](int64_t count) { set(count > 0); }, help)->group(kGroup);
    else
        return command.add_option_function<Value>(name, set, help)->group(kGroup);
}

template <class Enum, size_t Count>
void IpuFlags::addChoice(CLI::App& command, const std::string& name, Enum IpuSettings::* field,
                         const std::string_view (&names)[Count], const std::string& help) {
    const std::vector<std::string> choices(std::begin(names), std::end(names));
    const auto set = [this, field, choices](const std::string& choice) {
        const auto value = static_cast<Enum>(std::ranges::find(choices, choice) - choices.begin());
        m_changes.emplace_back([=](IpuSettings& settings) { settings.*field = value; });
    };
    command.add_option_function<std::string>(name, set, help)
        ->transform(CLI::IsMember(choices, CLI::ignore_case))
        ->group(kGroup);
}

void IpuFlags::addTo(CLI::App& command) {
    using Settings = IpuSettings;
    addChoice(command, "--chip", &Settings::chip, Settings::kChipNames, "The kind of IPU");
    add(command, "--ipus", &Settings::ipus, "How many, over all replicas");
    add(command, "--memory-proportion", &Settings::memoryProportion,
        "The share of a tile for one product's temporaries");
    addChoice(command, "--partials", &Settings::partials, kPartialsNames,
              "The type in which float16 products are summed");
    add(command, "--float16", &Settings::storesFloat16, "Store float32 tensors as float16");
    add(command, "--stochastic-rounding", &Settings::roundsStochastically, "Round float16 results stochastically");
    add(command, "--outline", &Settings::outlines, "Let repeated runs of ops share their code");
    addChoice(command, "--execution", &Settings::execution, Settings::kExecutionNames,
              "How a replica's IPUs share the work");
    add(command, "--phases", &Settings::phases, "How many, in phased execution");
    add(command, "--replicas", &Settings::replicas, "Copies of the model, each with a share of the batch");
    add(command, "--micro-batches", &Settings::microBatches, "The parts of that share, whose gradients accumulate");
    add(command, "--batch-serialisation", &Settings::batchSerialisation, "The slices of each micro-batch");
    add(command, "--weight-groups", &Settings::weightGroups, "Groups of replicas, each with weights of its own");
    addChoice(command, "--recompute", &Settings::recomputing, Settings::kRecomputingNames,
              "What the backward pass makes again");
    add(command, "--offload-optimiser", &Settings::offloadsOptimiser, "Keep the optimiser's state in streaming memory");
}

Snapshot IpuFlags::appliedTo(const Snapshot& model) const {
    if (m_changes.empty())
        return model;
    IpuSettings settings = ipuSettingsOf(*model);
    for (const auto& change : m_changes)
        change(settings);
    const Result<Snapshot> changed = applyEdit(model, {"set_ipus", settings});
    if (!changed)
        throw CLI::ValidationError(changed.error().message);
    return *changed;
}

Snapshot IpuFlags::appliedTo(const Snapshot& model, std::string_view backend) const {
    if (!m_changes.empty() && backend != "ipu")
        throw CLI::ValidationError("IPU settings need --backend ipu.");
    return appliedTo(model);
}

void noteMixingOps(const Snapshot& model, const Bindings& sizes, bool isTraining) {
    IpuSettings settings = ipuSettingsOf(*model);
    settings.isTraining = isTraining;
    if (ipu::sliceCount(settings) == 1)
        return;
    if (const Result<ipu::Report> report = ipu::makeReport(model, {sizes, settings}))
        for (const Diagnostic& problem : report->mixing)
            printMessage("note: " + problem.text());
}

} // namespace tensorloom::cli
