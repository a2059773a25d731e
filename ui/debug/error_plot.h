#pragma once

#include <QWidget>

namespace tensorloom::ui {

class Debugger;

// For each step of a run, how far it is from its float32 twin, on a logarithmic scale. A click goes to that step.
class ErrorPlot : public QWidget {
public:
    explicit ErrorPlot(Debugger& debugger);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    QRectF plotArea() const;

    Debugger& m_debugger;
};

} // namespace tensorloom::ui
