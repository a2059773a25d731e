#include "ui/kit/kept_picture.h"

#include "ui/kit/theme.h"

#include <QWidget>

namespace tensorloom::ui {

const QImage& KeptPicture::get(bool isSlow, const std::function<void(QImage&)>& render) {
    const double ratio = m_widget.devicePixelRatio();
    const QSize size = m_widget.size() * ratio;
    const bool fits = std::exchange(m_isDark, theme().isDark) == theme().isDark && m_image.size() == size;
    const auto rendered = [=] {
        QImage image(size, QImage::Format_ARGB32_Premultiplied);
        image.setDevicePixelRatio(ratio);
        image.fill(Qt::transparent);
        render(image);
        return image;
    };
    if (!fits || (m_isOutdated && !isSlow)) {
        m_worker.cancel();
        m_isOutdated = m_isRendering = false;
        m_image = rendered();
    } else if (m_isOutdated && !std::exchange(m_isRendering, true)) {
        m_isOutdated = false;
        m_worker.start([this, rendered](const Job& job) {
            job.deliver([this, image = rendered()] {
                m_image = image;
                m_isRendering = false;
                m_widget.update();
            });
        });
    }
    return m_image;
}

} // namespace tensorloom::ui
