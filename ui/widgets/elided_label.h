#pragma once

#include "ui/theme/theme.h"

#include <QLabel>
#include <QPainter>

namespace tensorloom::ui {

// One line of plain text, which gives way when there is little room.
class ElidedLabel : public QLabel {
public:
    ElidedLabel() {
        setTextFormat(Qt::PlainText);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        painter.setPen(theme().muted);
        painter.drawText(rect(), Qt::AlignVCenter | Qt::TextSingleLine,
                         fontMetrics().elidedText(text(), Qt::ElideRight, width()));
    }
};

} // namespace tensorloom::ui
