#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/lesson.h"

#include <filesystem>

namespace tensorloom {

// Refuses a check or a highlight that cannot be read, naming its step. A lesson without steps is removed.
Result<Snapshot> setLesson(const Snapshot& model, Lesson lesson);
Result<Snapshot> attachFile(const Snapshot& model, const std::string& name, const Stored& bytes);

// As a student is to get it: with its data, whose relative paths start at `folder`, and without progress, runs, or
// pictures that no step shows.
Result<Snapshot> asHandOut(const Snapshot& lesson, const std::filesystem::path& folder);

} // namespace tensorloom
