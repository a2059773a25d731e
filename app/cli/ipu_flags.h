#pragma once

#include "app/cli/commands.h"
#include "engine/graph/ipu_settings.h"
#include "engine/targets/backends.h"

namespace tensorloom::cli {

// The flags that override a model's saved IPU settings.
class IpuFlags {
public:
    // This object must outlive the parsing.
    void addTo(CLI::App& command);

    // Settings that do not go together are wrong usage.
    Snapshot appliedTo(const Snapshot& model) const;
    bool isEmpty() const { return m_changes.empty(); }

private:
    template <class Value>
    void add(CLI::App& command, const std::string& name, Value IpuSettings::* field, const std::string& help);

    std::vector<std::function<void(IpuSettings&)>> m_changes;
};

// Where a command runs the model: --backend, --threads and the IPU settings.
struct DeviceFlags {
    // This object must outlive the parsing.
    void addTo(CLI::App& command);
    const Backend& backend() const;
    bool isIpu() const { return backendName == "ipu"; }
    // Only the IPU takes IPU settings.
    Snapshot appliedTo(const Snapshot& model) const;
    // On the IPU, prints a note on each op whose values change because the model's settings cut the batch.
    void noteMixingOps(const Snapshot& model, const Bindings& sizes, bool isTraining) const;

    std::string backendName = "cpu";
    int threads = 0;
    IpuFlags ipu;
};

} // namespace tensorloom::cli
