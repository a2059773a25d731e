#pragma once

#include "engine/graph/model.h"
#include "engine/shapes/inference.h"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

namespace tensorloom::cli {

inline constexpr int kMostThreads = 1024;

// A command throws Error where the model or the data is at fault, and CLI::ValidationError for wrong usage.

using Json = nlohmann::ordered_json;

// What every command is given.
struct Call {
    Snapshot model;
    Bindings sizes; // from --dim
    bool wantsJson = false;
    std::filesystem::path path;
};

// Adds a command with the MODEL argument, --json and --dim. Errors that `run` throws get the file's name.
CLI::App& addCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     std::function<void(const Call&)> run);

// Prints the file's notices.
Snapshot open(const std::filesystem::path& path);
// Saves what has been made of the call's model, whose path to its data then starts at the new folder.
Result<std::vector<Diagnostic>> saveFor(const Call& call, const Snapshot& model, const std::filesystem::path& path);
TensorId tensorNamed(const Model& model, const std::string& name);

// Shapes with every symbol of the inputs bound. Says on standard error which values are assumed.
Shapes shapesAtPreviewSizes(const Call& call);

void printLine(const std::string& line);
void printMessage(const std::string& line); // to standard error
void printJson(const Json& json);
// Columns are as wide as their widest cell.
void printTable(const std::vector<std::vector<std::string>>& rows, const std::string& indent = {});

Json toJson(const Dim& dim);
Json toJson(const ValueType& type);

void addInspectionCommands(CLI::App& app);
void addRunCommands(CLI::App& app);
void addScheduleCommand(CLI::App& app);
void addRewriteCommands(CLI::App& app);
void addSearchCommands(CLI::App& app);
void addTrainingCommands(CLI::App& app);
void addIpuCommand(CLI::App& app);
void addBuiltInCommands(CLI::App& app);

} // namespace tensorloom::cli
