#include "ui/features/shrink/shrink_panel.h"

#include "engine/generation/tokenizer.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/onnx/model_file.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/backends.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/onnxruntime/onnxruntime_backend.h"
#include "engine/training/data_set.h"
#include "ui/features/shrink/close_up_plot.h"
#include "ui/features/shrink/verdict.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/kit/share_bars.h"

#include <QComboBox>
#include <QFileInfo>
#include <QHeaderView>
#include <QLineEdit>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

constexpr auto kErrorOverlay = "errors";

bool takesPictures(const Model& model) {
    const std::vector<Declaration> inputs = fedInputs(model);
    return !inputs.empty() && inputs[0].type.dims.value_or(Dims()).size() == 4 && PictureLayout::of(inputs[0].type, {});
}

} // namespace

ShrinkPanel::ShrinkPanel(Document& document)
    : m_document(document),
      m_keep(makeButton("Keep in Float", "Leave this layer in float32, or convert it again", [this] { toggleKept(); })),
      m_note(makeParagraph("Shrinking status", "muted")),
      m_layers(makeList("Layers by error", 3, "No layer adds any error.")), m_closeUp(new CloseUpPlot) {
    m_layers->header()->setStretchLastSection(false);
    m_layers->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    m_layers->setColumnWidth(1, 80);
    m_layers->setColumnWidth(2, 170);
    showShareBars(m_layers, 2);
    m_results = widgetWith(
        columnLayout({makeFigures(),
                      rowLayout({{makeLabel("The error that each layer adds, the worst first", "muted"), 1}, m_keep}),
                      {m_layers, 1},
                      m_closeUp},
                     {.margins = kNoMargins}));
    setLayout(
        columnLayout({makeSettings(), m_note, {m_results, 1000}, BoxItem::spring(1)}, {.margins = {16, 2, 16, 6}}));
    connect(m_layers, &QTreeWidget::currentItemChanged, this, &ShrinkPanel::showLayer);
    onRowChosen(m_layers, [this](QTreeWidgetItem*) {
        if (const LayerError* layer = currentLayer())
            m_document.reveal(partsOf(layer->ops));
    });
    connect(&m_worker, &Worker::busyChanged, this, &ShrinkPanel::refresh);
    connect(&document, &Document::modelChanged, this, &ShrinkPanel::refresh);
    connect(&document, &Document::selectionChanged, this, &ShrinkPanel::followSelection);
    document.track(m_worker, "Shrinking");
    document.track(m_inspector, "Running");
    refresh();
}

QLayout* ShrinkPanel::makeSettings() {
    const auto use = [this](const QString& path) { useExamples(path); };
    QPushButton* folder = makeButton("Folder…", "Examples in a folder: pictures, or ONNX's test data sets",
                                     [=, this] { askForFolder(this, "Choose a folder of examples", use); });
    QPushButton* file = makeButton("File…", "Examples in a file: a text on each line, arrays or a table", [=, this] {
        askForFileToOpen(this, "Choose a file of examples", "Examples (*.txt *.npy *.npz *.csv *.tsv *.gz)", use);
    });
    m_source = new ElidedLabel("Examples");
    m_range = makeChoice("Normalisation", "What the model was trained on",
                         {"Usual normalisation", "ImageNet's mean and deviation", "0 to 1", "-1 to 1", "0 to 255"});
    m_format =
        makeChoice("Format", "Half the size, a quarter with integer arithmetic, or a sixth for the weights of products",
                   {"float16", "int8", "4-bit weights"});
    m_format->setCurrentIndex(std::to_underlying(NumberFormat::Int8));
    m_needed = makeLineEdit("Agreement needed",
                            "The SQNR that every output has to reach. The fewest layers are kept in float for it",
                            "at least … dB");
    m_needed->setFixedWidth(120);
    connect(m_needed, &QLineEdit::returnPressed, this, &ShrinkPanel::shrink);
    return columnLayout({rowLayout({folder, file, {m_source, 1}, m_range}),
                         rowLayout({m_format, m_needed,
                                    makeButton(
                                        "Shrink", "Calibrate on the examples and convert, as one undo step",
                                        [this] { shrink(); }, "primary"),
                                    BoxItem::spring(1),
                                    makeButton("Compare with a File…",
                                               "Rank the layers by their error in a model that any tool has converted",
                                               [this] { askToCompare(); })})});
}

