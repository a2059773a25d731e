#pragma once

#include "ui/commands/commands.h"

#include <array>

namespace tensorloom::ui {

std::span<const Command> fileCommands();
std::span<const Command> lessonCommands();
std::span<const Command> editCommands();
std::span<const Command> selectCommands();
std::span<const Command> viewCommands();
std::span<const Command> graphCommands();
std::span<const Command> functionCommands();
std::span<const Command> scheduleCommands();
std::span<const Command> trainingCommands();
std::span<const Command> profileCommands();
std::span<const Command> debugCommands();
std::span<const Command> ipuCommands();

// A menu lists its commands in this order.
inline constexpr std::array kCommandTables{
    fileCommands,     editCommands,     selectCommands,  viewCommands,   graphCommands, functionCommands,
    scheduleCommands, trainingCommands, profileCommands, lessonCommands, debugCommands, ipuCommands,
};

} // namespace tensorloom::ui
