#pragma once

#include <QFrame>
#include <QTimer>

#include <functional>

class QLabel;
class QPushButton;

namespace tensorloom::ui {

// A message that floats over the top of its parent. An error stays until it is dismissed; other news fades.
class Banner : public QFrame {
public:
    explicit Banner(QWidget* parent);

    void announce(const QString& message, bool isError);
    // Stays, with a button, until it is dismissed.
    void offer(const QString& message, const QString& label, const std::function<void()>& accept);
    void dismiss();
    // Behind, it keeps its message for when it is in front again.
    void setInFront(bool isInFront);
    // Empty while hidden.
    QString message() const;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void place();
    void follow();

    QLabel* m_label;
    QPushButton* m_button;
    std::function<void()> m_accept;
    bool m_hasMessage = false;
    bool m_fades = false;
    bool m_isInFront = true;
    QTimer m_timer;
};

} // namespace tensorloom::ui
