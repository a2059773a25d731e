// Networks are tall and screens are wide. The rows of a diagram are shared out among columns, and the wires that cross
// from one to the next are led up through the gutter between them:
//
//     [ a ]    .----.
//       |      |    |
//     [ b ]    |  [ c ]
//       |      |    |
//       '------'  [ d ]
//
// Columns are filled one after another up to one height, so an edit moves nothing that comes before it.

#include "engine/layout/level.h"
#include "engine/layout/sketch.h"

#include <cmath>

namespace tensorloom::layout {
namespace {

constexpr size_t kMostLanes = 6;
constexpr double kLanePitch = 9;
constexpr double kGutter = 16; // between a column and the lanes around it
constexpr double kCornerRadius = 12;
constexpr double kSmallestScale = 0.52; // below it, one long column is easier to follow

using Source = std::pair<int, int>; // a box and its pin

Source sourceOf(const Wire& wire) {
    return {wire.from.box, wire.from.pin};
}

// Where a path that runs downwards first reaches `y`.
double xAt(const Path& path, double y) {
    size_t end = 0;
    while (end + 3 < path.size() && path[end].y < y - 0.5)
        end += 3;
    return end > 0 && y - path[end - 3].y < path[end].y - y ? path[end - 3].x : path[end].x;
}

// Rows that cannot be parted, since a box or a frame spans them.
struct Band {
    Rect rect;
    std::map<Source, double> lanes; // the wires that leave it at the bottom, and where
};

std::vector<Band> bandsOf(const Diagram& diagram) {
    std::vector<Rect> rects;
    for (const Frame& frame : diagram.frames)
        rects.push_back(frame.rect.united({frame.rect.right() + 10, frame.rect.bottom() + 4, 0, 0}));
    for (const Box& box : diagram.boxes) {
        rects.push_back(box.rect);
        for (const Pin& pin : box.labelWidth > 0 ? box.outputs : std::vector<Pin>())
            rects.back() =
                rects.back().united({pin.at.x + kLabelIndent, pin.at.y + kLabelDrop, box.labelWidth, kLabelHeight});
    }
    std::ranges::sort(rects, {}, &Rect::y);
    std::vector<Band> bands;
    for (const Rect& rect : rects) {
        if (bands.empty() || rect.y > bands.back().rect.bottom())
            bands.push_back({rect});
        bands.back().rect = bands.back().rect.united(rect);
    }
    for (const Wire& wire : diagram.wires)
        for (Band& band : wire.path.empty() ? std::span<Band>() : std::span(bands)) {
            const double bottom = band.rect.bottom();
            if (wire.path.front().y > bottom + 0.5 || wire.path.back().y < band.rect.y - 0.5)
                continue;
            for (const double y : {std::max(band.rect.y, wire.path.front().y), std::min(bottom, wire.path.back().y)})
                band.rect = band.rect.united({xAt(wire.path, y), band.rect.y, 0, 0});
            if (wire.path.back().y > bottom + 0.5)
                band.lanes.emplace(sourceOf(wire), xAt(wire.path, bottom));
        }
    return bands;
}

struct Column {
    Rect rect;                      // where it lay
    std::map<Source, double> lanes; // that leave it
    Point shift;

