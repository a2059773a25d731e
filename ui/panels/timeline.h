#pragma once

#include "ui/document/document.h"

#include <QPointF>
#include <QString>
#include <QWidget>

#include <optional>

class QPainter;

namespace tensorloom::ui {

// The schedule from left to right: live bytes, ops, repeats, and a bar for each tensor's life.
// The wheel zooms and a drag pans. What is narrower than a pixel is merged or skipped.
class Timeline : public QWidget {
public:
    explicit Timeline(Document& document);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    // Steps to pixels and back.
    struct Axis {
        double left = 0;
        double width = 1;
        double first = 0;
        double span = 1;

        double pitch() const { return width / span; }
        double xOf(double step) const { return left + (step - first) * pitch(); }
        double stepAt(double x) const { return first + (x - left) / pitch(); }
    };

    const Plan* plan() const;
    int stepCount() const { return plan() ? static_cast<int>(plan()->order.size()) : 0; }
    Axis axis() const;
    void scrollTo(double first, double span);
    double curveBottom() const;
    double lanesTop() const;
    double lanePitch() const;
    const Lifetime* lifetimeAt(QPointF pixel) const;
    std::optional<int> stepAt(QPointF pixel) const;
    QString explanationAt(QPointF pixel) const;

    void paintCurve(QPainter& painter) const;
    void paintOps(QPainter& painter) const;
    void paintRepeats(QPainter& painter) const;
    void paintLifetimes(QPainter& painter) const;

    Document& m_document;
    double m_first = 0;
    double m_span = 0; // all steps where 0
    QPointF m_pressed;
    double m_grabbedStep = 0;
};

} // namespace tensorloom::ui
