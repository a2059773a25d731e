#pragma once

class QObject;

namespace tensorloom::ui {

// While `owner` lives, the wheel changes no combo box, spin box or slider of the application, and scrolls what they lie
// in.
void keepWheelFromValues(QObject* owner);

} // namespace tensorloom::ui
