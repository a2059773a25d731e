#include "ui/kit/tensor_view.h"

#include "engine/debug/classes.h"
#include "ui/kit/array_table.h"
#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/heatmap.h"
#include "ui/kit/histogram.h"
#include "ui/kit/layouts.h"

#include <QComboBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QStackedWidget>
#include <QStandardItemModel>
#include <QTableView>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

constexpr int64_t kMostElementsAtOnce = 1 << 20;
constexpr size_t kTopClasses = 5;

} // namespace

TensorView::TensorView(QWidget* leader)
    : m_modes(makeChoice("View", "How to show the elements",
                         {"Table", "Histogram", "Heat map", "Feature maps", "Top classes"})),
      m_slicer(makeLineEdit("Slice", "As in NumPy: 0, :, 2:5, ::2 or ..., -1", "slice", "code")),
      m_pages(new QStackedWidget), m_cells(new ArrayTable(this)), m_table(new QTableView), m_histogram(new Histogram),
      m_heatmap(new Heatmap(Heatmap::Style::Whole)), m_featureMaps(new Heatmap(Heatmap::Style::Planes)),
      m_classes(makeList("Top classes", 3, "Some scores are not finite.")),
      m_words(makeParagraph("Why no elements are shown", "muted")), m_summary(new ElidedLabel("Value summary")),
      m_jump(makeQuietButton("First Bad Element", "Go to the first NaN or infinity", [this] { goToFirstNonFinite(); })),
      m_loadLabels(makeQuietButton("Labels…", "Name the classes from a text file with one label to a line",
                                   [this] { emit labelsWanted(debug::classCountOf(m_whole)); })) {
    m_slicer->setMinimumWidth(70);
    m_table->setAccessibleName("Elements");
    m_table->setModel(m_cells);
    m_table->setFont(codeFont(13));
    m_table->setTabKeyNavigation(false);
    m_table->verticalHeader()->setDefaultSectionSize(22);
    m_table->horizontalHeader()->setDefaultSectionSize(104);
    m_classes->setColumnWidth(0, 70);
    m_classes->setColumnWidth(1, 90);
    m_words->setAlignment(Qt::AlignCenter);
    for (QWidget* page :
         std::initializer_list<QWidget*>{m_table, m_histogram, m_heatmap, m_featureMaps, m_classes, m_words})
        m_pages->addWidget(page);
    m_pages->setMinimumHeight(40);

    setLayout(columnLayout({rowLayout({{leader, 1}, m_modes, {m_slicer, 1}}),
                            {m_pages, 1},
                            rowLayout({{m_summary, 1}, m_jump, m_loadLabels})},
                           {.margins = kNoMargins, .spacing = 4}));

    connect(m_modes, &QComboBox::activated, this, [this](int index) {
        m_chosen = static_cast<Mode>(index);
        showMode();
    });
    connect(m_slicer, &QLineEdit::editingFinished, this, &TensorView::applySlice);
    showWords({});
}

TensorView::Mode TensorView::bestModeFor(const Value& value, const std::vector<std::string>& labels) {
    const Array& array = value.array();
    if (!labels.empty() && debug::classCountOf(array) == std::ssize(labels))
        return Mode::Classes;
    return array.rank() >= 4 && array.shape().back() > 1 ? Mode::FeatureMaps : Mode::Table;
}

void TensorView::showValue(const Value& value, const std::vector<std::string>& labels, Mode suggested) {
    if (value.kind() == Value::Kind::Sequence && !value.items().empty()) {
        showValue(value.items().front(), labels, suggested);
        m_summary->setText(qs(text("The first of {}", counted(std::ssize(value.items()), "item"))));
        return;
    }
    if (value.kind() != Value::Kind::Tensor)
        return showWords(value.kind() == Value::Kind::Map ? "It is a map." : "It is empty.");
    const Array& array = value.array();
    if (array.shape() != m_whole.shape())
        m_slicer->clear();
    const bool isSame = array.bytes() && array.bytes() == m_whole.bytes() && array.shape() == m_whole.shape() &&
                        array.type() == m_whole.type() && labels == m_labels && suggested == m_suggested;
    m_whole = array;
    m_labels = labels;
    m_suggested = suggested;
    m_slicer->setEnabled(array.rank() > 0);
    if (!isSame || m_pages->currentWidget() == m_words)
        applySlice();
}

void TensorView::showWords(const QString& words) {
    replaceElementsWith(words);
    m_slicer->setEnabled(false);
}

