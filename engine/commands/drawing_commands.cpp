// Adding, wiring, replacing, removing and placing.

#include "engine/commands/command.h"
#include "engine/edits/fixes.h"
#include "engine/edits/layer_edits.h"
#include "engine/edits/notes.h"
#include "engine/edits/paste.h"
#include "engine/edits/removal.h"
#include "engine/edits/replacing.h"
#include "engine/edits/signature.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

Result<Made> addEntry(const Snapshot& model, const PaletteEntry& entry, Placement placement, const Shapes& shapes) {
    placement.input = shapes.type(placement.after);
    return addFromPalette(model, entry, placement);
}

Result<Made> pasteOps(const Snapshot& model, const Snapshot& copied, GraphId graph, bool joinsInputs) {
    return paste(model, graph, copied, joinsInputs ? PastedInputs::JoinedByName : PastedInputs::Unwired);
}

Result<Snapshot> replaceEverywhere(const Snapshot& model, std::span<const OpId> ops, const PaletteEntry& entry,
                                   const LayerSizes& sizes) {
    return replaceOccurrences(model, orFail(findOccurrences(*model, ops)), entry, sizes);
}

Result<Snapshot> replaceEverywhereWith(const Snapshot& model, std::span<const OpId> ops, const Snapshot& replacement) {
    return replaceOccurrences(model, orFail(findOccurrences(*model, ops)), replacement);
}

Result<Made> cutOffAsInput(const Snapshot& model, TensorId tensor, const Shapes& shapes) {
    return markAsInput(model, tensor, shapes.type(tensor));
}

Result<Snapshot> fixOp(const Snapshot& model, OpId op, const std::string& label, const Shapes& shapes) {
    for (const Diagnostic& problem : shapes.problems)
        if (const std::optional<Fix> fix = problem.op == op ? fixFor(*model, shapes, problem) : std::nullopt;
            fix && fix->label == label)
            return fix->apply(model);
    return std::unexpected(problemAt(*model, op, text("It has no problem that '{}' mends.", label)));
}

} // namespace

std::vector<Command> drawingCommands() {
    return {
        command("add", "Add",
                "Adds a layer or an op, with working settings and weights, or an input, an output or weights.",
                {"type", "placement"}, addEntry),
        command("set_layer", "Change Layer", "Rebuilds the layers among these ops with one setting changed.",
                {"ops", "setting", "value", "all_instances"}, setLayerSetting),
        command("repeat", "Repeat", "Puts so many instances of these ops in a row.", {"ops", "count"}, repeatLayers),
        command("wire_layer", "Wire", "Gives the ops of a layer their input.", {"tensor", "ops"}, wireLayer),
        command("paste", "Paste", "Adds the ops and weights of another model, under names that are free.",
                {"copied", "graph", "joins_inputs"}, pasteOps),
        command("wire", "Wire", "Replaces what arrives at an operand or an output.", {"tensor", "socket"}, wireTensor),
        command("add_into", "Wire", "Adds a tensor to what arrives at an operand or an output, through a Sum.",
                {"tensor", "socket"}, addInto),
        command("move_wire", "Wire", "Takes the end of a wire off its socket, and puts it on another.",
                {"wire", "socket"}, moveWire),
        command("move_readers", "Move Wires", "Has all that reads one tensor read another.", {"from", "to"},
                moveReaders),
        command("splice", "Splice", "Leads a wire through an op.", {"op", "wire"}, splice),
        command("remove", "Delete", "Removes ops with their own weights, inputs, outputs, wires and notes.", {"parts"},
                removeParts),
        command("dissolve", "Delete and Reconnect", "Removes ops, and has their readers read what they read.",
                {"parts"}, removeAndReconnect),
        command("replace", "Replace", "Makes ops into ops of another type, and keeps their wires.",
                {"ops", "type", "sizes"}, replaceOps),
        command("replace_all", "Replace All", "Puts one op in every place where these ops occur.",
                {"ops", "type", "sizes"}, replaceEverywhere),
        command("replace_all_with", "Replace All", "Puts a model's graph in every place where these ops occur.",
                {"ops", "replacement"}, replaceEverywhereWith),
        command("bypass", "Bypass", "Leads the flow around ops, or through them again.", {"ops"}, toggleBypass),
        command("mark_output", "Mark as Output", "Makes a tensor an output of its graph.", {"tensor"}, markAsOutput),
        command("mark_input", "Mark as Input", "Cuts a tensor off from its op, and has each run give it.", {"tensor"},
                cutOffAsInput),
        command("fix", "Fix", "Mends an op's problem by the fix with that label.", {"op", "label"}, fixOp),
        command("fix_all", "Fix All", "Applies every fix with that label, also to the problems that this uncovers.",
                {"label"}, fixAll),
        command("move", "Move", "Places boxes and notes by hand.", {"positions"}, moveParts),
        command("arrange", "Arrange", "Hands a graph's boxes back to the automatic layout.", {"graph"},
                forgetPositions),
        command("add_note", "Add Note", "Writes a note on the canvas.", {"graph", "position", "text"}, addNote),
        command("add_frame", "Add Frame", "Draws a titled frame around ops.", {"parts", "title"}, addFrame),
        command("set_note", "Edit Note", "Changes the words of a note or a frame.", {"note", "text"}, setNoteText),
    };
}

} // namespace tensorloom
