#include "engine/edits/notes.h"

namespace tensorloom {
namespace {

Result<Made> add(const Snapshot& model, Note note) {
    for (const Note& other : annotationsOf(*model).notes)
        note.id = std::max(note.id, other.id + 1);
    ModelEdit edit(model);
    annotate(edit.changeModel(), [&](ModelAnnotations& annotations) { annotations.notes.push_back(note); });
    return Made{edit.finish(), {Part::note(note.id)}};
}

} // namespace

const Note* findNote(const Model& model, int id) {
    const std::vector<Note>& notes = annotationsOf(model).notes;
    const auto found = std::ranges::find(notes, id, &Note::id);
    return found != notes.end() && model.graphs.find(found->graph) ? &*found : nullptr;
}

Result<Made> addNote(const Snapshot& model, GraphId graph, Position position, const std::string& words) {
    return add(model, {.graph = graph, .text = words, .position = position});
}

Result<Made> addFrame(const Snapshot& model, const Parts& parts, const std::string& title) {
    const std::vector<OpId> ops = opsAmong(parts);
    if (ops.empty())
        return failure("Select the ops to draw a frame around.");
    return add(model, {.graph = (*model)[ops[0]].graph, .text = title, .ops = ops});
}

Result<Snapshot> setNoteText(const Snapshot& model, const Part& note, const std::string& words) {
    if (note.kind != Part::Kind::Note)
        return failure("Only a note or a frame has words.");
    return edited(model,
                  [&](ModelEdit& edit) { changeNote(edit, note.index, [&](Note& each) { each.text = words; }); });
}

void changeNote(ModelEdit& edit, int id, const std::function<void(Note&)>& change) {
    annotate(edit.changeModel(),
             [&](ModelAnnotations& annotations) { change(*std::ranges::find(annotations.notes, id, &Note::id)); });
}

void removeNote(ModelEdit& edit, int id) {
    annotate(edit.changeModel(), [&](ModelAnnotations& annotations) {
        std::erase_if(annotations.notes, [&](const Note& note) { return note.id == id; });
    });
}

} // namespace tensorloom