QLayout* ShrinkPanel::makeFigures() {
    QBoxLayout* row = rowLayout({}, {.margins = {0, 4, 0, 6}, .spacing = 18});
    for (auto&& [name, figure, detail] :
         std::views::zip(std::array{"Weights", "Time", "Agreement"}, m_figures, m_details)) {
        figure = makeLabel({}, "title");
        figure->setAccessibleName(name);
        detail = makeParagraph(QString(name) + " in detail", "muted");
        row->addLayout(columnLayout({makeLabel(name, "muted"), figure, {detail, 1, Qt::AlignTop}}, {.spacing = 0}),
                       &figure == &m_figures.back() ? 2 : 1);
    }
    return row;
}

void ShrinkPanel::useExamples(const QString& path) {
    m_examples = path;
    refresh();
}

// Without any of the user's choosing, the data that the model is trained on serves.
std::optional<ExampleSource> ShrinkPanel::chosenSource() {
    ExampleSource source{.path = m_examples.toStdString(),
                         .tokenizer = Tokenizer::beside(m_document.path().toStdString())};
    if (const DataSource data = trainingSetupOf(m_document.model()).data; source.path.empty() && !data.name.empty())
        source = {isBuiltInData(data.name) ? data.name : (m_document.dataFolder() / data.name).string(), data.targets};
    if (source.tokenizer.empty())
        source.tokenizer = m_document.runner().tokenizer;
    if (m_range->currentIndex() > 0)
        source.range = static_cast<PictureOptions::Range>(m_range->currentIndex() - 1);
    if (!source.path.empty())
        return source;
    m_document.refuse(
        {.message = "Choose a folder or a file of examples first. Ranges and errors are measured on them."});
    return {};
}

bool ShrinkPanel::isOnShow() const {
    return m_verdict && m_document.snapshot() == (m_basis.shrinking ? m_verdict->other : m_verdict->original);
}

const Backend& ShrinkPanel::device() const {
    const Backend& chosen = *m_document.runner().backend().backend;
    return &chosen == &onnxRuntimeBackend() ? chosen : cpuBackend();
}

void ShrinkPanel::work(const QString& stage, const std::function<void(const Job&)>& steps) {
    m_worker.cancel();
    m_stage = stage;
    m_worker.start([this, steps](const Job& job) {
        if (const Result<void> done = attempt([&] { steps(job); }); !done)
            job.deliver([this, problem = done.error()] { m_document.refuse(problem); });
    });
    refresh();
}

void ShrinkPanel::shrink() {
    const std::optional<ExampleSource> source = chosenSource();
    const std::string typed = m_needed->text().remove("dB", Qt::CaseInsensitive).trimmed().toStdString();
    const Result<double> needed = attempt([&] { return typed.empty() ? 0 : readDouble(typed); });
    if (!needed)
        return m_document.refuse({.message = needed.error().message, .subject = "Agreement needed"});
    if (!source)
        return;
    Basis basis{*source, static_cast<NumberFormat>(m_format->currentIndex())};
    if (isOnShow() && basis.source == m_basis.source && basis.format == m_basis.format)
        basis.shrinking = m_basis.shrinking;
    convert(basis, typed.empty() ? std::nullopt : std::optional(*needed));
}

