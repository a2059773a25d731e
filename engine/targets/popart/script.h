#pragma once

#include "engine/targets/popart/popart_export.h"

namespace tensorloom::popart {

// session.py, filled in for a model that lies beside it under `fileName`.
std::string sessionScript(const PopartModel& lowered, const std::string& fileName);

} // namespace tensorloom::popart
