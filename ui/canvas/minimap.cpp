#include "ui/canvas/minimap.h"

#include "ui/canvas/overview_painter.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"
#include "ui/kit/theme.h"

#include <QMouseEvent>
#include <QPaintEvent>
#include <QPainter>

#include <utility>

namespace tensorloom::ui {

Minimap::Minimap(Canvas& canvas) : QWidget(&canvas), m_canvas(canvas) {
    setFixedSize(96, 132);
    nameControl(this, "Minimap", "The whole graph; drag to pan");
    connect(&canvas, &Canvas::viewChanged, this, &Minimap::follow);
    connect(&canvas, &Canvas::sceneAdopted, this, [this] { m_picture.outdate(); });
    hide();
}

void Minimap::follow() {
    const Scene* scene = m_canvas.scene();
    move(m_canvas.width() - width() - 12, m_canvas.height() - height() - 12);
    setVisible(scene && !scene->diagram->boxes.empty() && !m_canvas.visibleArea().contains(toQt(scene->bounds)));
    update();
}

// Graphs are far taller than wide, so the two axes scale apart.
QTransform Minimap::sceneToMap() const {
    const QRectF bounds = toQt(m_canvas.scene()->bounds.grown(1));
    const double scaleY = (height() - 16) / bounds.height();
    const double scaleX = std::min((width() - 16) / bounds.width(), std::max(scaleY, 0.1));
    return QTransform::fromTranslate(width() / 2.0, height() / 2.0)
        .scale(scaleX, scaleY)
        .translate(-bounds.center().x(), -bounds.center().y());
}

void Minimap::paintEvent(QPaintEvent*) {
    const QTransform toMap = sceneToMap();
    constexpr size_t kMostBoxesAtOnce = 5000;
    const QImage& picture = m_picture.get(
        m_canvas.scene()->diagram->boxes.size() > kMostBoxesAtOnce,
        [toMap, scene = m_canvas.sharedScene()](QImage& image) {
            paintOverview(image, scene->overview,
                          toMap * QTransform::fromScale(image.devicePixelRatio(), image.devicePixelRatio()), {});
        });
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    paintRounded(painter, QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, theme().border, theme().panel);
    painter.setOpacity(0.65);
    painter.drawImage(0, 0, picture);
    painter.setPen(theme().accent);
    painter.setBrush(faded(theme().accent, 0.15));
    const QRectF inView = toMap.mapRect(m_canvas.visibleArea()).adjusted(0, -1, 0, 1);
    painter.drawRoundedRect(inView & QRectF(rect()).adjusted(3, 3, -3, -3), 3, 3);
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    Viewport viewport = m_canvas.viewport();
    viewport.pin(sceneToMap().inverted().map(event->position()), m_canvas.rect().center());
    m_canvas.moveView(viewport);
}

} // namespace tensorloom::ui
