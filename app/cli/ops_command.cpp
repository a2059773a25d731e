#include "app/cli/commands.h"
#include "engine/ops/op_table.h"

#include <iostream>

namespace tensorloom::cli {

void addOpsCommand(CLI::App& app) {
    app.add_subcommand("ops", "List the ops that can run, and what is missing, as Markdown")->callback([] {
        std::cout << opTableMarkdown();
    });
}

} // namespace tensorloom::cli
