#pragma once

#include "ui/features/run/profile_report.h"
#include "ui/kit/plot.h"

namespace tensorloom::ui {

// A profile's steps from left to right, each as wide as its time. The wheel zooms and dragging pans.
class TimeStrip : public Plot {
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
    bool hasData() const override { return stepCount() > 0 && m_report->profile.seconds() > 0; }
    void paint(QPainter& painter) override;
    std::string tipAt(QPointF pixel) const override;
    void chooseAt(QPointF pixel) override { emit stepChosen(stepAt(pixel.x())); }
    void moveChoice(QPoint by) override { emit stepChosen(std::clamp(m_current + by.x(), 0, stepCount() - 1)); }
    double narrowestWindow() const override;
    double xOfChoice() const override { return m_current >= 0 ? rectOf(m_current).center().x() : Plot::xOfChoice(); }

private:
    int stepCount() const { return m_report ? static_cast<int>(m_report->profile.steps.size()) : 0; }
    double xAt(double seconds) const { return xOf(seconds / m_report->profile.seconds()); }
    double secondsAt(double x) const { return shareAt(x) * m_report->profile.seconds(); }
    int stepAt(double x) const;
    void paintStep(QPainter& painter, int step) const;
    void paintScale(QPainter& painter) const;

    std::shared_ptr<const ProfileReport> m_report;
    int m_current = -1;
};

} // namespace tensorloom::ui
