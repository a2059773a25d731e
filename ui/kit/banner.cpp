#include "ui/kit/banner.h"

#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QEvent>
#include <QStyle>

namespace tensorloom::ui {

Banner::Banner(QWidget* parent)
    : QFrame(parent), m_label(makeLabel({})), m_button(makeButton(
                                                  "Accept", "Do this now",
                                                  [this] {
                                                      dismiss();
                                                      std::exchange(m_accept, {})();
                                                  },
                                                  "primary")) {
    setObjectName("banner");
    m_label->setWordWrap(true);
    m_label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QPushButton* close = makeIconButton("close", "Dismiss", [this] { dismiss(); });
    setLayout(rowLayout({{m_label, 1}, m_button, {close, 0, Qt::AlignTop}}, {.margins = {14, 8, 8, 8}}));
    m_timer.setSingleShot(true);
    m_timer.setInterval(std::chrono::seconds(6));
    connect(&m_timer, &QTimer::timeout, this, &Banner::dismiss);
    parent->installEventFilter(this);
    hide();
}

void Banner::announce(const QString& message, bool isError) {
    constexpr int kLongest = 1500;
    m_label->setText(message.left(kLongest));
    m_button->hide();
    setAccessibleName(message);
    setProperty("isError", isError);
    style()->unpolish(this);
    style()->polish(this);
    m_hasMessage = true;
    m_fades = !isError;
    follow();
}

void Banner::dismiss() {
    m_hasMessage = false;
    follow();
}

void Banner::setInFront(bool isInFront) {
    m_isInFront = isInFront;
    follow();
}

void Banner::follow() {
    const bool isShown = m_hasMessage && m_isInFront;
    if (isShown) {
        place();
        raise();
    }
    setVisible(isShown);
    if (isShown && m_fades)
        m_timer.start();
    else
        m_timer.stop();
}

void Banner::offer(const QString& message, const QString& label, const std::function<void()>& accept) {
    announce(message, false);
    m_fades = false;
    m_accept = accept;
    m_button->setText(label);
    m_button->setAccessibleName(label);
    m_button->show();
    follow();
}

QString Banner::message() const {
    return isHidden() ? QString() : m_label->text();
}

bool Banner::eventFilter(QObject*, QEvent* event) {
    if (event->type() == QEvent::Resize)
        place();
    return false;
}

void Banner::place() {
    const int wanted = m_label->fontMetrics().size(0, m_label->text()).width() + 72 +
                       (m_button->isHidden() ? 0 : m_button->sizeHint().width() + 12);
    const int fitting = std::min({wanted, 680, parentWidget()->width() - 40});
    // At the foot, since controls are at the top.
    const int tall = layout()->totalHeightForWidth(fitting);
    setGeometry((parentWidget()->width() - fitting) / 2, parentWidget()->height() - tall - 8, fitting, tall);
}

} // namespace tensorloom::ui