void TensorView::replaceElementsWith(const QString& words) {
    m_worker.cancel();
    m_slice = {};
    m_cells->setSlice(m_slice);
    m_words->setText(words);
    m_pages->setCurrentWidget(m_words);
    m_summary->clear();
    m_modes->setEnabled(false);
    m_jump->hide();
    m_loadLabels->hide();
}

int64_t TensorView::currentElement() const {
    return m_table->currentIndex().isValid() ? m_slice.indexInWhole(m_cells->elementAt(m_table->currentIndex()))
           : m_slice.array.size() > 0        ? m_slice.indexInWhole(0)
                                             : 0;
}

void TensorView::applySlice() {
    const auto cut = [this, whole = m_whole, typed = m_slicer->text().toStdString()] {
        const Result<debug::Slice> slice = debug::slice(whole, typed);
        return std::function<void()>([this, slice, spread = slice ? debug::spreadOf(slice->array) : debug::Spread{}] {
            if (slice)
                return adopt(*slice, spread);
            replaceElementsWith(qs(slice.error().text()));
        });
    };
    m_worker.cancel();
    if (m_whole.size() <= kMostElementsAtOnce)
        cut()();
    else
        m_worker.start([cut](const Job& job) { job.deliver(cut()); });
}

void TensorView::adopt(const debug::Slice& slice, const debug::Spread& spread) {
    const QModelIndex cell = m_table->currentIndex();
    const bool keepsCell = cell.isValid() && slice.array.shape() == m_slice.array.shape();
    m_slice = slice;
    m_spread = spread;
    m_cells->setSlice(slice);
    if (keepsCell)
        m_table->setCurrentIndex(m_cells->index(cell.row(), cell.column()));
    std::vector<std::string> parts{ValueType::of(slice.array).text()};
    if (!spread.isFinite())
        parts.push_back(spread.faultsText());
    if (spread.low < spread.high)
        parts.push_back(debug::numberText(spread.low) + " … " + debug::numberText(spread.high));
    setTextAndTip(m_summary, qs(joined(parts, " · ")));
    m_jump->setVisible(!spread.isFinite());
    m_modes->setEnabled(true);
    showMode();
}

bool TensorView::canShow(Mode mode) const {
    const Array& array = m_slice.array;
    switch (mode) {
    case Mode::Table: return true;
    case Mode::FeatureMaps: return array.rank() >= 2 && Heatmap::canShow(*store(array));
    case Mode::Classes: return debug::classCountOf(array) > 1;
    default: return debug::holdsNumbers(array) && array.size() > 0;
    }
}

// Only the page in front is given the elements.
void TensorView::showMode() {
    const Mode mode = m_chosen && canShow(*m_chosen) ? *m_chosen : canShow(m_suggested) ? m_suggested : Mode::Table;
    for (int index = 0; index < m_modes->count(); ++index)
        static_cast<QStandardItemModel*>(m_modes->model())->item(index)->setEnabled(canShow(static_cast<Mode>(index)));
    m_modes->setCurrentIndex(std::to_underlying(mode));
    m_pages->setCurrentIndex(std::to_underlying(mode));
    const Stored data = store(m_slice.array);
    m_histogram->setData(mode == Mode::Histogram ? data : nullptr);
    m_heatmap->setData(mode == Mode::HeatMap ? data : nullptr);
    m_featureMaps->setData(mode == Mode::FeatureMaps ? data : nullptr);
    m_loadLabels->setVisible(mode == Mode::Classes);
    if (mode == Mode::Classes)
        listClasses();
}

void TensorView::listClasses() {
    const int64_t classes = std::max<int64_t>(1, debug::classCountOf(m_whole));
    m_classes->clear();
    for (const debug::RankedClass& ranked : debug::topClasses(m_slice.array, kTopClasses)) {
        const int64_t index = m_slice.indexInWhole(ranked.index) % classes;
        auto* item = new QTreeWidgetItem(m_classes, {QString::number(100 * ranked.probability, 'f', 1) + "%",
                                                     "class " + QString::number(index),
                                                     classes == std::ssize(m_labels) ? qs(m_labels[index]) : ""});
        item->setTextAlignment(0, Qt::AlignRight | Qt::AlignVCenter);
        item->setForeground(1, theme().muted);
    }
}

void TensorView::goToFirstNonFinite() {
    m_chosen = Mode::Table;
    showMode();
    m_table->setCurrentIndex(m_cells->cellOf(m_spread.firstNonFinite));
}

} // namespace tensorloom::ui
