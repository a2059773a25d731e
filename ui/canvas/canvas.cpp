#include "ui/canvas/canvas.h"

#include "engine/layout/layout.h"
#include "ui/canvas/overlay_painter.h"
#include "ui/canvas/overview_painter.h"
#include "ui/kit/theme.h"

#include <QPaintEvent>
#include <QPainter>
#include <QResizeEvent>

#include <utility>

namespace tensorloom::ui {
namespace {

constexpr double kSmallestScale = 2e-6;
constexpr double kLargestScale = 4;
constexpr double kMargin = 44;
constexpr QMarginsF kStartMargins(14, 40, 14, 12); // the top is for the breadcrumbs
constexpr double kSmallestWholeScale = 0.5;

const layout::Frame* soleNewFrame(const layout::Diagram& former, const layout::Diagram& present) {
    std::set<layout::GroupKey> known;
    for (const layout::Frame& frame : former.frames)
        known.insert(former.groups.all[frame.group].key);
    const auto isNew = [&](const layout::Frame& frame) { return !known.contains(present.groups.all[frame.group].key); };
    return std::ranges::count_if(present.frames, isNew) == 1 ? &*std::ranges::find_if(present.frames, isNew) : nullptr;
}

} // namespace

Canvas::Canvas(Document& document) : m_document(document) {
    setAccessibleName("Graph");
    setAccessibleDescription("Tab adds an op. Page Up and Page Down walk along the wires.");
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAcceptDrops(true);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMinimumSize(280, 200);
    connect(&document.analysis(), &Analysis::sceneChanged, this, &Canvas::adoptScene);
    connect(&document, &Document::selectionChanged, this, [this] {
        // What an edit has just made is drawn with the scene that follows.
        const std::optional<Part> part = m_document.onlySelected();
        if (!m_scene || !part || exists(m_scene->model(), *part))
            update();
    });
    connect(&document, &Document::modelChanged, this, [this] { m_isAtStart = false; });
    connect(&document, &Document::revealRequested, this, [this] {
        m_isRevealPending = m_document.analysis().isBusy();
        bringIntoView(m_document.selection());
    });
    connect(&document.overlays(), &Overlays::changed, this, [this] {
        m_overlays.reset();
        update();
    });
}

Canvas::~Canvas() = default;

void Canvas::adoptScene() {
    const std::shared_ptr<const Scene>& newest = m_document.analysis().scene();
    if (m_tool || m_scene == newest)
        return;
    const bool isAnotherGraph = !m_scene || m_scene->diagram->graph != newest->diagram->graph;
    const std::shared_ptr<const Scene> former = std::exchange(m_scene, newest);
    m_preview = {};
    m_hovered = {};
    m_overlays.reset();
    emit sceneAdopted();
    const auto foldsOf = [](const Scene& scene) {
        return std::tie(scene.diagram->folds.byDefault, scene.diagram->folds.isFolded);
    };
    const auto isInView = [this](const Scene& scene) { return visibleArea().contains(toQt(scene.bounds)); };
    const bool hasRefolded = !isAnotherGraph && foldsOf(*former) != foldsOf(*m_scene);
    const bool hasOutgrownView =
        !isAnotherGraph && !m_scene->diagram->isPinned && isInView(*former) && !isInView(*m_scene);
    if (isAnotherGraph || hasRefolded || hasOutgrownView ||
        former->diagram->columnHeight != m_scene->diagram->columnHeight)
        m_isAtStart =
            isAnotherGraph || scaleToFit(m_scene->bounds) >= kSmallestWholeScale || (m_isAtStart && !hasRefolded);
    if (m_isAtStart)
        showStart();
    else if (const layout::Frame* opened = hasRefolded ? soleNewFrame(*former->diagram, *m_scene->diagram) : nullptr)
        showFromTop(opened->rect);
    else
        keepInPlace(*former->diagram);
    if (std::exchange(m_isRevealPending, false))
        bringIntoView(m_document.selection());
    update();
    emit viewChanged();
}

// Where something above the view has grown or shrunk, the view follows the first box that it showed. Hand-placed
// boxes never move, so among them it stays.
void Canvas::keepInPlace(const layout::Diagram& former) {
    constexpr double kSmallestLegibleScale = 0.1;
    const layout::Diagram& present = *m_scene->diagram;
    const QRectF visible = visibleArea();
    if (visible.top() <= former.bounds.y || m_viewport.scale < kSmallestLegibleScale)
        return;
    const layout::Box* top = nullptr;
    QPointF shift;
    for (const int index : former.boxIndex.itemsIn(fromQt(visible))) {
        const layout::Box& box = former.boxes[index];
        const int now = present.boxOf(box.group >= 0 ? former.groups.all[box.group].key.first : box.op);
        if (box.isHandPlaced || (now >= 0 && present.boxes[now].isHandPlaced))
            return;
        if (now >= 0 && (!top || box.rect.y < top->rect.y)) {
            top = &box;
            shift = {present.boxes[now].rect.centre().x - box.rect.centre().x, present.boxes[now].rect.y - box.rect.y};
        }
    }
    m_viewport.offset -= shift * m_viewport.scale;
}

void Canvas::setMarks(std::map<Part, Mark> marks) {
    m_marks = std::move(marks);
    update();
}

void Canvas::setViewport(const Viewport& viewport) {
    m_viewport = viewport;
    m_isAtStart = false;
    update();
    emit viewChanged();
}

void Canvas::moveView(const Viewport& viewport) {
    const Viewport from = m_viewport;
    setViewport(viewport);
    emit moved(from);
}

void Canvas::zoomBy(double factor, std::optional<QPointF> pixel) {
    const QPointF fixed = pixel.value_or(rect().center());
    Viewport zoomed{.scale = std::clamp(m_viewport.scale * factor, kSmallestScale, kLargestScale)};
    zoomed.pin(m_viewport.toScene(fixed), fixed);
    moveView(zoomed);
}

QRectF Canvas::startRoom() const {
    return QRectF(0, 0, width(), height() + m_coveredHeight).marginsRemoved(kStartMargins);
}

double Canvas::scaleToFit(const layout::Rect& area) const {
    const QRectF room = startRoom();
    return std::min(room.width() / std::max(1.0, area.width), room.height() / std::max(1.0, area.height));
}

// In steps, so that dragging a splitter does not lay the graph out at every pixel.
void Canvas::claimRoom() {
    constexpr int kStep = 16;
    const QSize room = (startRoom().size() / m_magnification).toSize();
    m_document.setRoom({static_cast<double>(room.width() - room.width() % kStep),
                        static_cast<double>(room.height() - room.height() % kStep)});
}

void Canvas::showStart() {
    if (m_scene)
        showFromTop(m_scene->bounds);
    m_isAtStart = true;
}

void Canvas::showFromTop(const layout::Rect& area) {
    const QRectF room = startRoom();
    const double across = room.width() / std::max(1.0, area.width);
    Viewport start{.scale = scaleToFit(area) >= kSmallestWholeScale ? std::min(m_magnification, scaleToFit(area))
                            : across >= kSmallestWholeScale         ? std::min(across, 0.9 * m_magnification)
                                                                    : layout::kLegibleScale};
    // Where it is too wide for that, the middle is near the first of the boxes that stand for the most ops.
    const layout::Diagram& diagram = *m_scene->diagram;
    const auto weightOf = [&](int index) {
        const layout::Box& box = diagram.boxes[index];
        return std::pair(box.group >= 0 ? diagram.groups.all[box.group].size() : int{bool(box.op)}, -box.rect.y);
    };
    double middle = area.centre().x;
    if (const double half = room.width() / 2 / start.scale; area.width > 2 * half + 1)
        if (const std::vector<int> near =
                diagram.boxIndex.itemsIn({area.x, area.y, area.width, room.height() / start.scale});
            !near.empty())
            middle = std::clamp(diagram.boxes[std::ranges::max(near, {}, weightOf)].rect.centre().x, area.x + half,
                                area.right() - half);
    start.pin({middle, area.y}, {room.center().x(), room.top()});
    setViewport(start);
}

void Canvas::frame(const QRectF& area) {
    if (area.isEmpty())
        return;
    const double fitting = std::min((width() - 2 * kMargin) / area.width(), (height() - 2 * kMargin) / area.height());
    Viewport framed{.scale = std::clamp(fitting, kSmallestScale, m_magnification)};
    framed.pin(area.center(), rect().center());
    setViewport(framed);
}

void Canvas::frameAll() {
    if (m_scene)
        frame(toQt(m_scene->bounds));
}

void Canvas::frameSelection() {
    frame(boundsOf(m_document.selection()));
}

QRectF Canvas::boundsOf(const Parts& parts) const {
    QRectF bounds;
    if (!m_scene)
        return bounds;
    for (const Part& part : parts)
        if (const int box = boxOf(*m_scene, part); box >= 0)
            bounds |= toQt(m_scene->diagram->boxes[box].rect);
    for (const NoteBox& note : m_scene->notes)
        if (parts.contains(Part::note(note.id)))
            bounds |= toQt(note.rect);
    return bounds;
}

void Canvas::setMagnification(double factor) {
    m_magnification = factor;
    claimRoom();
    showStart();
}

void Canvas::bringIntoView(const Parts& parts, double farScale) {
    const QRectF bounds = boundsOf(parts);
    const QRectF visible = visibleArea();
    if (bounds.isEmpty() || (visible.contains(bounds) && m_viewport.scale > farScale))
        return;
    if (m_viewport.scale <= farScale || bounds.width() > visible.width() || bounds.height() > visible.height())
        return frame(bounds);
    Viewport centred = m_viewport;
    centred.pin(bounds.center(), rect().center());
    if (bounds.left() >= visible.left() && bounds.right() <= visible.right())
        centred.offset.setX(m_viewport.offset.x());
    setViewport(centred);
}

void Canvas::resizeEvent(QResizeEvent*) {
    claimRoom();
    if (m_isAtStart)
        showStart();
    emit viewChanged();
}

void Canvas::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    const QRectF visible = visibleArea();
    const bool isFromAfar = m_scene && needsOverview(*m_scene, visible, m_viewport.scale);
    if (isFromAfar) {
        paintFromAfar(painter);
    } else {
        painter.fillRect(rect(), theme().canvas);
        paintGrid(painter);
    }
    if (!m_scene || (m_scene->diagram->boxes.empty() && m_scene->notes.empty())) {
        painter.setPen(theme().muted);
        painter.drawText(
            rect().adjusted(24, 0, -24, 0), int{Qt::AlignCenter} | int{Qt::TextWordWrap},
            m_scene ? "Press Tab or double-click to add a layer or an op, or drag one from the palette.\nMost graphs "
                      "start with an Input."
                    : "Laying out the graph…");
    }
    if (!m_scene)
        return;
    painter.translate(m_viewport.offset);
    painter.scale(m_viewport.scale, m_viewport.scale);
    std::map<int, Mark> marks;
    for (const auto& [part, mark] : m_marks)
        if (const int box = boxOf(*m_scene, part); box >= 0) {
            if (m_scene->diagram->isPagedAway(part.op))
                marks.emplace(box, Mark{"in another instance", &Theme::muted});
            else
                marks[box] = m_scene->diagram->boxes[box].group < 0 ? mark : Mark{"differs inside", &Theme::warning};
        }
    if (!m_overlays)
        m_overlays = std::make_unique<OverlayPainter>(*m_scene, m_document.overlays().all());
    if (isFromAfar)
        m_overlays->paintFromAfar(painter, visible, m_viewport.scale);
    else
        paintScene(painter, *m_scene, visible,
                   {m_document.selection(), m_preview, m_hovered, m_viewport.scale, &marks, m_overlays.get()});
    emit painted(&painter);
    if (m_tool)
        m_tool->paint(painter);
    painter.resetTransform();
    // In the emptier corner, unless the minimap is in the right one.
    const auto boxesAt = [&](double left) {
        return m_scene->diagram->boxIndex.itemsIn(fromQt(m_viewport.toScene(QRectF(left, height() - 120, 150, 120))))
            .size();
    };
    const bool isOnTheRight =
        !isFromAfar && visible.contains(toQt(m_scene->bounds)) && boxesAt(width() - 150) < boxesAt(0);
    m_overlays->paintLegend(painter, QPointF(isOnTheRight ? width() - 12 : 12, height() - 12), isOnTheRight);
}

