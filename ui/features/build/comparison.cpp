#include "ui/features/build/comparison.h"

#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"
#include "ui/canvas/minimap.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

#include <QScopedValueRollback>
#include <QSplitter>
#include <QTreeWidget>

namespace tensorloom::ui {
namespace {

constexpr size_t kMostRows = 2000;
constexpr double kTolerance = 1e-4;

void addRow(QTreeWidget* list, const std::vector<std::string>& cells, int colouredCell, const QColor& colour) {
    QTreeWidgetItem* row = makeListRow(cells);
    row->setForeground(colouredCell, colour);
    list->addTopLevelItem(row);
}

// Where an op that only one model has would be in the other: at the partner of the nearest op above it.
Parts placeOpposite(const Model& model, OpId op, const std::map<OpId, OpId>& partners) {
    for (const OpId above : opsUpstreamOf(model, readsOf(model, op)))
        if (partners.contains(above))
            return {Part::of(partners.at(above))};
    return {};
}

QWidget* makeSection(const QString& heading, QLabel* summary, QWidget* button, QTreeWidget* list) {
    summary->setAccessibleName(heading + " summary");
    summary->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    summary->setMinimumHeight(32);
    QLayout* header = rowLayout({makeLabel(heading, "strong"), {summary, 1}, button}, {.spacing = 12});
    return widgetWith(columnLayout({header, list}, {.margins = {14, 8, 12, 6}}));
}

// The other side makes the same move from where it is, so that what stands side by side stays so.
void followView(const Canvas& leader, const Viewport& from, Canvas& other) {
    const Viewport& to = leader.viewport();
    const double zoom = to.scale / from.scale;
    other.setViewport({to.offset + (other.viewport().offset - from.offset) * zoom, other.viewport().scale * zoom});
}

} // namespace

Comparison::Comparison(QWidget* parent, const Snapshot& before, const QString& beforeTitle, const Snapshot& after,
                       const QString& afterTitle)
    : QDialog(parent), m_before(before, beforeTitle), m_after(after, afterTitle), m_beforeCanvas(new Canvas(m_before)),
      m_afterCanvas(new Canvas(m_after)), m_changes(makeList("Changes", 3, "Ops that differ appear here.")),
      m_numbers(makeList("Numbers", 3, "Runs both models on one seeded random input, and compares matching tensors.")),
      m_changesSummary(makeLabel("Comparing…", "muted")), m_numbersSummary(makeLabel({}, "muted")) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle("Compare " + beforeTitle + " with " + afterTitle);
    QSplitter* sides = makeSplitter(Qt::Horizontal, makeSide(m_beforeCanvas), makeSide(m_afterCanvas));
    sides->setSizes({1000, 1000});
    QSplitter* whole = makeSplitter(Qt::Vertical, sides, makeLists());
    whole->setStretchFactor(0, 1);
    whole->setSizes({600, 210});
    setLayout(columnLayout({whole}, {kNoMargins}));
    resize(parent->window()->size() - QSize(24, 40));

    connect(&m_before, &Document::selectionChanged, this,
            [this] { followSelection(m_before, m_after, m_afterByBefore); });
    connect(&m_after, &Document::selectionChanged, this,
            [this] { followSelection(m_after, m_before, m_beforeByAfter); });
    connect(m_beforeCanvas, &Canvas::moved, this,
            [this](const Viewport& from) { followView(*m_beforeCanvas, from, *m_afterCanvas); });
    connect(m_afterCanvas, &Canvas::moved, this,
            [this](const Viewport& from) { followView(*m_afterCanvas, from, *m_beforeCanvas); });
    connect(&m_worker, &Worker::failed, m_changesSummary, &QLabel::setText);
    m_worker.start([this, before, after](const Job& job) {
        job.deliver([this, found = diff(*before, *after)] { showDiff(found); });
    });
}

Comparison::~Comparison() {
    delete m_beforeCanvas; // they refer to the documents, so they go first
    delete m_afterCanvas;
}

