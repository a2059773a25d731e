#include "ui/features/schedule/schedule_details.h"

#include "engine/graph/queries.h"
#include "ui/features/schedule/length_plot.h"
#include "ui/features/schedule/timeline.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QHeaderView>
#include <QScrollArea>
#include <QTreeWidget>

#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostRows = 200;
constexpr int kOpRole = Qt::UserRole;
constexpr int kOtherOpRole = Qt::UserRole + 1;

OpId opOf(const QTreeWidgetItem* row, int role = kOpRole) {
    return {row->data(0, role).toUInt()};
}

// Choosing the row selects `op` and `other`.
void addRow(QTreeWidget* list, const std::vector<std::string>& cells, OpId op = {}, OpId other = {}) {
    QTreeWidgetItem* row = makeListRow(cells);
    row->setData(0, kOpRole, op.index);
    row->setData(0, kOtherOpRole, other.index);
    list->addTopLevelItem(row);
}

void addCountOfRest(QTreeWidget* list, size_t count) {
    if (count > kMostRows)
        addRow(list, {text("and {} more", withSeparators(static_cast<int64_t>(count - kMostRows)))});
}

QTreeWidget* makeTable(Document& document, const QString& name, const QStringList& titles, const QString& whenEmpty) {
    QTreeWidget* list = makeList(name, static_cast<int>(titles.size()), whenEmpty);
    list->setHeaderLabels(titles);
    list->header()->setSectionResizeMode(QHeaderView::Stretch);
    list->setTextElideMode(Qt::ElideMiddle);
    onRowChosen(list, [&document](QTreeWidgetItem* row) {
        if (const OpId other = opOf(row, kOtherOpRole); opOf(row))
            document.reveal({Part::of(opOf(row)), Part::of(other ? other : opOf(row))});
    });
    return list;
}

std::string marksOf(const OpAnnotations& op) {
    std::vector<std::string> marks;
    if (op.isPinned.value_or(false))
        marks.emplace_back("pinned");
    if (op.priority)
        marks.push_back(text("priority {}", *op.priority));
    if (op.phase)
        marks.push_back(text("phase {}", *op.phase));
    if (op.stage)
        marks.push_back(text("stage {}", *op.stage));
    return joined(marks);
}

} // namespace

ScheduleDetails::ScheduleDetails(Document& document, const Timeline& timeline)
    : m_document(document), m_timeline(timeline),
      m_live(makeTable(document, "Live tensors", {"Tensor", "Size", "Producer", "Last reader"},
                       "Click the curve or jump to the peak, to see what is live there.")),
      m_rules(makeTable(document, "Ordering rules", {"Op", "Rule", "Other op"},
                        "Hold D and drag from one op to another on the canvas, to run them in that order.")),
      m_unknown(
          makeTable(document, "Tensors of unknown size", {"Tensor", "Type"}, "The size of every tensor is known.")),
      m_lengths(new LengthPlot(document)), m_counting(makeParagraph("How memory is counted", "muted")) {
    setAccessibleName("Schedule details");
    m_live->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    m_counting->setAlignment(Qt::AlignTop);
    m_counting->setContentsMargins(12, 8, 12, 8);
    auto* counting = new QScrollArea;
    counting->setAccessibleName("Counting");
    counting->setWidgetResizable(true);
    counting->setWidget(m_counting);
    setTabToolTip(addTab(m_live, "Live"), "What is in memory at the current step, largest first");
    setTabToolTip(addTab(makeRulesPage(), "Rules"), "What you have said about the order");
    setTabToolTip(addTab(m_unknown, "Unknown"), "Tensors that the figures leave out");
    setTabToolTip(addTab(m_lengths, "Length"), "A language model's peak and cache, by the length of its text");
    setTabToolTip(addTab(counting, "Counting"), "What the figures include");
    connect(this, &QTabWidget::currentChanged, this, &ScheduleDetails::refresh);
    connect(&timeline, &Timeline::changed, this, &ScheduleDetails::refresh);
}

QWidget* ScheduleDetails::makeRulesPage() {
    QPushButton* remove = makeQuietButton("Remove Rule", "Remove the chosen row", [this] { removeChosenRule(); });
    remove->hide();
    connect(m_rules, &QTreeWidget::currentItemChanged, remove,
            [remove](const QTreeWidgetItem* row) { remove->setVisible(row && opOf(row)); });
    return widgetWith(columnLayout({m_rules, {remove, 0, Qt::AlignRight}}, {.margins = {0, 0, 4, 2}, .spacing = 0}));
}

void ScheduleDetails::showPage(Page page) {
    setCurrentIndex(page);
    show();
}

void ScheduleDetails::showEvent(QShowEvent* event) {
    QTabWidget::showEvent(event);
    refresh();
}

