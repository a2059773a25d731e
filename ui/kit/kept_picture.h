#pragma once

#include "ui/kit/worker.h"

#include <QImage>

namespace tensorloom::ui {

// The picture that fills a widget, kept until it is outdated, or the size or the theme changes.
class KeptPicture {
public:
    explicit KeptPicture(QWidget& widget) : m_widget(widget) {}

    void outdate() { m_isOutdated = true; }
    // `render` is given a transparent image. A slow one runs in the background, while the former picture stays.
    const QImage& get(bool isSlow, const std::function<void(QImage&)>& render);

private:
    QWidget& m_widget;
    QImage m_image;
    bool m_isOutdated = true;
    bool m_isDark = false;
    bool m_isRendering = false;
    Worker m_worker;
};

} // namespace tensorloom::ui
