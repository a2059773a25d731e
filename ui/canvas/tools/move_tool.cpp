#include "engine/graph/queries.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/widgets/controls.h"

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
        : m_canvas(canvas), m_document(canvas.document()), m_scene(*canvas.scene()), m_press(press),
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
            preview.movedBoxes = selectedBoxes();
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
            applyFix(*m_scene.report->fixOf(*m_pressed.begin()));
        else if (!isToggling())
            m_document.select(m_pressed);
    }

private:
    bool isToggling() const { return m_press.modifiers.testAnyFlags(Qt::ShiftModifier | Qt::ControlModifier); }
    void applyFix(const Fix& fix) { m_document.apply(qs(fix.label), fix.apply); }

    std::set<int> selectedBoxes() const {
        std::set<int> boxes;
        for (const Part& part : m_document.selection()) {
            const int box = part.kind == Part::Kind::Wire ? -1 : boxOf(m_scene, part);
            if (box >= 0 && (groupOf(m_scene, m_scene.diagram->boxes[box]) ||
                             partOf(m_scene.model(), m_scene.diagram->boxes[box]) == part))
                boxes.insert(box);
        }
        return boxes;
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
        return wire >= 0 && diagram.wires[wire].to.box != m_press.hit.box &&
                       exists(model, partOf(diagram.wires[wire])) &&
                       diagram.boxes[diagram.wires[wire].to.box].kind != layout::BoxKind::Group
                   ? wire
                   : -1;
    }

    void commit() {
        const layout::Diagram& diagram = *m_scene.diagram;
        const Preview& preview = m_canvas.preview();
        std::map<Part, Position> positions;
        std::map<layout::GroupKey, layout::Point> groups;
        for (const int index : preview.movedBoxes) {
            const layout::Box& box = diagram.boxes[index];
            const layout::Point corner = box.rect.topLeft() + fromQt(preview.shift);
            if (const layout::Group* group = groupOf(m_scene, box))
                groups[group->key] = corner;
            else
                positions[*partOf(m_scene.model(), box)] = {corner.x, corner.y};
        }
        if (!groups.empty())
            m_document.changePerspective([&](Perspective& next) {
                for (const auto& [key, corner] : groups)
                    next.folds.positions[key] = corner;
            });
        if (preview.markedWire >= 0)
            m_document.apply("Splice", [&](const Snapshot& model) {
                const Part wire = partOf(diagram.wires[preview.markedWire]);
                const Part op = *m_pressed.begin();
                return splice(model, op.op, wire).and_then([&](const Snapshot& spliced) {
                    const bool isAmongPlaced = positionOf(*spliced, originOf(*spliced, wire.tensor)).has_value();
                    return edited(spliced, [&](ModelEdit& edit) {
                        setPosition(edit, op, isAmongPlaced ? std::optional(positions[op]) : std::nullopt);
                    });
                });
            });
        else if (!positions.empty())
            m_document.applyToLooks("Move", [&](const Snapshot& model) { return moveParts(model, positions); });
    }

    Canvas& m_canvas;
    Document& m_document;
    const Scene& m_scene;
    Pointer m_press;
    Parts m_pressed;
    bool m_isDragging = false;
};

} // namespace

std::unique_ptr<Tool> startMoving(Canvas& canvas, const Pointer& press) {
    return press.button == Qt::LeftButton && press.hit.box >= 0 ? std::make_unique<MoveTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
