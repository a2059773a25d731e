#include "app/cli/commands.h"
#include "engine/base/platform.h"

#include <iostream>

namespace {

constexpr int kModelAtFault = 1;
constexpr int kWrongUsage = 2;

} // namespace

int main(int argc, char** argv) {
    using namespace tensorloom::cli;
    CLI::App app("Checks, measures, runs and rewrites ONNX models.", "tensorloom-cli");
    app.set_version_flag("--version", TENSORLOOM_VERSION);
    app.require_subcommand(0, 1);
    addInspectionCommands(app);
    addLayersCommand(app);
    addRunCommands(app);
    addGenerationCommands(app);
    addScheduleCommand(app);
    addRewriteCommands(app);
    addSearchCommands(app);
    addTrainingCommands(app);
    addIpuCommand(app);
    addBuiltInCommands(app);
    try {
        app.parse(argc, argv);
        if (app.get_subcommands().empty()) {
            std::cerr << app.help();
            return kWrongUsage;
        }
        if (!std::cout.flush())
            tensorloom::fail("The output could not be written.");
        return 0;
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : kWrongUsage;
    } catch (const tensorloom::Error& error) {
        printMessage(error.diagnostic().text());
        return kModelAtFault;
    } catch (const std::exception& error) {
        printMessage(error.what());
        return kModelAtFault;
    }
}
