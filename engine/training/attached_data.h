#pragma once

// Data that travels inside a document, so that a lesson is one file.

#include "engine/training/data_set.h"

namespace tensorloom {

// Whether the document holds a file or a folder of that name.
bool isAttached(const Model& model, const std::string& name);
Result<DataSet> loadAttachedData(const DataSource& source, const DataOptions& options);

// A lesson with the files of its data set, whose relative paths start at `folder`. Any other model stays as it is, and
// so does one whose data is not there. Fails where the data is too large.
Result<Snapshot> withDataAttached(const Snapshot& model, const std::filesystem::path& folder);

} // namespace tensorloom