void ShrinkPanel::convert(Basis basis, std::optional<double> leastSqnr) {
    const Snapshot before = m_document.snapshot();
    const Snapshot original = isOnShow() ? m_verdict->original : before;
    work(basis.shrinking ? "Converting…" : "Calibrating…", [=, this, &backend = device()](const Job& job) {
        const auto announce = [&](const char* stage) {
            job.deliver([this, stage] {
                m_stage = stage;
                refresh();
            });
        };
        Basis made = basis;
        if (!made.shrinking)
            made.shrinking = std::make_shared<const Shrinking>(
                original, made.format, orFail(readExamples(*original, made.source, job.stop())), job.stop());
        if (leastSqnr) {
            announce("Finding the layers to keep…");
            made.kept = made.shrinking->keptToReach(*leastSqnr, {}, job.stop());
        }
        announce("Comparing with the original…");
        const auto verdict = shareLarge(
            Verdict(original, made.shrinking->keeping(made.kept), made.shrinking->judge(), backend, job.stop()));
        job.deliver([=, this] {
            if (m_document.snapshot() != before)
                return m_document.refuse({.message = "Shrinking was dropped, because the model was edited meanwhile."});
            if (before != original)
                m_document.history().undo();
            m_document.applyDone(
                {"quantize", made.format, made.source, leastSqnr ? std::vector<OpId>() : made.kept, leastSqnr},
                verdict->other);
            for (const auto& [input, value] : made.shrinking->judge().examples().front().valuesFor(*original))
                m_document.runner().setInput(input, value);
            m_basis = made;
            adopt(verdict, made.shrinking->isJudgedOnUnseen());
        });
    });
}

void ShrinkPanel::askToCompare() {
    const std::optional<ExampleSource> source = chosenSource();
    if (!source)
        return;
    askForFileToOpen(this, "Compare with a converted model", "ONNX (*.onnx)", [=, this](const QString& path) {
        if (isOnShow() && m_basis.shrinking)
            m_document.history().undo();
        work("Comparing…", [=, this, original = m_document.snapshot(), &backend = device()](const Job& job) {
            const Snapshot other = orFail(openModel(path.toStdString())).model;
            const Judge judge(original, orFail(readExamples(*original, *source, job.stop())), job.stop());
            job.deliver([this, verdict = shareLarge(Verdict(original, other, judge, backend, job.stop()))] {
                m_basis = {};
                adopt(verdict, false);
            });
        });
    });
}

void ShrinkPanel::toggleKept() {
    const LayerError* layer = currentLayer();
    Basis basis = m_basis;
    if (isKept(*layer))
        std::erase_if(basis.kept, [&](OpId op) { return std::ranges::contains(layer->ops, op); });
    else
        basis.kept.append_range(layer->ops);
    m_needed->clear();
    convert(basis, {});
}

void ShrinkPanel::adopt(std::shared_ptr<const Verdict> verdict, bool isOnUnseen) {
    const OpId former = currentLayer() ? currentLayer()->ops.front() : OpId{};
    m_layers->clear();
    m_verdict = std::move(verdict);
    const auto& [first, second] = m_verdict->bytes;
    m_figures[0]->setText(qs(bytesText(second)));
    m_details[0]->setText(qs("from " + bytesText(first)));
    m_figures[1]->setText(qs(durationText(m_verdict->seconds[1])));
    m_details[1]->setText(qs(text("from {}, {}", durationText(m_verdict->seconds[0]),
                                  &device() == &cpuBackend() ? "on the CPU" : "in ONNX Runtime")));
    const Agreement& agreement = m_verdict->agreement;
    const Agreement::Output& worst = agreement.worst();
    std::vector parts{text("cosine {:.4f}", worst.noise.cosine())};
    if (const std::optional<double> share = agreement.outputs.front().sameTop)
        parts.push_back(text("the same top class {:.0f}%", 100 * *share));
    if (const auto& accuracy = agreement.accuracy)
        parts.push_back(text("accuracy {:.1f}% from {:.1f}%", 100 * (*accuracy)[1], 100 * (*accuracy)[0]));
    m_figures[2]->setText(qs(text("{:.1f} dB", worst.noise.sqnr())));
    m_figures[2]->setToolTip(
        plainTip(qs(text("The signal to noise ratio of '{}', the worst output. 20 dB is an error of a "
                         "tenth, and 40 dB of a hundredth.",
                         worst.name))));
    m_details[2]->setText(qs(text("{}, on {}{}", joined(parts), counted(agreement.examples, "example"),
                                  isOnUnseen ? " that calibration did not see" : "")));
    const std::vector<LayerError>& layers = m_verdict->blame.layers();
    for (const bool listsKept : {true, false})
        for (const auto& [index, layer] : std::views::enumerate(layers)) {
            if (isKept(layer) != listsKept || (!listsKept && layer.sqnr >= kExactDecibels))
                continue;
            QTreeWidgetItem* row = makeListRow({layer.title, listsKept ? "kept" : text("{:.1f} dB", layer.sqnr)});
            if (!layer.path.empty() &&
                std::ranges::count(layers, layer.title, &LayerError::title) > 1) // as titles may not tell them apart
                row->setText(0, qs(layer.title + " · " + layer.path));
            row->setData(0, Qt::UserRole, static_cast<int>(index));
            row->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
            row->setData(2, kShareRole, listsKept ? 0 : m_verdict->shareOf(layer));
            m_layers->addTopLevelItem(row);
            if (layer.ops.front() == former)
                m_layers->setCurrentItem(row);
        }
    if (!m_layers->currentItem())
        m_layers->setCurrentItem(m_layers->topLevelItem(0));
    refresh();
}

