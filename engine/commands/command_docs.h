#pragma once

// What is generated from the registry. Tests hold the checked-in files to these.

#include <string>

namespace tensorloom {

// docs/commands.md
std::string commandsAsMarkdown();
// bindings/python/tensorloom/_commands.py: a typed method with a docstring for each.
std::string commandsAsPython();
// Of a parameter: an identifier that is no keyword.
std::string pythonNameOf(std::string_view name);

} // namespace tensorloom
