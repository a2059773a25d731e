#pragma once

// The pages of the IPU panel.

class QWidget;

namespace tensorloom::ui {

class Estimator;

QWidget* makeTilesPage(Estimator& estimator);
QWidget* makeMemoryPage(Estimator& estimator);
QWidget* makeTracePage(Estimator& estimator);
QWidget* makePipelinePage(Estimator& estimator);
QWidget* makeRemediesPage(Estimator& estimator);
QWidget* makeFitPage(Estimator& estimator);
QWidget* makeLayersPage(Estimator& estimator);
QWidget* makeOutputsPage(Estimator& estimator);
QWidget* makeWarningsPage(Estimator& estimator);

// Needs a report. Asks for a file, and writes the settings there, with the reports before and after.
void askToExportIpuReport(QWidget* parent, const Estimator& estimator);

} // namespace tensorloom::ui