void Canvas::paintFromAfar(QPainter& painter) {
    const double ratio = devicePixelRatio();
    if (m_overview.size() != size() * ratio)
        m_overview = QImage(size() * ratio, QImage::Format_RGB32);
    m_overview.setDevicePixelRatio(ratio);
    m_overview.fill(theme().canvas);
    std::vector<int> selected;
    for (const Part& part : m_document.selection())
        if (const int box = boxOf(*m_scene, part); box >= 0)
            selected.push_back(box);
    const QPointF shift = m_viewport.offset * ratio;
    paintOverview(m_overview, m_scene->overview,
                  {m_viewport.scale * ratio, 0, 0, m_viewport.scale * ratio, shift.x(), shift.y()}, selected);
    painter.drawImage(0, 0, m_overview);
}

void Canvas::paintGrid(QPainter& painter) const {
    const double pitch = 28 * m_viewport.scale;
    if (pitch < 14)
        return;
    const QPointF first(std::fmod(m_viewport.offset.x(), pitch), std::fmod(m_viewport.offset.y(), pitch));
    QPolygonF dots;
    for (int row = 0; row <= height() / pitch + 1; ++row)
        for (int column = 0; column <= width() / pitch + 1; ++column)
            dots << first + QPointF(column, row) * pitch;
    painter.setPen(QPen(theme().border, 0));
    painter.drawPoints(dots);
}

} // namespace tensorloom::ui
