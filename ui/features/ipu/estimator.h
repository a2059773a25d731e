#pragma once

#include "engine/targets/ipu/fit.h"
#include "engine/targets/ipu/remedies.h"
#include "ui/kit/worker.h"

#include <QObject>

namespace tensorloom::ui {

class Document;

// Keeps a document's IPU report up to date while someone looks at it, and holds what the panel's views share.
class Estimator : public QObject {
    Q_OBJECT
public:
    struct Trial {
        ipu::Remedy remedy;
        std::optional<Result<ipu::Verdict>> outcome; // nothing until it has been compiled
    };

    explicit Estimator(Document& document);

    Document& document() const { return m_document; }
    void setActive(bool isActive);
    bool isActive() const { return m_isActive; }
    // Does nothing where the report is current.
    void estimate();
    bool isBusy() const { return m_compiler.isBusy(); }
    // Whether the report, or the problem, is about the document's snapshot.
    bool isCurrent() const;

    // Null before the first, and where there is a problem instead.
    const std::shared_ptr<const ipu::Report>& report() const { return m_report; }
    const std::optional<Diagnostic>& problem() const { return m_problem; }
    // What changes are measured from: the first report for this chip, mode and sizes. Not null where report() is not.
    const std::shared_ptr<const ipu::Report>& baseline() const { return m_baseline; }
    void resetBaseline();

    const std::vector<Trial>& trials() const { return m_trials; }
    // Compiles the remedies that lack an outcome, one after the other.
    void tryRemedies();

    // What the search has found so far. It is dropped once anything but the searched settings changes.
    const ipu::Fit& fit() const { return m_fit; }
    bool isFitting() const { return m_fitter.isBusy(); }
    void findFit();
    void stopFitting() { m_fitter.cancel(); }

    // These need a report. The tile is the fullest until another is chosen, and the step is that tile's peak.
    ipu::TileId tile() const { return m_tile.value_or(m_report->verdict.fullest); }
    int step() const { return m_step.value_or(m_report->tile(tile()).peakStep); }
    void chooseTile(ipu::TileId chosen);
    // Also selects the step's op.
    void chooseStep(int chosen);

signals:
    void reportChanged();
    // Whether it is busy, or current; or the baseline.
    void stateChanged();
    void trialsChanged();
    void fitChanged();
    void choiceChanged();

private:
    void adopt(const Snapshot& model, const Result<std::shared_ptr<const ipu::Report>>& made);
    void followSelection();
    void dropStaleFit();

    Document& m_document;
    bool m_isActive = false;
    Snapshot m_estimated;
    std::shared_ptr<const ipu::Report> m_report;
    std::shared_ptr<const ipu::Report> m_baseline;
    std::optional<Diagnostic> m_problem;
    std::vector<Trial> m_trials;
    std::optional<ipu::TileId> m_tile;
    std::optional<int> m_step;
    ipu::Fit m_fit;
    Snapshot m_fitted;
    Worker m_fitter;
    Worker m_compiler;
    Worker m_trier;
};

} // namespace tensorloom::ui
