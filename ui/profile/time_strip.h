#pragma once

#include "ui/profile/profile_report.h"
#include "ui/schedule/chart.h"

#include <QWidget>

namespace tensorloom::ui {

// A profile's steps from left to right, each as wide as its time. The wheel zooms and dragging pans.
class TimeStrip : public QWidget {
    Q_OBJECT
public:
    TimeStrip();

    void setReport(std::shared_ptr<const ProfileReport> report);
    // Marks a step, or with -1 none, and brings it into view.
    void setCurrentStep(int step);
    int currentStep() const { return m_current; }
    QRectF rectOf(int step) const;

signals:
    void stepChosen(int step);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    int stepCount() const { return m_report ? static_cast<int>(m_report->profile.steps.size()) : 0; }
    double xOf(double seconds) const;
    double secondsAt(double x) const;
    int stepAt(double x) const;
    void zoom(double factor, double x);
    void paintStep(QPainter& painter, int step) const;
    void paintScale(QPainter& painter) const;

    std::shared_ptr<const ProfileReport> m_report;
    Window m_window;
    int m_current = -1;
    double m_pointerX = 0;
    bool m_hasDragged = false;
};

} // namespace tensorloom::ui
