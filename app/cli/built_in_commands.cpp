// The commands that take no model.

#include "app/cli/commands.h"
#include "engine/commands/command_docs.h"
#include "engine/examples/examples.h"
#include "engine/export/save.h"
#include "engine/ops/op_table.h"

#include <iostream>

namespace tensorloom::cli {

void addBuiltInCommands(CLI::App& app) {
    app.add_subcommand("ops", "List the ops that can run, and what is missing, as Markdown")->callback([] {
        std::cout << opTableMarkdown();
    });

    const auto isPython = std::make_shared<bool>();
    app.add_subcommand("commands", "List the commands that recipes and Python can give, as Markdown")
        ->callback([isPython] { std::cout << (*isPython ? commandsAsPython() : commandsAsMarkdown()); })
        ->add_flag("--python", *isPython, "As the methods of the Python package");

    struct Flags {
        std::string name;
        std::string output;
    };
    const auto flags = std::make_shared<Flags>();
    std::vector<std::string> names;
    for (const std::span<const Example> list : {allExamples(), allLessons()})
        for (const Example& example : list)
            names.emplace_back(example.name);
    CLI::App& example = *app.add_subcommand("example", "Write one of the example models or lessons");
    example.add_option("NAME", flags->name, "Which one")->required()->check(CLI::IsMember(names));
    example.add_option("-o,--output", flags->output, "The file to write")->required();
    example.callback([flags] {
        orFail(saveModel(findExample(flags->name)->build(), flags->output));
        printLine(text("Wrote {}.", flags->output));
    });
}

} // namespace tensorloom::cli
