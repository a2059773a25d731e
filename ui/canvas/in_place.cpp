#include "ui/canvas/in_place.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/kit/controls.h"

#include <QFocusEvent>
#include <QKeyEvent>
#include <QLineEdit>

namespace tensorloom::ui {
namespace {

// Follows a point of the scene. Enter or a click elsewhere commits, and Escape does not. After a refusal by Enter it
// stays open, to be corrected.
class FieldOnCanvas : public QLineEdit {
public:
    using Commit = std::function<bool(const std::string& typed)>;

    FieldOnCanvas(Canvas& canvas, layout::Point centre, const QString& prompt, const QString& value, Commit commit)
        : QLineEdit(value, &canvas), m_value(value), m_commit(std::move(commit)) {
        setProperty("role", "code");
        nameControl(this, prompt, "Enter accepts and Escape cancels");
        setPlaceholderText(prompt);
        resize(250, 28);
        const auto follow = [this, &canvas, centre] {
            const QPoint corner = canvas.viewport().toPixel(toQt(centre)).toPoint() - rect().center();
            move(std::max(0, std::min(corner.x(), canvas.width() - width())),
                 std::max(0, std::min(corner.y(), canvas.height() - height())));
        };
        connect(&canvas, &Canvas::viewChanged, this, follow);
        connect(this, &QLineEdit::editingFinished, this, [this] { finish(true); });
        follow();
        selectAll();
        show();
        setFocus();
    }

protected:
    void keyPressEvent(QKeyEvent* event) override {
        if (event->key() == Qt::Key_Escape)
            finish(false);
        else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)
            finish(true);
        else
            QLineEdit::keyPressEvent(event);
        event->accept();
    }

    void focusOutEvent(QFocusEvent* event) override {
        QLineEdit::focusOutEvent(event);
        if (event->reason() != Qt::PopupFocusReason && event->reason() != Qt::ActiveWindowFocusReason)
            finish(true);
    }

private:
    void finish(bool commits) {
        if (std::exchange(m_isFinished, true))
            return;
        if (commits && text() != m_value && !m_commit(text().trimmed().toStdString()) && hasFocus()) {
            m_isFinished = false;
            return;
        }
        if (hasFocus())
            parentWidget()->setFocus();
        hide();
        deleteLater();
    }

    QString m_value;
    Commit m_commit;
    bool m_isFinished = false;
};

// What is typed becomes the edit's last argument.
QLineEdit* openField(Canvas& canvas, layout::Point centre, const QString& prompt, const std::string& value,
                     const Edit& edit) {
    return new FieldOnCanvas(canvas, centre, prompt, qs(value), [&canvas, edit](const std::string& typed) {
        return canvas.document().apply(edit.with(typed));
    });
}

QLineEdit* openConstant(Canvas& canvas, layout::Point centre, Port operand, const std::string& value) {
    return openField(canvas, centre, operandName(canvas.scene()->model(), operand) + ", such as 0.5 or [1, 2]", value,
                     {"set_constant", operand});
}

QLineEdit* openEmptyOperand(Canvas& canvas, const layout::Box& box, const layout::Pin& pin) {
    return openConstant(canvas, {box.rect.centre().x, box.rect.y + BoxMetrics::kHeader + 12}, {box.op, pin.index}, "");
}

bool typeIntoBox(Canvas& canvas, const layout::Box& box, const Hit& hit) {
    const Model& model = canvas.scene()->model();
    const TensorId tensor = tensorAt(*canvas.scene(), hit);
    const Stored value = tensor ? literalValue(model, tensor) : nullptr;
    if (hit.kind == Hit::Kind::InputPin && box.op && !tensor)
        return openEmptyOperand(canvas, box, box.inputs[hit.index]);
    if (hit.kind == Hit::Kind::Row && isTypable(value))
        return openConstant(
            canvas, {box.rect.centre().x, box.rect.y + BoxMetrics::kHeader + (hit.index + 0.4) * BoxMetrics::kRow},
            {box.op, box.rows[hit.index].operand}, typedText(*value->load()));
    if (box.kind == layout::BoxKind::Weights && isTypable(value))
        return openField(canvas, box.rect.centre(), "Value", typedText(*value->load()), {"set_elements", tensor});
    if (box.op)
        return false;
    return openField(canvas, box.rect.centre(), "Name", model[box.tensor].name, {"rename_tensor", box.tensor});
}

bool typeIntoLabel(Canvas& canvas, const layout::Wire& wire) {
    const Tensor& tensor = canvas.scene()->model()[wire.tensor];
    const std::optional<Dims>& dims = canvas.scene()->report->shapes.type(wire.tensor).dims;
    return tensor.isInput && dims &&
           openField(canvas, {wire.label.x + 118, wire.label.centre().y}, "Shape", typedText(*dims),
                     {"set_shape", wire.tensor});
}

layout::Point pointerIn(const Canvas& canvas) {
    return fromQt(canvas.viewport().toScene(canvas.pointerPixel()));
}

} // namespace

bool typeInPlace(Canvas& canvas, const Hit& hit) {
    const Scene& scene = *canvas.scene();
    if (canvas.document().isReadOnly())
        return false;
    if (hit.box >= 0)
        return typeIntoBox(canvas, scene.diagram->boxes[hit.box], hit);
    if (hit.kind == Hit::Kind::Label)
        return typeIntoLabel(canvas, scene.diagram->wires[hit.index]);
    if (hit.kind != Hit::Kind::Note)
        return false;
    const NoteBox& note = scene.notes[hit.index];
    return openField(canvas, note.handle().centre(), "Note", note.text.toStdString(),
                     {"set_note", Part::note(note.id)});
}

const layout::Pin* pinAwaitingConstant(const Canvas& canvas) {
    const std::optional<Part> part = canvas.document().onlySelected();
    const layout::Diagram& diagram = *canvas.scene()->diagram;
    const int index = part && part->kind == Part::Kind::Op ? diagram.boxOf(part->op) : -1;
    if (index < 0 || diagram.boxes[index].op != part->op || canvas.document().isReadOnly())
        return nullptr;
    const auto isMissing = [](const layout::Pin& pin) { return !pin.tensor && !pin.isSpare; };
    const auto empty = std::ranges::find_last_if(diagram.boxes[index].inputs, isMissing);
    return empty.empty() ? nullptr : &empty.front();
}

void typeConstantIntoSelection(Canvas& canvas, const QString& begun) {
    const layout::Diagram& diagram = *canvas.scene()->diagram;
    if (const layout::Pin* pin = pinAwaitingConstant(canvas))
        openEmptyOperand(canvas, diagram.boxes[diagram.boxOf(canvas.document().onlySelected()->op)], *pin)
            ->insert(begun);
}

void askForNote(Canvas& canvas) {
    const layout::Point pointer = pointerIn(canvas);
    openField(
        canvas, pointer, "Note", {},
        {"add_note", canvas.document().graph(), Position{std::round(pointer.x - 110), std::round(pointer.y - 14)}});
}

void askForFrame(Canvas& canvas) {
    openField(canvas, pointerIn(canvas), "Title of the frame", {}, {"add_frame", canvas.document().selection()});
}

} // namespace tensorloom::ui
