#pragma once

#include "ui/features/ipu/estimator.h"
#include "ui/kit/plot.h"

namespace tensorloom::ui {

// A picture of the estimator's report, while there is one.
class ReportPlot : public Plot {
public:
    ReportPlot(Estimator& estimator, const QString& name, const QString& tip, QMarginsF margins = {})
        : Plot(name, tip, margins), m_estimator(estimator) {
        m_titleNote = "estimated";
        setFocusPolicy(Qt::StrongFocus);
        setMinimumSize(120, 50);
        for (const auto changed : {&Estimator::reportChanged, &Estimator::choiceChanged})
            connect(&estimator, changed, this, qOverload<>(&QWidget::update));
    }

protected:
    bool hasData() const override { return m_estimator.report() != nullptr; }
    Estimator& estimator() const { return m_estimator; }
    const ipu::Report& report() const { return *m_estimator.report(); }

private:
    Estimator& m_estimator;
};

QWidget* makeTileMap(Estimator& estimator);
QWidget* makeTileHistogram(Estimator& estimator);
QWidget* makeMemoryPlot(Estimator& estimator);
QWidget* makeTracePlot(Estimator& estimator);
QWidget* makePipelinePlot(Estimator& estimator);

} // namespace tensorloom::ui
