#pragma once

// What names, ops and graphs go by in the editor's state. JSON holds only UTF-8, and names may be any bytes.

#include "engine/graph/model.h"

namespace tensorloom {

std::string keyOf(std::string_view name);
std::string keyOf(const Model& model, OpId op);
std::string keyOf(const Model& model, GraphId graph);

} // namespace tensorloom
