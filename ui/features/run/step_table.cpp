#include "ui/features/run/step_table.h"

#include "engine/graph/queries.h"
#include "engine/runtime/profiling.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

struct Heading {
    const char* title;
    const char* tip;
    bool isOfNumbers;
};

constexpr std::array<Heading, StepTable::ColumnCount> kHeadings{{
    {"Step", "Its place in the run", true},
    {"Name", "The layer, or the op that the step is named after", false},
    {"Ops", "The ops that were fused into the step", false},
    {"Kernel", "What carries it out", false},
    {"Time", "The median of several runs", true},
    {"Share", "Its part of the run's time", true},
    {"GFLOP/s", "Twice the multiply-adds that its ops define, in billions a second", true},
    {"Bytes", "What it reads and writes, weights included", true},
}};

QVariant alignmentOf(int column) {
    return QVariant::fromValue(Qt::AlignVCenter | (kHeadings[column].isOfNumbers ? Qt::AlignRight : Qt::AlignLeft));
}

} // namespace

void StepTable::setReport(std::shared_ptr<const ProfileReport> report) {
    beginResetModel();
    m_report = std::move(report);
    m_steps = std::views::iota(0, static_cast<int>(m_report->profile.steps.size())) | std::ranges::to<std::vector>();
    endResetModel();
    sort(m_sortedColumn, m_order);
}

int StepTable::rowOf(int step) const {
    return static_cast<int>(std::ranges::find(m_steps, step) - m_steps.begin());
}

int StepTable::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_steps.size());
}

int StepTable::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : ColumnCount;
}

std::string StepTable::textOf(int step, int column) const {
    const ProfileStep& timed = m_report->profile.steps[step];
    switch (column) {
    case Step: return withSeparators(step + 1);
    case Name:
        return m_report->layerTitles.empty() ? displayName(*m_report->measured, timed.mainOp)
                                             : m_report->layerTitles[step];
    case Ops: return opTypesOf(*m_report->measured, timed);
    case Kernel: return timed.reason.empty() ? timed.kernel : timed.kernel + ", not fused";
    case Time: return durationText(timed.seconds);
    case Share: return text("{:.1f}%", 100 * m_report->profile.shareOf(timed));
    case Speed: return timed.multiplyAdds > 0 ? text("{:.0f}", timed.gigaflops()) : "";
    default: return bytesText(timed.bytes);
    }
}

double StepTable::numberOf(int step, int column) const {
    const ProfileStep& timed = m_report->profile.steps[step];
    switch (column) {
    case Step: return step;
    case Speed: return timed.gigaflops();
    case Bytes: return static_cast<double>(timed.bytes);
    default: return timed.seconds;
    }
}

QVariant StepTable::data(const QModelIndex& index, int role) const {
    const int step = m_steps[index.row()];
    switch (role) {
    case Qt::DisplayRole: return qs(textOf(step, index.column()));
    case Qt::ToolTipRole: return plainTip(m_report->explanation(m_report->profile.steps[step]));
    case Qt::TextAlignmentRole: return alignmentOf(index.column());
    default: return {};
    }
}

QVariant StepTable::headerData(int column, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal)
        return {};
    switch (role) {
    case Qt::DisplayRole:
        return QString(column != m_sortedColumn        ? ""
                       : m_order == Qt::AscendingOrder ? "↑ "
                                                       : "↓ ") +
               kHeadings[column].title;
    case Qt::ToolTipRole: return kHeadings[column].tip;
    case Qt::TextAlignmentRole: return alignmentOf(column);
    default: return {};
    }
}

void StepTable::sort(int column, Qt::SortOrder order) {
    m_sortedColumn = column;
    m_order = order;
    std::vector<std::pair<double, std::string>> keys(m_steps.size());
    for (const int step : m_steps)
        if (kHeadings[column].isOfNumbers)
            keys[step].first = numberOf(step, column);
        else
            keys[step].second = textOf(step, column);
    beginResetModel();
    std::ranges::stable_sort(
        m_steps, [&](int a, int b) { return order == Qt::AscendingOrder ? keys[a] < keys[b] : keys[b] < keys[a]; });
    endResetModel();
}

} // namespace tensorloom::ui