void ScheduleDetails::refresh() {
    if (!isVisible())
        return;
    const Chart& chart = m_timeline.chart();
    const size_t unknown = chart.schedule ? chart.plan().unknownSizes.size() : 0;
    setTabText(Live, chart.cursor ? qs(text("Live at step {}", withSeparators(*chart.cursor + 1))) : "Live");
    setTabText(Unknown, unknown > 0 ? qs(text("Unknown {}", unknown)) : "Unknown");
    switch (currentIndex()) {
    case Live: listLive(); break;
    case Rules: listRules(); break;
    case Unknown: listUnknown(); break;
    case Length: m_lengths->refresh(); break;
    default: explainCounting();
    }
    for (QTreeWidget* list : {m_live, m_rules, m_unknown})
        list->setHeaderHidden(list->topLevelItemCount() == 0);
}

// A row is a buffer, so that the sizes add up to the curve. It is named after the newest tensor that it holds.
void ScheduleDetails::listLive() {
    m_live->clear();
    const Chart& chart = m_timeline.chart();
    if (!chart.schedule || !chart.cursor)
        return;
    const Model& model = chart.schedule->modelOfSteps();
    const Plan& plan = chart.plan();
    const int step = *chart.cursor;
    struct Entry {
        int64_t bytes = 0;
        TensorId tensor;
        int first = 0;
        int last = 0;
    };
    std::map<int, Entry> byBuffer;
    for (const Lifetime& life : plan.liveAt(step))
        if (life.buffer >= 0)
            byBuffer[life.buffer] = {life.bytes, life.tensor, life.first,
                                     std::max(life.last, byBuffer[life.buffer].last)};
    std::vector<Entry> entries(std::from_range, byBuffer | std::views::values);
    const auto nameAt = [&](int at) {
        const Op& op = model[plan.steps[at]];
        return op.name.empty() ? op.type : op.name;
    };
    std::ranges::stable_sort(entries, std::greater(), &Entry::bytes);
    for (const Entry& entry : entries | std::views::take(kMostRows)) {
        const bool isKept = entry.last + 1 == std::ssize(plan.steps) && isOutput(model, entry.tensor);
        addRow(m_live,
               {model[entry.tensor].name, bytesText(entry.bytes), nameAt(entry.first),
                isKept ? "(output)" : nameAt(entry.last)},
               plan.pathTo(*chart.schedule->model, entry.first).back());
    }
    addCountOfRest(m_live, entries.size());
}

// From the document, since there is no schedule where a new wire has turned the rules into a cycle.
void ScheduleDetails::listRules() {
    if (std::exchange(m_listedModel, m_document.snapshot()) == m_document.snapshot())
        return;
    m_rules->clear();
    const Model& model = m_document.model();
    size_t count = 0;
    for (const OpId op : model.main().ops)
        if (const std::string marks = marksOf(annotationsOf(model[op])); !marks.empty() && count++ < kMostRows)
            addRow(m_rules, {displayName(model, op), marks}, op);
    for (const auto& [earlier, later, isTied] : annotationsOf(model).orderRules | std::views::reverse)
        if (count++ < kMostRows)
            addRow(m_rules, {displayName(model, earlier), isTied ? "just before" : "before", displayName(model, later)},
                   earlier, later);
    addCountOfRest(m_rules, count);
}

void ScheduleDetails::removeChosenRule() {
    const QTreeWidgetItem* row = m_rules->currentItem();
    const OpId other = opOf(row, kOtherOpRole);
    m_document.apply(other ? Edit("remove_rule", opOf(row), other) : Edit("clear_marks", std::array{opOf(row)}));
}

void ScheduleDetails::listUnknown() {
    m_unknown->clear();
    const ScheduleReport* schedule = m_timeline.chart().schedule.get();
    if (!schedule)
        return;
    const Model& model = schedule->modelOfSteps();
    const Plan& plan = *schedule->plan;
    for (const TensorId tensor : plan.unknownSizes | std::views::take(kMostRows)) {
        const int step = schedule->stepOf(model[tensor].producer.op);
        addRow(m_unknown, {model[tensor].name, schedule->shapesOfSteps().type(tensor).text()},
               step < 0 ? OpId{} : plan.pathTo(*schedule->model, step).back());
    }
    addCountOfRest(m_unknown, schedule->plan->unknownSizes.size());
}

void ScheduleDetails::explainCounting() {
    const Plan* plan = m_timeline.chart().schedule ? &m_timeline.chart().packed() : nullptr;
    std::string words =
        "A result is live from its op's step through its last reader's, and an output to the end. "
        "Inputs and weights are not counted. A call is the steps of its function, and a body is counted once. ";
    if (plan) {
        words += plan->sharesBuffers ? "Constants count as weights. A view shares its operand's memory, and an "
                                       "element-wise op runs in place where nothing needs its operand any more. "
                                     : "Every result has a buffer of its own. ";
        words += text("The arena aligns buffers to {}; the curve counts no padding.", counted(plan->alignment, "byte"));
    }
    m_counting->setText(qs(words));
}

} // namespace tensorloom::ui
