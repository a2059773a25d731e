#pragma once

#include "engine/outline/repeats.h"

namespace tensorloom {

// Gives each block a name of its own: the class of the module that it covers, else what its ops amount to.
void nameBlocks(const Model& model, Repeats& repeats);

} // namespace tensorloom
