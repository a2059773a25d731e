#include "app/cli/command_line.h"

#include "app/cli/commands.h"

#include <iostream>

namespace tensorloom::cli {
namespace {

constexpr int kModelAtFault = 1;
constexpr int kWrongUsage = 2;

void addAllCommands(CLI::App& app) {
    app.set_version_flag("--version", TENSORLOOM_VERSION);
    app.require_subcommand(0, 1);
    addInspectionCommands(app);
    addLayersCommand(app);
    addRunCommands(app);
    addGenerationCommands(app);
    addScheduleCommand(app);
    addRewriteCommands(app);
    addQuantizeCommand(app);
    addSearchCommands(app);
    addTrainingCommands(app);
    addProgressCommand(app);
    addIpuCommand(app);
    addBuiltInCommands(app);
}

} // namespace

int runCommandLine(std::vector<std::string> arguments) {
    CLI::App app("Checks, measures, runs and rewrites ONNX models.", "tensorloom-cli");
    addAllCommands(app);
    std::ranges::reverse(arguments);
    try {
        app.parse(arguments);
        if (app.get_subcommands().empty()) {
            std::cerr << app.help();
            return kWrongUsage;
        }
        if (!std::cout.flush())
            fail("The output could not be written.");
        return 0;
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : kWrongUsage;
    } catch (const Error& error) {
        printMessage(error.diagnostic().text());
        return kModelAtFault;
    } catch (const std::exception& error) {
        printMessage(error.what());
        return kModelAtFault;
    }
}

Answer ask(const Snapshot& model, std::vector<std::string> arguments, const std::stop_token& stop) {
    CLI::App app;
    addAllCommands(app);
    arguments.insert(arguments.begin() + 1, {"model", "--json"});
    std::ranges::reverse(arguments);
    Asker asker{model, stop};
    try {
        app.parse(arguments);
    } catch (const CLI::ParseError& error) {
        fail("{}", std::string(error.what()));
    } catch (const Error&) {
        if (asker.json.empty()) // else the answer says what is wrong
            throw;
    }
    return {asker.json, asker.messages};
}

} // namespace tensorloom::cli
