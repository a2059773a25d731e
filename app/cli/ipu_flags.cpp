#include "app/cli/ipu_flags.h"

#include "engine/commands/edit.h"
#include "engine/targets/ipu/batches.h"
#include "engine/targets/ipu/placement.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::cli {
namespace {

constexpr int kMostThreads = 1024;
constexpr const char* kGroup = "IPU settings, in place of the model's own";

} // namespace

template <class Value>
void IpuFlags::add(CLI::App& command, const std::string& name, Value IpuSettings::* field, const std::string& help) {
    const auto set = [this, field](Value value) {
        m_changes.emplace_back([=](IpuSettings& settings) { settings.*field = value; });
    };
    if constexpr (std::is_same_v<Value, bool>)
        command.add_flag_function(name, [set](int64_t count) { set(count > 0); }, help)->group(kGroup);
    else if constexpr (std::is_enum_v<Value>)
        command
            .add_option_function<std::string>(
                name, [set](const std::string& choice) { set(chosen<Value>(choice)); }, help)
            ->transform(CLI::IsMember(choicesOf<Value>(), CLI::ignore_case))
            ->group(kGroup);
    else
        command.add_option_function<Value>(name, set, help)->group(kGroup);
}

void IpuFlags::addTo(CLI::App& command) {
    using Settings = IpuSettings;
    add(command, "--chip", &Settings::chip, "The kind of IPU");
    add(command, "--ipus", &Settings::ipus, "How many, over all replicas");
    add(command, "--memory-proportion", &Settings::memoryProportion,
        "The share of a tile for one product's temporaries");
    add(command, "--partials", &Settings::partials, "The type in which float16 products are summed");
    add(command, "--float16", &Settings::storesFloat16, "Store float32 tensors as float16");
    add(command, "--stochastic-rounding", &Settings::roundsStochastically, "Round float16 results stochastically");
    add(command, "--outline", &Settings::outlines, "Let repeated runs of ops share their code");
    add(command, "--execution", &Settings::execution, "How a replica's IPUs share the work");
    add(command, "--shares", &Settings::shares, "Of the model, for each of a replica's IPUs, such as 40,60");
    add(command, "--phases", &Settings::phases, "How many, in phased execution");
    add(command, "--replicas", &Settings::replicas, "Copies of the model, each with a share of the batch");
    add(command, "--micro-batches", &Settings::microBatches, "The parts of that share, whose gradients accumulate");
    add(command, "--batch-serialisation", &Settings::batchSerialisation, "The slices of each micro-batch");
    add(command, "--weight-groups", &Settings::weightGroups, "Groups of replicas, each with weights of its own");
    add(command, "--recompute", &Settings::recomputing, "What the backward pass makes again");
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

void DeviceFlags::addTo(CLI::App& command) {
    std::vector<std::string> backends;
    for (const BackendEntry& entry : allBackends())
        backends.emplace_back(entry.name);
    command.add_option("--backend", backendName, "Where to run")->check(CLI::IsMember(backends));
    command.add_option("--threads", threads, "All cores by default")->check(CLI::Range(1, kMostThreads));
    ipu.addTo(command);
}

const Backend& DeviceFlags::backend() const {
    return *std::ranges::find(allBackends(), backendName, &BackendEntry::name)->backend;
}

Snapshot DeviceFlags::appliedTo(const Snapshot& model) const {
    if (!ipu.isEmpty() && !isIpu())
        throw CLI::ValidationError("IPU settings need --backend ipu.");
    return ipu.appliedTo(model);
}

void DeviceFlags::noteMixingOps(const Snapshot& model, const Bindings& sizes, bool isTraining) const {
    IpuSettings settings = ipuSettingsOf(*model);
    settings.isTraining = isTraining;
    if (!isIpu() || ipu::sliceCount(settings) == 1)
        return;
    if (const Result<ipu::Report> report = ipu::makeReport(model, {sizes, settings}))
        printNotices(report->mixing);
}

} // namespace tensorloom::cli
