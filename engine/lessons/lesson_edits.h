#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/lesson.h"

namespace tensorloom {

// Refuses a check or a highlight that cannot be read, naming its step. A lesson without steps is removed.
Result<Snapshot> setLesson(const Snapshot& model, Lesson lesson);

} // namespace tensorloom
