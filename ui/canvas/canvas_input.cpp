// The canvas's half that turns events into gestures.

#include "ui/canvas/adding.h"
#include "ui/canvas/canvas.h"
#include "ui/canvas/in_place.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

#include <QDragEnterEvent>
#include <QDropEvent>
#include <QEvent>
#include <QHelpEvent>
#include <QInputDevice>
#include <QKeyEvent>
#include <QMimeData>
#include <QMouseEvent>
#include <QNativeGestureEvent>
#include <QToolTip>
#include <QWheelEvent>

#include <cmath>
#include <utility>

namespace tensorloom::ui {

Pointer Canvas::pointerAt(QPointF pixel) const {
    const QPointF point = m_viewport.toScene(pixel);
    return {pixel, point, m_scene ? hitAt(*m_scene, point, m_viewport.scale) : Hit{}};
}

Pointer Canvas::pointerOf(const QMouseEvent& event) const {
    Pointer pointer = pointerAt(event.position());
    pointer.button = event.button();
    pointer.modifiers = event.modifiers();
    return pointer;
}

QPoint Canvas::pointerPixel() const {
    return m_mouse ? m_mouse->toPoint() : rect().center();
}

void Canvas::askForEntryAtPointer() {
    if (!m_document.isReadOnly())
        askForEntry(*this, pointerPixel(), placementAt(*this, m_viewport.toScene(pointerPixel())));
}

bool Canvas::event(QEvent* event) {
    switch (event->type()) {
    case QEvent::ShortcutOverride: // no command may edit under a gesture, or take the first key of a list
        event->setAccepted(m_tool ||
                           (m_scene && static_cast<QKeyEvent*>(event)->text() == "[" && pinAwaitingConstant(*this)));
        return true;
    case QEvent::ToolTip: {
        const auto* help = static_cast<QHelpEvent*>(event);
        const Pointer pointer = pointerAt(help->pos());
        const QString tip = m_scene && !m_tool ? explanationAt(*m_scene, pointer.hit, pointer.point) : QString();
        QToolTip::showText(help->globalPos(), plainTip(tip), this, QRect(help->pos() - QPoint(6, 8), QSize(12, 16)));
        return true;
    }
    case QEvent::NativeGesture:
        if (const auto* gesture = static_cast<QNativeGestureEvent*>(event);
            gesture->gestureType() == Qt::ZoomNativeGesture)
            zoomBy(1 + gesture->value(), gesture->position());
        return true;
    case QEvent::FocusOut: m_heldKeys.clear(); break;
    case QEvent::Leave:
        m_mouse.reset();
        m_hovered = {};
        update();
        break;
    default: break;
    }
    return QWidget::event(event);
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    if (!m_scene || m_tool)
        return;
    m_mouse = event->position();
    m_preview = {};
    const Pointer press = pointerOf(*event);
    if (press.button == Qt::LeftButton && press.hit.isOnPager())
        return turnPage(m_document, m_scene->diagram->groups.all[m_scene->diagram->frames[press.hit.index].group],
                        press.hit.kind == Hit::Kind::PageOn ? 1 : -1);
    if (press.button == Qt::LeftButton && press.hit.innerBox >= 0)
        return m_document.select(partsAt(*m_scene, press.hit));
    for (const auto start : m_document.isReadOnly() ? std::vector{startPanning, startSelecting} : m_gestures)
        if (!m_tool)
            m_tool = start(*this, press);
    if (m_tool || press.button != Qt::RightButton)
        return;
    const Parts pressed = partsAt(*m_scene, press.hit);
    if (!std::ranges::includes(m_document.selection(), pressed))
        m_document.select(pressed);
    emit menuRequested(event->globalPosition().toPoint());
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
    const std::optional<QPointF> last = std::exchange(m_mouse, event->position());
    if (m_tool && last && isHeld(Qt::Key_Space))
        moveView({m_viewport.offset + *m_mouse - *last, m_viewport.scale});
    const Pointer pointer = pointerOf(*event);
    if (std::exchange(m_hovered, pointer.hit) != pointer.hit || m_tool)
        update();
    if (m_tool)
        return m_tool->move(pointer);
    setCursor(pointer.hit.isOnPin()                                                 ? Qt::CrossCursor
              : pointer.hit.kind == Hit::Kind::FixButton || pointer.hit.isOnPager() ? Qt::PointingHandCursor
                                                                                    : Qt::ArrowCursor);
}

void Canvas::mouseReleaseEvent(QMouseEvent* event) {
    if (!m_tool || event->buttons() != Qt::NoButton)
        return;
    m_tool->release(pointerOf(*event));
    if (!m_document.analysis().isBusy())
        m_preview = {};
    endGesture();
}

void Canvas::endGesture() {
    m_tool.reset();
    unsetCursor();
    adoptScene();
    update();
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
    if (!m_scene || event->button() != Qt::LeftButton)
        return mousePressEvent(event);
    m_mouse = event->position();
    const Hit hit = pointerOf(*event).hit;
    const layout::Diagram& diagram = *m_scene->diagram;
    if (hit.isOnPager())
        mousePressEvent(event);
    else if (hit.kind == Hit::Kind::Inset)
        enterGraph(m_document, diagram.boxes[hit.box].holder,
                   m_scene->insetsOf(diagram.boxes[hit.box])[hit.index].scene->diagram->graph);
    else if (hit.kind == Hit::Kind::FrameTitle)
        setFolded(m_document, diagram.groups.all[diagram.frames[hit.index].group], true);
    else if (const layout::Group* group = hit.box < 0 ? nullptr : groupOf(*m_scene, diagram.boxes[hit.box]))
        setFolded(m_document, *group, false);
    else if (hit.box >= 0 && diagram.boxes[hit.box].kind == layout::BoxKind::Stub)
        m_document.reveal({originOf(m_scene->model(), diagram.boxes[hit.box].tensor)});
    else if (typeInPlace(*this, hit))
        return;
    else if (hit.kind == Hit::Kind::Row)
        m_document.select({Part::source(tensorAt(*m_scene, hit))});
    else if (hit.box < 0)
        askForEntryAtPointer();
    else if (const OpId op = diagram.boxes[hit.box].op; m_document.model().ops.find(op))
        if (const std::vector<GraphId> inside = graphsInside(m_document.model(), op); !inside.empty())
            enterGraph(m_document, op, inside[0]);
}

void Canvas::wheelEvent(QWheelEvent* event) {
    const bool isTrackpad =
        event->phase() != Qt::NoScrollPhase || event->device()->type() == QInputDevice::DeviceType::TouchPad;
    const QPoint angle = event->angleDelta();
    if (event->modifiers().testFlag(Qt::ControlModifier))
        return zoomBy(std::pow(1.0015, angle.y()), event->position());
    QPointF shift = isTrackpad && !event->pixelDelta().isNull() ? event->pixelDelta() : angle * 0.8;
    if (event->modifiers().testFlag(Qt::ShiftModifier) && shift.x() == 0)
        shift = shift.transposed();
    moveView({m_viewport.offset + shift, m_viewport.scale});
}

void Canvas::keyPressEvent(QKeyEvent* event) {
    constexpr double kStep = 60;
    const int key = event->key();
    m_heldKeys.insert(key);
    const QPointF arrow((key == Qt::Key_Left) - (key == Qt::Key_Right), (key == Qt::Key_Up) - (key == Qt::Key_Down));
    if (!arrow.isNull()) {
        moveView({m_viewport.offset + arrow * kStep, m_viewport.scale});
    } else if (key == Qt::Key_Menu) {
        emit menuRequested(mapToGlobal(pointerPixel()));
    } else if (key == Qt::Key_Escape && m_tool) {
        m_preview = {};
        endGesture();
    } else if (key == Qt::Key_Escape) {
        m_document.select({});
        event->ignore();
    } else if (m_scene && !m_tool && !event->text().isEmpty() && QString("0123456789-[").contains(event->text())) {
        typeConstantIntoSelection(*this, event->text());
    }
}

void Canvas::keyReleaseEvent(QKeyEvent* event) {
    if (!event->isAutoRepeat())
        m_heldKeys.erase(event->key());
}

void Canvas::dragEnterEvent(QDragEnterEvent* event) {
    event->setAccepted(event->mimeData()->hasFormat(kPaletteMimeType) || !fileIn(*event->mimeData()).isEmpty());
}

void Canvas::dropEvent(QDropEvent* event) {
    if (const QString path = fileIn(*event->mimeData()); m_scene && !path.isEmpty()) {
        event->acceptProposedAction();
        m_files.drop(this, m_document, tensorAt(*m_scene, pointerAt(event->position()).hit), path);
    } else if (const PaletteEntry* entry =
                   findPaletteEntry(event->mimeData()->data(kPaletteMimeType).toStdString(), &m_document.model())) {
        event->acceptProposedAction();
        addToCanvas(*this, *entry, placementAt(*this, m_viewport.toScene(event->position())));
    }
}

} // namespace tensorloom::ui
