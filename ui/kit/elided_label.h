#pragma once

#include "ui/kit/theme.h"

#include <QLabel>
#include <QPainter>
#include <QRegularExpression>

namespace tensorloom::ui {

// One line of plain text, which gives way when there is little room.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const QString& name = {}) {
        setAccessibleName(name);
        setTextFormat(Qt::PlainText);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }

    // A figure is never cut in two, nor parted from its unit, since "25…" reads as another number than "256 B".
    QString shownText() const {
        static const QRegularExpression kTornEnd(R"([\s·,]*(\d[\d.,]*(\s\w{0,3})?)?…$)");
        QString shown = fontMetrics().elidedText(text(), Qt::ElideRight, width());
        return shown == text() ? shown : shown.replace(kTornEnd, "…");
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        painter.setPen(theme().muted);
        painter.drawText(rect(), Qt::AlignVCenter | Qt::TextSingleLine, shownText());
    }
};

} // namespace tensorloom::ui
