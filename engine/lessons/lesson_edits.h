#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/lesson.h"
#include "engine/graph/model_edit.h"

namespace tensorloom {

// Refuses a check or a highlight that cannot be read, naming its step. A lesson without steps is removed.
Result<Snapshot> setLesson(const Snapshot& model, Lesson lesson);

// Lets the steps that name an op or a tensor of the main graph use its new name.
void followRenaming(ModelEdit& edit, const std::string& from, const std::string& to);

} // namespace tensorloom
