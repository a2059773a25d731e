#pragma once

#include "engine/graph/fields.h"
#include "engine/graph/model.h"
#include "engine/shapes/inference.h"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

namespace tensorloom::cli {

// A command throws Error where the model or the data is at fault, and CLI::ValidationError for wrong usage.

using Json = nlohmann::ordered_json;
using Rows = std::vector<std::vector<std::string>>;

// What every command is given.
struct Call {
    Snapshot model;
    Bindings sizes; // from --dim
    bool wantsJson = false;
    std::filesystem::path path;
    std::stop_token stop;
};

// While one lives, the commands on its thread take its model in place of a file, and print into it.
struct Asker {
    Asker(Snapshot given, std::stop_token token);
    Asker(const Asker&) = delete;
    Asker& operator=(const Asker&) = delete;
    ~Asker();

    Snapshot model;
    std::stop_token stop;
    std::string json;
    std::vector<std::string> messages;
};

// Adds a command with the MODEL argument, --json and --dim. Errors that `run` throws get the file's name.
CLI::App& addCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     std::function<void(const Call&)> run);

// The same for a command whose own options fill `flags`.
template <class Flags, class Run>
CLI::App& addCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::shared_ptr<Flags>& flags, Run run) {
    return addCommand(app, name, summary, [flags, run](const Call& call) { run(call, *flags); });
}

// An option that takes names between commas.
void addListOption(CLI::App& command, const std::string& name, std::vector<std::string>& items,
                   const std::string& placeholder, const std::string& help);

// The names by which options know the values of an enumeration, and the value for one of them.
template <class Enum>
std::vector<std::string> choicesOf() {
    return {kNamesOf<Enum>.begin(), kNamesOf<Enum>.end()};
}

template <class Enum>
Enum chosen(std::string_view name) {
    return static_cast<Enum>(std::ranges::find(kNamesOf<Enum>, name) - kNamesOf<Enum>.begin());
}

// Prints the file's notices.
Snapshot open(const std::filesystem::path& path);
// Saves what has been made of the call's model, whose path to its data then starts at the new folder.
Result<std::vector<Diagnostic>> saveFor(const Call& call, const Snapshot& model, const std::filesystem::path& path);
// Of a rewrite that should keep the meaning. A note says where that cannot be told.
void requireSameOutputs(const Call& call, const Snapshot& rewritten);
TensorId tensorNamed(const Model& model, const std::string& name);

std::vector<std::string> displayNames(const Model& model, std::span<const OpId> ops);

void printLine(const std::string& line);
void printMessage(const std::string& line); // to standard error
void printNotices(const std::vector<Diagnostic>& notices);
// Says on standard error which of the `sizes` nobody has chosen.
void printAssumed(const std::set<std::string>& assumed, const Bindings& sizes);
void printJson(const Json& json);
// Columns are as wide as their widest cell.
void printTable(const Rows& rows, const std::string& indent = {});

Json toJson(const Dim& dim);
Json toJson(const ValueType& type);

void addInspectionCommands(CLI::App& app);
void addLayersCommand(CLI::App& app);
void addRunCommands(CLI::App& app);
void addGenerationCommands(CLI::App& app);
void addScheduleCommand(CLI::App& app);
void addRewriteCommands(CLI::App& app);
void addQuantizeCommand(CLI::App& app);
void addSearchCommands(CLI::App& app);
void addTrainingCommands(CLI::App& app);
void addProgressCommand(CLI::App& app);
void addIpuCommand(CLI::App& app);
void addBuiltInCommands(CLI::App& app);

} // namespace tensorloom::cli