const LayerError* ShrinkPanel::currentLayer() const {
    const QTreeWidgetItem* row = m_layers->currentItem();
    return row ? &m_verdict->blame.layers()[row->data(0, Qt::UserRole).toInt()] : nullptr;
}

bool ShrinkPanel::isKept(const LayerError& layer) const {
    return std::ranges::contains(m_basis.kept, layer.ops.front());
}

void ShrinkPanel::showLayer() {
    m_inspector.cancel();
    m_closeUp->setCounts({});
    if (const LayerError* layer = currentLayer())
        m_inspector.start([this, layer, verdict = m_verdict](const Job& job) {
            const auto counts =
                attempt([&] { return CloseUpPlot::Counts(verdict->blame.closeUpOf(*layer, job.stop())); });
            job.deliver([this, counts] { counts ? m_closeUp->setCounts(*counts) : m_document.refuse(counts.error()); });
        });
    refresh();
}

void ShrinkPanel::followSelection() {
    const auto isSelected = [&](OpId op) { return m_document.selection().contains(Part::of(op)); };
    if (currentLayer() && std::ranges::any_of(currentLayer()->ops, isSelected))
        return;
    for (int index = 0; index < m_layers->topLevelItemCount(); ++index) {
        QTreeWidgetItem* row = m_layers->topLevelItem(index);
        if (std::ranges::any_of(m_verdict->blame.layers()[row->data(0, Qt::UserRole).toInt()].ops, isSelected))
            return m_layers->setCurrentItem(row);
    }
}

void ShrinkPanel::refresh() {
    const std::string trained = trainingSetupOf(m_document.model()).data.name;
    m_source->setText(!m_examples.isEmpty() ? QFileInfo(m_examples).fileName()
                      : trained.empty()     ? "No examples are chosen"
                                            : qs(trained));
    m_range->setVisible(QFileInfo(m_examples).isDir() && takesPictures(m_document.model()));
    setTextOrHide(m_note, m_worker.isBusy() ? m_stage
                          : !m_verdict
                              ? "Choose examples like those that the model will meet, and a format. Shrink then "
                                "shows size, time and agreement, and which layers add the error."
                          : isOnShow() ? ""
                                       : "The model has been edited since these figures were measured.");
    m_results->setVisible(m_verdict != nullptr);
    const LayerError* layer = currentLayer();
    m_keep->setVisible(m_basis.shrinking != nullptr);
    m_keep->setEnabled(layer && isOnShow() && !m_worker.isBusy());
    m_keep->setText(layer && isKept(*layer) ? "Convert Again" : "Keep in Float");
    colourCanvas();
}

void ShrinkPanel::colourCanvas() {
    if (isOnShow() && isVisible())
        m_document.overlays().show(kErrorOverlay, m_verdict->overlay());
    else if (m_document.overlays().of(kErrorOverlay))
        m_document.overlays().hide(kErrorOverlay);
}

} // namespace tensorloom::ui
