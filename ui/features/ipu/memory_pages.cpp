// The tiles, and memory over time. Both lead down to what one tile holds.

#include "engine/graph/queries.h"
#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/report_plot.h"
#include "ui/features/ipu/tables.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr int kFullestTiles = 5;
constexpr BoxStyle kMemoryPageStyle{.margins = {4, 0, 0, 0}, .spacing = 0};

struct Share {
    ipu::MemoryKind kind{};
    bool isAlwaysLive = false;
    int64_t bytes = 0;
    std::vector<ipu::TileItem> items;
};

// Largest first.
std::vector<Share> sharesOf(const std::vector<ipu::TileItem>& items) {
    std::map<std::pair<ipu::MemoryKind, bool>, Share> byKind;
    for (const ipu::TileItem& item : items) {
        const ipu::Allocation& allocation = *item.allocation;
        Share& share =
            byKind.try_emplace({allocation.kind, allocation.isAlwaysLive}, allocation.kind, allocation.isAlwaysLive)
                .first->second;
        share.bytes += item.bytes;
        share.items.push_back(item);
    }
    std::vector<Share> shares(std::from_range, byKind | std::views::values);
    std::ranges::stable_sort(shares, std::greater(), &Share::bytes);
    return shares;
}

// Past the largest few, the items go under a row of their own, so that the other kinds stay in view.
void addItems(QTreeWidgetItem* parent, const Model& model, std::span<const ipu::TileItem> items) {
    constexpr size_t kShownAtOnce = 3;
    for (size_t index = 0; index < std::min(items.size(), kMostIpuRows); ++index) {
        if (index == kShownAtOnce && items.size() > kShownAtOnce + 1) {
            const int64_t rest = std::ranges::fold_left(
                items.subspan(index) | std::views::transform(&ipu::TileItem::bytes), int64_t{0}, std::plus());
            parent = addIpuRow(
                parent, {text("{} more", withSeparators(std::ssize(items) - int64_t{kShownAtOnce})), bytesText(rest)});
        }
        const ipu::Allocation& allocation = *items[index].allocation;
        QTreeWidgetItem* row = addIpuRow(parent, {allocation.name, bytesText(items[index].bytes)}, allocation.op);
        if (model.ops.find(allocation.op))
            row->setToolTip(
                0, plainTip(qs(text("{}\nClick to go to {}", allocation.name, describe(model, allocation.op)))));
    }
}

void listContents(QTreeWidget* list, QLabel* split, const ipu::Report& report, ipu::TileId tile,
                  std::optional<int> step) {
    list->clear();
    std::array<int64_t, 2> bytesByLife{};
    for (const Share& share : sharesOf(ipu::contentsOf(report, tile, step))) {
        bytesByLife[share.isAlwaysLive ? 0 : 1] += share.bytes;
        const std::string title = text("{}, {}", ipu::kMemoryKindLabels[std::to_underlying(share.kind)],
                                       share.isAlwaysLive ? "always live" : "temporary");
        addItems(addIpuRow(list->invisibleRootItem(), {title, bytesText(share.bytes)}), *report.model, share.items);
    }
    if (list->topLevelItemCount() > 0)
        list->topLevelItem(0)->setExpanded(true);
    list->setHeaderLabels(
        {qs(step ? text("At step {}", withSeparators(*step + 1)) : text("Peak of tile {}", tile.tile)), "Estimate"});
    setTextAndTip(split,
                  qs(text("{} always live + {} temporary", bytesText(bytesByLife[0]), bytesText(bytesByLife[1]))));
}

QWidget* makeContents(Estimator& estimator, bool followsStep) {
    QTreeWidget* list = makeIpuTable(estimator, "Tile contents", {"", ""}, "The tile holds nothing.");
    list->setRootIsDecorated(true);
    list->setIndentation(14);
    list->setTextElideMode(Qt::ElideMiddle);
    auto* split = new ElidedLabel("Always live and temporary");
    QWidget* contents = widgetWith(columnLayout({{list, 1}, split}, {.margins = {6, 0, 4, 3}, .spacing = 2}));

    // Rows stay as they are unfolded until the tile or the step changes.
    using Subject = std::tuple<ipu::TileId, std::optional<int>>;
    const auto listed = std::make_shared<std::optional<Subject>>();
    QObject::connect(&estimator, &Estimator::reportChanged, list, [listed] { listed->reset(); });
    followReport(contents, estimator, {&Estimator::reportChanged, &Estimator::choiceChanged},
                 [=, &estimator](const ipu::Report& report) {
                     const auto step =
                         followsStep && !report.steps.empty() ? std::optional(estimator.step()) : std::nullopt;
                     if (const Subject subject{estimator.tile(), step}; std::exchange(*listed, subject) != subject)
                         listContents(list, split, report, estimator.tile(), step);
                 });
    return contents;
}

QWidget* makeFullestTiles(Estimator& estimator) {
    QTreeWidget* list = makeIpuTable(estimator, "Fullest tiles", {"Fullest", "Estimate"}, {});
    const auto tiles = std::make_shared<std::vector<ipu::TileId>>();
    const auto markChoice = [list, tiles, &estimator](const ipu::Report&) {
        list->setCurrentItem(
            list->topLevelItem(static_cast<int>(std::ranges::find(*tiles, estimator.tile()) - tiles->begin())));
    };
    followReport(list, estimator, {&Estimator::choiceChanged}, markChoice);
    followReport(list, estimator, {&Estimator::reportChanged}, [list, tiles, markChoice](const ipu::Report& report) {
        const bool hasMany = report.ipus.size() > 1;
        list->clear();
        list->setFixedWidth(hasMany ? 212 : 180);
        *tiles = ipu::fullestTiles(report, kFullestTiles);
        for (const ipu::TileId id : *tiles) {
            const int64_t bytes = report.tile(id).bytes;
            QTreeWidgetItem* row =
                addIpuRow(list->invisibleRootItem(),
                          {hasMany ? text("{} on IPU {}", id.tile, id.ipu) : tileName(report, id), bytesText(bytes)});
            if (bytes > report.verdict.tileBytes) {
                row->setIcon(0, iconNamed("error", &Theme::error));
                row->setToolTip(1, qs(bytesText(bytes - report.verdict.tileBytes) + " over"));
            }
        }
        markChoice(report);
    });
    onRowChosen(list, [list, tiles, &estimator](QTreeWidgetItem* row) {
        estimator.chooseTile((*tiles)[list->indexOfTopLevelItem(row)]);
    });
    return list;
}

// The list of the fullest tiles gives way where the others would be too narrow to read.
class TilesPage : public QWidget {
public:
    explicit TilesPage(Estimator& estimator) : m_fullest(makeFullestTiles(estimator)) {
        QLayout* plots = columnLayout({{makeTileMap(estimator), 1}, makeTileHistogram(estimator)});
        setLayout(
            rowLayout({{plots, 2}, BoxItem::gap(8), m_fullest, {makeContents(estimator, false), 3}}, kMemoryPageStyle));
    }

protected:
    void resizeEvent(QResizeEvent*) override {
        constexpr int kWidthOfAll = 660;
        m_fullest->setVisible(width() >= kWidthOfAll);
    }

private:
    QWidget* m_fullest;
};

} // namespace

QWidget* makeTilesPage(Estimator& estimator) {
    return new TilesPage(estimator);
}

QWidget* makeMemoryPage(Estimator& estimator) {
    return widgetWith(
        rowLayout({{makeMemoryPlot(estimator), 4}, {makeContents(estimator, true), 3}}, kMemoryPageStyle));
}

} // namespace tensorloom::ui
