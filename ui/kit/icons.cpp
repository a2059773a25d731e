#include "ui/kit/icons.h"

#include "ui/kit/painting.h"

#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QSvgRenderer>

namespace tensorloom::ui {
namespace {

class PaintedIcon : public QIconEngine {
public:
    using Paint = std::function<void(QPainter&, const QRectF&, QIcon::Mode)>;
    explicit PaintedIcon(Paint paint) : m_paint(std::move(paint)) {}

    QIconEngine* clone() const override { return new PaintedIcon(m_paint); }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State) override {
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        m_paint(*painter, rect, mode);
        painter->restore();
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap result(size);
        result.fill(Qt::transparent);
        QPainter painter(&result);
        paint(&painter, result.rect(), mode, state);
        return result;
    }

private:
    Paint m_paint;
};

} // namespace

QIcon iconNamed(const QString& name, QColor Theme::* colour) {
    QFile file(":/icons/" + name + ".svg");
    if (!file.open(QIODevice::ReadOnly))
        return {};
    return QIcon(
        new PaintedIcon([svg = file.readAll(), colour](QPainter& painter, const QRectF& rect, QIcon::Mode mode) {
            const QColor ink = mode == QIcon::Disabled ? theme().faint : colour ? theme().*colour : QColor(Qt::white);
            static std::map<QByteArray, QSvgRenderer> parsed;
            const QByteArray inked = QByteArray(svg).replace("currentColor", ink.name().toLatin1());
            parsed.try_emplace(inked, inked).first->second.render(&painter, rect);
        }));
}

QIcon familyIcon(OpFamily family) {
    return QIcon(new PaintedIcon([family](QPainter& painter, const QRectF& rect, QIcon::Mode) {
        const double inset = rect.width() * 0.19;
        paintRounded(painter, rect.adjusted(inset, inset, -inset, -inset), inset, Qt::NoPen, colourOf(family));
    }));
}

} // namespace tensorloom::ui
