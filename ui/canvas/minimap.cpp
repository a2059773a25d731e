#include "ui/canvas/minimap.h"

#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QMouseEvent>
#include <QPaintEvent>
#include <QPainter>
#include <QRectF>

#include <utility>

namespace tensorloom::ui {

Minimap::Minimap(Canvas& canvas) : QWidget(&canvas), m_canvas(canvas) {
    setFixedSize(96, 132);
    nameControl(this, "Minimap", "The whole graph; drag to pan");
    connect(&canvas, &Canvas::viewChanged, this, &Minimap::follow);
    connect(&canvas.document().analysis(), &Analysis::sceneChanged, this, [this] { m_picture = {}; });
    hide();
}

void Minimap::follow() {
    const Scene* scene = m_canvas.scene();
    move(m_canvas.width() - width() - 12, m_canvas.height() - height() - 12);
    setVisible(scene && !scene->diagram->boxes.empty() &&
               !m_canvas.viewport().toScene(QRectF(m_canvas.rect())).contains(toQt(scene->diagram->bounds)));
    update();
}

// Graphs are far taller than wide, so the two axes scale apart.
QTransform Minimap::sceneToMap() const {
    const QRectF bounds = toQt(m_canvas.scene()->diagram->bounds.grown(1));
    const double scaleY = (height() - 16) / bounds.height();
    const double scaleX = std::min((width() - 16) / bounds.width(), std::max(scaleY, 0.1));
    return QTransform::fromTranslate(width() / 2.0, height() / 2.0)
        .scale(scaleX, scaleY)
        .translate(-bounds.center().x(), -bounds.center().y());
}

void Minimap::paintEvent(QPaintEvent*) {
    const QTransform toMap = sceneToMap();
    if (std::exchange(m_isPictureDark, theme().isDark) != theme().isDark || m_picture.isNull()) {
        m_picture = QPixmap(size() * devicePixelRatio());
        m_picture.setDevicePixelRatio(devicePixelRatio());
        m_picture.fill(Qt::transparent);
        QPainter painter(&m_picture);
        for (const layout::Box& box : m_canvas.scene()->diagram->boxes) {
            const QRectF block = toMap.mapRect(toQt(box.rect));
            painter.fillRect(QRectF(block.topLeft(), block.size().expandedTo({1, 1})),
                             blockColourOf(*m_canvas.scene(), box));
        }
    }
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(theme().border);
    painter.setBrush(theme().panel);
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7);
    painter.setOpacity(0.65);
    painter.drawPixmap(0, 0, m_picture);
    painter.setPen(theme().accent);
    painter.setBrush(faded(theme().accent, 0.15));
    painter.drawRoundedRect(toMap.mapRect(m_canvas.viewport().toScene(QRectF(m_canvas.rect()))) &
                                QRectF(rect()).adjusted(3, 3, -3, -3),
                            3, 3);
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    Viewport viewport = m_canvas.viewport();
    viewport.pin(sceneToMap().inverted().map(event->position()), m_canvas.rect().center());
    m_canvas.setViewport(viewport);
}

} // namespace tensorloom::ui
