#include "engine/commands/command_docs.h"

#include "engine/commands/edit.h"

namespace tensorloom {
namespace {

std::string pythonTypeOf(std::string_view type) {
    static const std::map<std::string_view, std::string_view> kSimple{{"flag", "bool"},
                                                                      {"integer", "int"},
                                                                      {"number", "float"},
                                                                      {"text", "str | float"},
                                                                      {"choice", "str"},
                                                                      {"op type", "str"},
                                                                      {"settings", "Settings"},
                                                                      {"array", "Elements"},
                                                                      {"model", "Other"},
                                                                      {"operand", "Operand"},
                                                                      {"operand or output", "Operand | Target"}};
    if (type.starts_with("optional "))
        return pythonTypeOf(type.substr(type.find(' ') + 1));
    if (type.starts_with("list of "))
        return type.contains(" and ") ? "Pairs" : "Several";
    return std::string(kSimple.contains(type) ? kSimple.at(type) : "Target");
}

} // namespace

std::string pythonNameOf(std::string_view name) {
    return asIdentifier(name);
}

std::string commandsAsMarkdown() {
    std::string page =
        "# Commands\n\nEvery edit is one of these, in the editor, in a [recipe](recipes.md) and in "
        "[Python](python.md). An argument that is left out\nis empty, false or the usual one. "
        "`tensorloom-cli commands` writes this page.\n\n| Command | Arguments | Does |\n| --- | --- | --- |\n";
    for (const Command& command : allCommands()) {
        std::vector<std::string> parameters;
        for (const Command::Parameter& parameter : command.parameters)
            parameters.push_back(text("`{}` ({})", parameter.name, parameter.type));
        page += text("| `{}` | {} | {} |\n", command.name, joined(parameters), command.help);
    }
    return page;
}

std::string commandsAsPython() {
    std::string code = R"("""A method for each command. `tensorloom-cli commands --python` writes this file."""
# ruff: noqa: E501
# fmt: off

from abc import ABC, abstractmethod
from typing import Self

from ._arguments import Elements, Operand, Other, Pairs, Settings, Several, Target


class Commands(ABC):
    @abstractmethod
    def _edited(self, command: str, arguments: dict[str, object]) -> Self: ...
)";
    for (const Command& command : allCommands()) {
        if (command.name == "apply")
            continue;
        std::string signature;
        std::string described;
        std::vector<std::string> passed;
        for (const auto& [name, type] : command.parameters) {
            signature += text(", {}: {} | None = None", pythonNameOf(name), pythonTypeOf(type));
            described += text("\n        :param {}: {}", pythonNameOf(name), type);
            passed.push_back(text(R"("{}": {})", name, pythonNameOf(name)));
        }
        code += text(
            "\n    def {}(self{}) -> Self:\n        \"\"\"{}{}\"\"\"\n        return self._edited(\"{}\", {{{}}})\n",
            command.name, signature, command.help, described.empty() ? "" : "\n" + described + "\n        ",
            command.name, joined(passed));
    }
    return code;
}

} // namespace tensorloom
