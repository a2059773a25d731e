#pragma once

#include <QFrame>
#include <QString>
#include <QTimer>

class QLabel;
class QObject;
class QWidget;

namespace tensorloom::ui {

// A message that floats over the top of its parent. An error stays until it is dismissed; other news fades.
class Banner : public QFrame {
public:
    explicit Banner(QWidget* parent);

    void announce(const QString& message, bool isError);
    // Empty while hidden.
    QString message() const;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void place();

    QLabel* m_label;
    QTimer m_timer;
};

} // namespace tensorloom::ui