bool Comparison::isBusy() const {
    return m_worker.isBusy() || !m_before.activity().isEmpty() || !m_after.activity().isEmpty();
}

QWidget* Comparison::makeSide(Canvas* canvas) {
    canvas->document().makeReadOnly();
    new Minimap(*canvas);
    QLabel* title = makeLabel(canvas->document().title(), "strong");
    title->setContentsMargins(14, 9, 14, 9);
    title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    return widgetWith(columnLayout({title, {canvas, 1}}, {.margins = kNoMargins, .spacing = 0}));
}

QWidget* Comparison::makeLists() {
    m_changes->setColumnWidth(0, 84);
    m_changes->setColumnWidth(1, 240);
    m_numbers->setColumnWidth(0, 220);
    m_numbers->setColumnWidth(1, 84);
    onRowChosen(m_changes, [this](QTreeWidgetItem* row) { reveal(m_changeRows[m_changes->indexOfTopLevelItem(row)]); });
    onRowChosen(m_numbers, [this](QTreeWidgetItem* row) { reveal(m_numberRows[m_numbers->indexOfTopLevelItem(row)]); });
    QPushButton* run = makeButton(
        "Compare Numbers", "Run both models on one seeded input", [this] { compareNumbers(false); }, "primary");
    QPushButton* rest = makeButton(
        "Only Unchanged Ops", "Give them the first model's values past each change, to see that nothing else differs",
        [this] { compareNumbers(true); });
    QWidget* buttons = widgetWith(rowLayout({rest, run}, {kNoMargins}));
    buttons->setEnabled(false);
    connect(&m_worker, &Worker::busyChanged, run, [this, buttons] { buttons->setEnabled(!m_worker.isBusy()); });
    QSplitter* lists = makeSplitter(Qt::Horizontal, makeSection("Structure", m_changesSummary, nullptr, m_changes),
                                    makeSection("Numbers", m_numbersSummary, buttons, m_numbers));
    lists->setSizes({900, 1200});
    return lists;
}

void Comparison::showDiff(const Diff& found) {
    m_diff = found;
    std::map<Part, Mark> beforeMarks;
    std::map<Part, Mark> afterMarks;
    const auto list = [&](const Mark& mark, OpId before, OpId after, const std::string& detail) {
        Places places;
        if (before) {
            places.before = {Part::of(before)};
            beforeMarks[Part::of(before)] = mark;
        }
        if (after) {
            places.after = {Part::of(after)};
            afterMarks[Part::of(after)] = mark;
        }
        if (m_changeRows.size() == kMostRows)
            return;
        m_changeRows.push_back(places);
        const std::string subject = after    ? describe(m_after.model(), after)
                                    : before ? describe(m_before.model(), before)
                                             : "The model";
        addRow(m_changes, {mark.word.toStdString(), subject, detail}, 0, theme().*mark.colour);
    };
    for (const std::string& change : found.modelChanges)
        list({"changed", &Theme::warning}, {}, {}, change);
    for (const OpId op : found.added)
        list({"added", &Theme::added}, {}, op, {});
    for (const OpId op : found.removed)
        list({"removed", &Theme::error}, op, {}, {});
    for (const OpPair& pair : found.changed)
        list({"changed", &Theme::warning}, pair.before, pair.after, joined(pair.changes, "; "));
    for (const std::vector<OpPair>* pairs : {&found.changed, &found.unchanged})
        for (const OpPair& pair : *pairs) {
            m_afterByBefore[pair.before] = pair.after;
            m_beforeByAfter[pair.after] = pair.before;
        }
    m_beforeCanvas->setMarks(std::move(beforeMarks));
    m_afterCanvas->setMarks(std::move(afterMarks));
    m_changesSummary->setText(found.isEmpty() ? "The two models are the same."
                                              : qs(text("{} added, {} removed, {} changed, {} the same",
                                                        counted(std::ssize(found.added), "op"), found.removed.size(),
                                                        found.changed.size(), found.unchanged.size())));
    if (const size_t first = found.modelChanges.size(); first < m_changeRows.size())
        reveal(m_changeRows[first]);
}