    double bundleWidth() const { return kGutter + kLanePitch * static_cast<double>(lanes.size()); }
    // From 0 for the one that is nearest to the column.
    double rankOf(Source source) const {
        const auto isNearer = [&](const auto& lane) {
            return std::pair(lane.second, lane.first) > std::pair(lanes.at(source), source);
        };
        return static_cast<double>(std::ranges::count_if(lanes, isNearer));
    }
};

std::vector<Column> fill(std::span<const Band> bands, double height) {
    std::vector<Column> columns;
    for (const Band& band : bands) {
        if (columns.empty() ||
            (band.rect.bottom() - columns.back().rect.y > height && columns.back().lanes.size() <= kMostLanes))
            columns.push_back({band.rect});
        columns.back().rect = columns.back().rect.united(band.rect);
        columns.back().lanes = band.lanes;
    }
    for (size_t index = 1; index < columns.size(); ++index) {
        const Column& before = columns[index - 1];
        columns[index].shift = {before.rect.right() + before.shift.x + before.bundleWidth() + kGutter -
                                    columns[index].rect.x,
                                columns.front().rect.y - columns[index].rect.y};
    }
    return columns;
}

double scaleOf(std::span<const Column> columns, Size room) {
    double height = 0;
    for (double above = 0; const Column& column : columns) {
        const double below = column.lanes.empty() ? 0 : column.bundleWidth();
        height = std::max(height, column.rect.height + std::exchange(above, below) + below);
    }
    const double width = columns.back().rect.right() + columns.back().shift.x - columns.front().rect.x;
    return std::min({1.0, room.width / width, room.height / height});
}

// The height that draws the diagram largest. Another column has to be worth its wires.
double bestHeight(std::span<const Band> bands, Size room) {
    constexpr double kCostOfAColumn = 0.025;
    std::pair<double, double> best{kSmallestScale - 4 * kCostOfAColumn, 0};
    for (int percent = static_cast<int>(100 / kSmallestScale); percent > 75; percent -= 2) {
        const double height = room.height * percent / 100;
        const std::vector<Column> columns = fill(bands, height);
        const double scale = scaleOf(columns, room);
        // Of heights that are as good, the room's own, so that a chain that grows wraps there.
        const bool endsInAStump = columns.size() > 1 && columns.back().rect.height < 100;
        if (const double score =
                scale - kCostOfAColumn * (static_cast<double>(columns.size()) + (endsInAStump ? 3 : 0));
            scale >= kSmallestScale &&
            (score > best.first || (score == best.first && height > room.height - 2 * kGutter)))
            best = {score, std::round(height)};
    }
    return best.second;
}

double heightFor(const Sketch& sketch, std::span<const Band> bands, const Options& options) {
    const Diagram* previous = options.previous.get();
    if (sketch.diagram.isPinned)
        return previous ? previous->columnHeight : options.folds.columnHeight;
    const auto boxes = std::ssize(sketch.diagram.boxes);
    const bool isSmallEdit = previous && !previous->isPinned && previous->room == options.room &&
                             previous->columnHeight > 0 && previous->folds.byDefault == options.folds.byDefault &&
                             previous->folds.isFolded == options.folds.isFolded &&
                             std::abs(std::ssize(previous->boxes) - boxes) <= 3 + boxes / 4;
    if (options.room.height <= 0 || bands.empty())
        return 0;
    // A small edit keeps the columns, unless others would draw it much larger.
    const double best = bestHeight(bands, options.room);
    const auto scaleAt = [&](double height) { return scaleOf(fill(bands, height), options.room); };
    return isSmallEdit && (best == 0 || scaleAt(previous->columnHeight) > 0.85 * scaleAt(best)) ? previous->columnHeight
                                                                                                : best;
}

// With straight lines and round corners.
void extendThrough(Path& path, std::span<const Point> points) {
    const auto towards = [](Point from, Point to) {
        const double length = std::hypot(to.x - from.x, to.y - from.y);
        const double share = length > 0 ? std::min(kCornerRadius / length, 0.5) : 0;
        return Point{from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share};
    };
    for (size_t index = 0; index + 1 < points.size(); ++index) {
        const Point corner = points[index];
        const Point start = towards(corner, index == 0 ? path.back() : points[index - 1]);
        path.insert(path.end(), {path.back(), start, start, corner, corner, towards(corner, points[index + 1])});
    }
    path.insert(path.end(), {path.back(), points.back(), points.back()});
}

size_t columnAt(std::span<const Column> columns, double y) {
    return std::ranges::upper_bound(columns.subspan(1), y + 0.5, {},
                                    [](const Column& column) { return column.rect.y; }) -
           columns.begin() - 1;
}

Path rerouted(const Wire& wire, std::span<const Column> columns) {
    const Path& old = wire.path;
    const size_t last = columnAt(columns, old.back().y);
    size_t index = columnAt(columns, old.front().y);
    for (Path path{old.front() + columns[index].shift};; ++index) {
        const Column& column = columns[index];
        for (size_t end = 3; end < old.size(); end += 3)
            if (old[end].y > column.rect.y + 0.5 && (index == last || old[end].y <= column.rect.bottom() + 0.5))
                extendDown(path, old[end] + column.shift);
        if (index == last)
            return path;
        const Column& next = columns[index + 1];
        const double reach = kLanePitch * column.rankOf(sourceOf(wire));
        const double below = column.rect.bottom() + column.shift.y + kGutter / 2 + reach;
        const double gutter = column.rect.right() + column.shift.x + kGutter + reach;
        const double above = columns.front().rect.y - column.bundleWidth() + reach;
        const Point end = Point{xAt(old, next.rect.y), next.rect.y} + next.shift;
        extendThrough(path, std::array<Point, 5>{
                                {{path.back().x, below}, {gutter, below}, {gutter, above}, {end.x, above}, end}});
    }
}

} // namespace

void wrapIntoColumns(Sketch& sketch, const Options& options) {
    Diagram& diagram = sketch.diagram;
    diagram.room = options.room;
    diagram.isPinned = !options.runsAcross &&
                       (options.keepsColumns ||
                        std::ranges::any_of(sketch.positions, [](const auto& place) { return place.has_value(); }));
    const std::vector<Band> bands = diagram.boxes.size() > kMostWrappedBoxes ? std::vector<Band>() : bandsOf(diagram);
    diagram.columnHeight = heightFor(sketch, bands, options);
    if (diagram.columnHeight <= 0 || bands.empty())
        return;
    const std::vector<Column> columns = fill(bands, diagram.columnHeight);
    const auto move = [&](Rect& rect) {
        const Point shift = columns[columnAt(columns, rect.y)].shift;
        rect.x += shift.x;
        rect.y += shift.y;
        return shift;
    };
    for (Frame& frame : diagram.frames)
        move(frame.rect);
    for (Box& box : diagram.boxes) {
        const Point shift = move(box.rect);
        for (std::vector<Pin>* pins : {&box.inputs, &box.outputs})
            for (Pin& pin : *pins)
                pin.at = pin.at + shift;
    }
    for (Wire& wire : diagram.wires)
        if (!wire.path.empty() && columns.size() > 1)
            wire.path = rerouted(wire, columns);
}

} // namespace tensorloom::layout
