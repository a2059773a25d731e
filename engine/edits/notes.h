#pragma once

// Notes and frames, which explain a graph and take no part in it.

#include "engine/edits/parts.h"

namespace tensorloom {

// Null where there is none with that id, or its graph is gone.
const Note* findNote(const Model& model, int id);

Result<Made> addNote(const Snapshot& model, GraphId graph, Position position, const std::string& words);
// Around the ops among `parts`; it follows them wherever they are laid out.
Result<Made> addFrame(const Snapshot& model, const Parts& parts, const std::string& title);
Result<Snapshot> setNoteText(const Snapshot& model, const Part& note, const std::string& words);

// Steps for other edits.
void changeNote(ModelEdit& edit, int id, const std::function<void(Note&)>& change);
void removeNote(ModelEdit& edit, int id);

} // namespace tensorloom
