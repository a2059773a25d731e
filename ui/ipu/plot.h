#pragma once

#include "ui/ipu/estimator.h"

#include <QWidget>

namespace tensorloom::ui {

// A picture of the estimator's report. The hooks are called only while there is one.
class Plot : public QWidget {
public:
    Plot(Estimator& estimator, const QString& name, const QString& tip);

protected:
    struct Key {
        QColor colour;
        std::string meaning;
    };
    static constexpr double kHeadHeight = 22;
    static constexpr double kFootHeight = 18;

    virtual void paint(QPainter& painter) = 0;
    // Empty for the widget's own tooltip.
    virtual std::string tipAt(QPointF pixel) const = 0;
    // For a click, and while it is dragged.
    virtual void chooseAt(QPointF) {}
    // For an arrow key.
    virtual void moveChoice(QPoint) {}

    Estimator& estimator() const { return m_estimator; }
    const ipu::Report& report() const { return *m_estimator.report(); }
    // The title, marked as an estimate, and the keys that there is room for.
    void paintHead(QPainter& painter, const std::string& title, const std::vector<Key>& keys = {}) const;
    static void write(QPainter& painter, const QRectF& area, Qt::Alignment alignment, const std::string& words,
                      const QColor& colour);

    bool event(QEvent* event) override;

private:
    bool handle(QEvent* event);

    Estimator& m_estimator;
};

QWidget* makeTileMap(Estimator& estimator);
QWidget* makeTileHistogram(Estimator& estimator);
QWidget* makeMemoryPlot(Estimator& estimator);
QWidget* makeTracePlot(Estimator& estimator);
QWidget* makePipelinePlot(Estimator& estimator);

} // namespace tensorloom::ui
