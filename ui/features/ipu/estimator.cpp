#include "ui/features/ipu/estimator.h"

#include "engine/graph/training_setup.h"
#include "ui/document/document.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

bool asksTheSame(const ipu::Report& a, const ipu::Report& b) {
    return a.settings.chip == b.settings.chip && a.settings.isTraining == b.settings.isTraining && a.sizes == b.sizes;
}

} // namespace

Estimator::Estimator(Document& document) : m_document(document) {
    document.track(m_fitter, "Finding the fit");
    connect(&m_fitter, &Worker::busyChanged, this, &Estimator::fitChanged);
    connect(&document, &Document::modelChanged, this, &Estimator::dropStaleFit);
    document.track(m_compiler, "Estimating");
    document.track(m_trier, "Trying remedies");
    connect(&m_compiler, &Worker::busyChanged, this, &Estimator::stateChanged);
    connect(&document, &Document::selectionChanged, this, &Estimator::followSelection);
    connect(&document, &Document::modelChanged, this, [this] {
        m_trier.cancel();
        m_compiler.cancel();
        estimate();
        emit stateChanged();
    });
    connect(&document.runner(), &Runner::inputsChanged, this, [this] {
        m_estimated = nullptr;
        m_compiler.cancel();
        estimate();
    });
}

void Estimator::setActive(bool isActive) {
    m_isActive = isActive;
    estimate();
    emit stateChanged();
}

bool Estimator::isCurrent() const {
    return m_estimated == m_document.snapshot();
}

void Estimator::estimate() {
    if (!m_isActive || isCurrent() || isBusy())
        return;
    m_compiler.start([this, model = m_document.snapshot(), sizes = m_document.perspective().sizes](const Job& job) {
        const auto made =
            ipu::makeReport(model, {.sizes = sizes, .stop = job.stop()}).transform(shareLarge<ipu::Report>);
        job.deliver([this, model, made] { adopt(model, made); });
    });
}

void Estimator::adopt(const Snapshot& model, const Result<std::shared_ptr<const ipu::Report>>& made) {
    m_estimated = model;
    m_report = made.value_or(nullptr);
    m_problem = made ? std::nullopt : std::optional(made.error());
    m_trials.clear();
    m_step.reset();
    if (m_report) {
        if (!m_baseline || !asksTheSame(*m_baseline, *m_report))
            m_baseline = m_report;
        if (m_tile && (m_tile->ipu >= std::ssize(m_report->ipus) || m_tile->tile >= m_report->chip().tiles))
            m_tile.reset();
        for (ipu::Remedy& remedy : ipu::remediesFor(*m_report))
            m_trials.push_back({std::move(remedy)});
    }
    emit reportChanged();
}

void Estimator::resetBaseline() {
    m_baseline = m_report;
    emit stateChanged();
}

void Estimator::findFit() {
    m_fitter.cancel();
    m_fit = {};
    m_fitted = m_document.snapshot();
    m_fitter.start([this, model = m_fitted, sizes = m_document.perspective().sizes](const Job& job) {
        const auto show = [&](const ipu::Fit& fit) {
            job.deliver([this, fit] {
                m_fit = fit;
                emit fitChanged();
            });
        };
        if (const Result<ipu::Fit> found = ipu::findFit(model, {.sizes = sizes, .stop = job.stop()}, show))
            show(*found);
        else
            job.deliver([this, problem = found.error()] { m_document.refuse(problem); });
    });
}

void Estimator::dropStaleFit() {
    if (!m_fitted)
        return;
    const Model& now = m_document.model();
    const auto question = [](const Model& model) {
        const IpuSettings settings = ipuSettingsOf(model);
        return std::tuple(settings.chip, settings.isTraining, settings.storesFloat16, annotationsOf(model).symbols,
                          trainingSetupOf(model));
    };
    if (question(now) == question(*m_fitted) && now.ops.differencesFrom(m_fitted->ops).empty() &&
        now.tensors.differencesFrom(m_fitted->tensors).empty() && now.graphs.differencesFrom(m_fitted->graphs).empty())
        return;
    m_fitter.cancel();
    m_fitted = nullptr;
    m_fit = {};
    emit fitChanged();
}

void Estimator::tryRemedies() {
    if (!isCurrent() || m_trier.isBusy())
        return;
    for (const auto& [index, trial] : std::views::enumerate(m_trials)) {
        if (trial.outcome)
            continue;
        m_trier.start([this, index, report = m_report, remedy = trial.remedy](const Job& job) {
            const Result<ipu::Verdict> outcome =
                ipu::tryRemedy(*report, remedy, job.stop()).transform([](const ipu::Report& r) { return r.verdict; });
            job.deliver([this, index, outcome] {
                m_trials[index].outcome = outcome;
                emit trialsChanged();
            });
        });
    }
}

void Estimator::chooseTile(ipu::TileId chosen) {
    m_tile = chosen == m_report->verdict.fullest ? std::nullopt : std::optional(chosen);
    m_step.reset();
    emit choiceChanged();
}

void Estimator::chooseStep(int chosen) {
    if (m_report->steps.empty())
        return;
    m_step = std::clamp(chosen, 0, static_cast<int>(m_report->steps.size()) - 1);
    emit choiceChanged();
    if (const OpId op = m_report->steps[*m_step].op)
        m_document.reveal({Part::of(op)});
}

void Estimator::followSelection() {
    const std::optional<Part> part = m_document.onlySelected();
    if (!m_isActive || !m_report || !part || part->kind != Part::Kind::Op)
        return;
    const std::vector<ipu::Step>& steps = m_report->steps;
    const auto found = std::ranges::find(steps, part->op, &ipu::Step::op);
    if (found == steps.end() || steps[step()].op == part->op)
        return;
    m_step = static_cast<int>(found - steps.begin());
    emit choiceChanged();
}

} // namespace tensorloom::ui
