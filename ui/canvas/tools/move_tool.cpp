#include "engine/graph/queries.h"
#include "ui/canvas/arranging.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/kit/controls.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>

namespace tensorloom::ui {
namespace {

// Selects the box that is pressed, drags the selection, and splices a loose op into the wire that it is dropped on.
class MoveTool : public Tool {
public:
    MoveTool(Canvas& canvas, const Pointer& press)
        : Tool(canvas, press), m_document(canvas.document()), m_scene(*canvas.scene()),
          m_pressed(partsOf(m_scene, m_scene.diagram->boxes[press.hit.box])) {
        const bool isSelected = std::ranges::includes(m_document.selection(), m_pressed);
        Parts selection = isSelected || isToggling() ? m_document.selection() : Parts{};
        for (const Part& part : m_pressed)
            if (isSelected && isToggling())
                selection.erase(part);
            else
                selection.insert(part);
        m_document.select(selection);
    }

    void move(const Pointer& pointer) override {
        Preview& preview = m_canvas.preview();
        if (!m_isDragging && pointer.isDraggedFrom(m_press)) {
            m_isDragging = true;
            preview.movedBoxes = selectedBoxes(m_document, m_scene);
        }
        if (!m_isDragging)
            return;
        preview.shift = (pointer.point - m_press.point).toPoint();
        preview.markedWire = wireToSplice();
    }

    void release(const Pointer& pointer) override {
        if (m_isDragging)
            commit();
        else if (m_press.hit.kind == Hit::Kind::FixButton && pointer.hit == m_press.hit)
            applyFix(*std::ranges::find_if(
                m_pressed, [&](const Part& part) { return m_canvas.scene()->report->problemOf(part); }));
        else if (!isToggling())
            m_document.select(m_pressed);
    }

private:
    bool isToggling() const { return m_press.modifiers.testAnyFlags(Qt::ShiftModifier | Qt::ControlModifier); }
    void applyFix(const Part& part) {
        const std::string& label = m_scene.report->fixOf(part)->label;
        m_document.apply({"fix", part, label}, qs(label));
    }

    int wireToSplice() const {
        const layout::Diagram& diagram = *m_scene.diagram;
        const Model& model = m_scene.model();
        const Preview& preview = m_canvas.preview();
        const layout::Box& box = diagram.boxes[m_press.hit.box];
        if (preview.movedBoxes.size() != 1 || box.kind != layout::BoxKind::Op || box.inputs.empty())
            return -1;
        const TensorId result = model[box.op].result(0);
        if (!result || !model[result].readers.empty() || isOutput(model, result) ||
            tensorAt(model, {mainOperandOf(model, box.op)}))
            return -1;
        const int wire = diagram.wireAt(box.rect.centre() + fromQt(preview.shift), 28);
        return wire >= 0 && diagram.wires[wire].to.box != m_press.hit.box && exists(model, partOf(diagram.wires[wire]))
                   ? wire
                   : -1;
    }

    void commit() {
        const layout::Diagram& diagram = *m_scene.diagram;
        const Preview& preview = m_canvas.preview();
        if (preview.markedWire < 0)
            return shiftBoxes(m_document, m_scene, preview.movedBoxes, fromQt(preview.shift));
        m_document.apply({"splice", m_pressed.begin()->op, partOf(diagram.wires[preview.markedWire])});
    }

    Document& m_document;
    const Scene& m_scene;
    Parts m_pressed;
    bool m_isDragging = false;
};

// Drags a note, or a frame with all that is in it.
class NoteTool : public Tool {
public:
    NoteTool(Canvas& canvas, const Pointer& press)
        : Tool(canvas, press), m_note(canvas.scene()->notes[press.hit.index]) {
        canvas.document().select({Part::note(m_note.id)});
    }

    void move(const Pointer& pointer) override {
        if (m_canvas.preview().movedNote >= 0 || pointer.isDraggedFrom(m_press))
            m_canvas.preview() = {.movedBoxes = {m_note.boxes.begin(), m_note.boxes.end()},
                                  .shift = (pointer.point - m_press.point).toPoint(),
                                  .movedNote = m_press.hit.index};
    }

    void release(const Pointer&) override {
        const Preview& preview = m_canvas.preview();
        const layout::Point corner = m_note.rect.topLeft() + fromQt(preview.shift);
        if (preview.movedNote < 0)
            return;
        if (m_note.isFrame())
            return shiftBoxes(m_canvas.document(), *m_canvas.scene(), preview.movedBoxes, fromQt(preview.shift));
        m_canvas.document().apply({"move", std::map<Part, Position>{{Part::note(m_note.id), {corner.x, corner.y}}}});
    }

private:
    const NoteBox& m_note;
};

} // namespace

std::unique_ptr<Tool> startMovingNote(Canvas& canvas, const Pointer& press) {
    return press.button == Qt::LeftButton && press.hit.kind == Hit::Kind::Note
               ? std::make_unique<NoteTool>(canvas, press)
               : nullptr;
}

std::unique_ptr<Tool> startMoving(Canvas& canvas, const Pointer& press) {
    return press.button == Qt::LeftButton && press.hit.box >= 0 ? std::make_unique<MoveTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
