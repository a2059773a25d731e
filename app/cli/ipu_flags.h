#pragma once

#include "app/cli/commands.h"
#include "engine/graph/ipu_settings.h"

namespace tensorloom::cli {

// The flags that override a model's saved IPU settings.
class IpuFlags {
public:
    // This object must outlive the parsing.
    void addTo(CLI::App& command);

    // Settings that do not go together are wrong usage.
    Snapshot appliedTo(const Snapshot& model) const;
    // The same for a command that runs on `backend`: only the IPU takes these flags.
    Snapshot appliedTo(const Snapshot& model, std::string_view backend) const;

private:
    template <class Value>
    CLI::Option* add(CLI::App& command, const std::string& name, Value IpuSettings::* field, const std::string& help);
    template <class Enum, size_t Count>
    void addChoice(CLI::App& command, const std::string& name, Enum IpuSettings::* field,
                   const std::string_view (&names)[Count], const std::string& help);

    std::vector<std::function<void(IpuSettings&)>> m_changes;
};

// Prints a note on each op whose values change because the model's IPU settings cut the batch.
void noteMixingOps(const Snapshot& model, const Bindings& sizes, bool isTraining);

} // namespace tensorloom::cli
