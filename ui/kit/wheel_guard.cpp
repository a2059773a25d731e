#include "ui/kit/wheel_guard.h"

#include <QAbstractSpinBox>
#include <QApplication>
#include <QComboBox>
#include <QSlider>

namespace tensorloom::ui {
namespace {

class WheelGuard : public QObject {
public:
    using QObject::QObject;

protected:
    // An event that is filtered out but not accepted goes on to the parent.
    bool eventFilter(QObject* watched, QEvent* event) override {
        const bool isGuarded = event->type() == QEvent::Wheel &&
                               (qobject_cast<QComboBox*>(watched) || qobject_cast<QAbstractSpinBox*>(watched) ||
                                qobject_cast<QSlider*>(watched));
        if (isGuarded)
            event->ignore();
        return isGuarded;
    }
};

} // namespace

void keepWheelFromValues(QObject* owner) {
    qApp->installEventFilter(new WheelGuard(owner));
}

} // namespace tensorloom::ui