void Comparison::compareNumbers(bool skipsChanges) {
    m_numbersSummary->setText("Running both models…");
    m_worker.start([=, this, before = m_before.snapshot(), after = m_after.snapshot(), found = m_diff](const Job& job) {
        std::vector<TensorPair> pairs = comparableTensors(*before, *after, found);
        CompareOptions options{.stop = job.stop()};
        if (skipsChanges) {
            const std::set unchanged(std::from_range, found.unchanged | std::views::transform(&OpPair::after));
            std::erase_if(pairs, [&](const TensorPair& pair) {
                const OpId maker = (*after)[pair.after].producer.op;
                return maker && !unchanged.contains(maker);
            });
            options.bridges = bridgesOverChanges(*before, *after, found);
        }
        job.deliver([this, differences = compareValues(before, after, pairs, options)] {
            if (differences)
                return showNumbers(*differences);
            setTextAndTip(m_numbersSummary, qs(differences.error().text()));
        });
    });
}

void Comparison::showNumbers(const std::vector<ValueDifference>& differences) {
    m_numbers->clear();
    m_numberRows.clear();
    const auto agrees = [](const ValueDifference& difference) { return difference.isWithin(kTolerance); };
    const int64_t differing = std::ssize(differences) - std::ranges::count_if(differences, agrees);
    const int64_t firstDiffering = std::ranges::find_if_not(differences, agrees) - differences.begin();
    // A long list starts shortly before the first difference.
    const int64_t skipped =
        differences.size() > kMostRows && differing > 0 ? std::max<int64_t>(0, firstDiffering - 10) : 0;
    for (const ValueDifference& difference : differences | std::views::drop(skipped) | std::views::take(kMostRows)) {
        const auto [before, after] = difference.tensors;
        m_numberRows.push_back({{originOf(m_before.model(), before)}, {originOf(m_after.model(), after)}});
        const bool isEqual = difference.mismatch.empty() && difference.largest == 0;
        const std::string detail =
            isEqual || !difference.mismatch.empty()
                ? difference.mismatch
                : text("by at most {:.3g}, in values up to {:.3g}", difference.largest, difference.scale);
        addRow(m_numbers,
               {m_after.model()[after].name,
                isEqual              ? "equal"
                : agrees(difference) ? "close"
                                     : "differs",
                detail},
               1, agrees(difference) ? theme().added : theme().error);
    }
    const std::string total = counted(std::ssize(differences), "matching tensor");
    m_numbersSummary->setText(qs(differing == 0
                                     ? text("All {} agree.", total)
                                     : text("{} of {} differ, first '{}'.", differing, total,
                                            m_after.model()[differences[firstDiffering].tensors.after].name)));
    if (differing > 0)
        m_numbers->setCurrentItem(m_numbers->topLevelItem(static_cast<int>(firstDiffering - skipped)));
}

void Comparison::followSelection(const Document& from, Document& to, const std::map<OpId, OpId>& partners) {
    if (m_isFollowing)
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    Parts parts;
    for (const OpId op : opsAmong(from.selection()))
        if (partners.contains(op))
            parts.insert(Part::of(partners.at(op)));
    to.reveal(parts);
}

void Comparison::reveal(const Places& places) {
    const QScopedValueRollback following(m_isFollowing, true);
    const auto shown = [](const Parts& own, const Document& other, const Parts& others,
                          const std::map<OpId, OpId>& partners) {
        return !own.empty() || others.empty() ? own : placeOpposite(other.model(), others.begin()->op, partners);
    };
    m_before.reveal(shown(places.before, m_after, places.after, m_beforeByAfter));
    m_after.reveal(shown(places.after, m_before, places.before, m_afterByBefore));
}

} // namespace tensorloom::ui
