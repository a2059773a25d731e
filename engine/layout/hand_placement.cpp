// A hand-placed box keeps its slot in the automatic layout, so that dragging it disturbs nothing else.

#include "engine/layout/level.h"
#include "engine/layout/sketch.h"

#include <cmath>

namespace tensorloom::layout {
namespace {

constexpr int kMostTries = 24; // to step clear of other boxes

constexpr int kMostDetours = 4;
constexpr double kLongestDetour = 5000; // looking along longer wires would cost time in the size of the graph

void moveTo(Box& box, Point corner) {
    const Point shift = corner - box.rect.topLeft();
    box.rect.x = corner.x;
    box.rect.y = corner.y;
    for (std::vector<Pin>* pins : {&box.inputs, &box.outputs})
        for (Pin& pin : *pins)
            pin.at = pin.at + shift;
}

// Down from one pin to another, by way of a vertical lane beside what is in the way.
Path detour(Point from, Point to, const Rect& obstacles) {
    const bool goesLeft = from.x + to.x <= 2 * obstacles.centre().x + 1;
    const double lane = goesLeft ? obstacles.x - kLaneGap : obstacles.right() + kLaneGap;
    Path path{from};
    const double top = std::clamp(obstacles.y, from.y, to.y);
    const double bottom = std::clamp(obstacles.bottom(), top, to.y);
    constexpr double kBend = 70;
    for (const Point next : {Point{from.x, std::max(from.y, top - kBend)}, Point{lane, top}, Point{lane, bottom},
                             Point{to.x, std::min(to.y, bottom + kBend)}, to})
        extendDown(path, next);
    return path;
}

class HandPlacement {
public:
    HandPlacement(Sketch& sketch, const Options& options)
        : m_sketch(sketch), m_boxes(sketch.diagram.boxes), m_wires(sketch.diagram.wires), m_options(options),
          m_hasMoved(m_boxes.size()), m_shifts(m_boxes.size()) {}

    void apply() {
        for (size_t box = 0; box < m_boxes.size(); ++box) {
            if (m_sketch.positions[box]) {
                m_boxes[box].isHandPlaced = true;
                m_boxes[box].follows = false;
                move(static_cast<int>(box), *m_sketch.positions[box]);
            }
        }
        const bool hasHandPlaced = std::ranges::contains(m_hasMoved, true);
        if (!hasHandPlaced && !std::ranges::contains(m_sketch.closesCycle, true))
            return;
        if (hasHandPlaced) {
            bringFollowers();
            bringStrays();
            clearOverlaps();
        }
        m_index = indexOfBoxes(m_boxes);
        for (size_t index = 0; index < m_wires.size(); ++index) {
            Wire& wire = m_wires[index];
            if (m_sketch.closesCycle[index] || m_shifts[wire.from.box] != m_shifts[wire.to.box])
                wire.path = route(wire);
            else
                for (Point& point : wire.path)
                    point = point + m_shifts[wire.from.box];
        }
        if (hasHandPlaced)
            refitFrames();
    }

private:
    void move(int box, Point corner) {
        m_hasMoved[box] = m_hasMoved[box] || corner != m_boxes[box].rect.topLeft();
        m_shifts[box] = m_shifts[box] + (corner - m_boxes[box].rect.topLeft());
        moveTo(m_boxes[box], corner);
    }

    // Wires are listed by their readers, from the top down, so a box has moved before those below it follow.
    void bringFollowers() {
        std::vector<bool> hasFollowed(m_boxes.size());
        const auto follow = [&](int box, int leader) {
            if (hasFollowed[box] || m_boxes[box].isHandPlaced || !m_hasMoved[leader])
                return;
            hasFollowed[box] = m_boxes[box].follows = true;
            move(box, m_boxes[box].rect.topLeft() + m_shifts[leader]);
            m_shifts[box] = m_shifts[leader]; // exactly, whatever the rounding
        };
        for (const Wire& wire : m_wires) {
            const Box& reader = m_boxes[wire.to.box];
            if (reader.follows || (m_boxes[wire.from.box].follows && !reader.op && reader.kind != BoxKind::Group))
                follow(wire.to.box, wire.from.box);
        }
        for (const Wire& wire : m_wires)
            if (m_boxes[wire.from.box].kind == BoxKind::Stub && m_boxes[wire.to.box].follows)
                follow(wire.from.box, wire.to.box);
    }

    Point startOf(const Wire& wire) const { return m_boxes[wire.from.box].outputs[wire.from.pin].at; }
    Point endOf(const Wire& wire) const { return m_boxes[wire.to.box].inputs[wire.to.pin].at; }

    std::optional<Point> previousCorner(const Box& box) const {
        const Diagram* previous = m_options.previous.get();
        if (!previous || box.kind == BoxKind::Stub || box.kind == BoxKind::Group)
            return std::nullopt;
        int index = box.kind == BoxKind::Op ? previous->boxOf(box.op) : previous->boxOf(box.tensor);
        if (box.kind == BoxKind::Output) // they are among the last boxes
            for (index = static_cast<int>(previous->boxes.size()) - 1; index >= 0; --index)
                if (previous->boxes[index].kind == BoxKind::Output && previous->boxes[index].tensor == box.tensor)
                    break;
        if (index < 0 || previous->boxes[index].kind != box.kind || previous->boxes[index].op != box.op)
            return std::nullopt;
        return previous->boxes[index].rect.topLeft();
    }

    // A box that is wired to hand-placed boxes alone has no use for its automatic place. It stays where it was, or
    // if it is new, goes next to them.
    void bringStrays() {
        std::vector<const Wire*> ties(m_boxes.size());
        std::vector<bool> isAnchored(m_boxes.size());
        for (const Wire& wire : m_wires) {
            for (const auto& [box, other] :
                 {std::pair(wire.to.box, wire.from.box), std::pair(wire.from.box, wire.to.box)}) {
                if (!m_boxes[other].isHandPlaced)
                    isAnchored[box] = true;
                else if (!ties[box] || (box == wire.to.box && ties[box]->to.box != box))
                    ties[box] = &wire;
            }
        }
        for (int box = 0; box < std::ssize(m_boxes); ++box) {
            if (!ties[box] || isAnchored[box] || m_boxes[box].isHandPlaced || m_boxes[box].follows)
                continue;
            const Point gap = endOf(*ties[box]) - startOf(*ties[box]) - Point{0, kRowGap};
            const Point corner = m_boxes[box].rect.topLeft();
            move(box, previousCorner(m_boxes[box]).value_or(ties[box]->to.box == box ? corner - gap : corner + gap));
        }
    }

    // Automatic boxes step to the right, out from under those that have moved.
    void clearOverlaps() {
        const SpatialIndex index = indexOfBoxes(m_boxes);
        std::set<int> covered;
        for (int box = 0; box < std::ssize(m_boxes); ++box)
            if (m_hasMoved[box])
                for (const int other : index.itemsIn(m_boxes[box].rect))
                    if (other != box && !m_boxes[other].isHandPlaced)
                        covered.insert(other);
        std::vector<int> displaced;
        for (const int box : covered) {
            Rect rect = m_boxes[box].rect;
            for (int tries = 0; tries < kMostTries; ++tries) {
                std::vector<int> near = index.itemsIn(rect);
                near.insert(near.end(), displaced.end() - std::min<ptrdiff_t>(std::ssize(displaced), kMostTries),
                            displaced.end());
                const auto blocker = std::ranges::find_if(
                    near, [&](int other) { return other != box && m_boxes[other].rect.touches(rect); });
                if (blocker == near.end())
                    break;
                rect.x = m_boxes[*blocker].rect.right() + kColumnGap;
            }
            move(box, rect.topLeft());
            displaced.push_back(box);
        }
    }

    // The bounds of the foreign boxes that the path runs through.
    std::optional<Rect> obstaclesOn(const Path& path, const Wire& wire) const {
        std::optional<Rect> bounds;
        const std::vector<Point> points = flatten(path);
        for (size_t point = 1; point < points.size(); ++point)
            for (const int box : m_index.itemsIn(Rect::between(points[point - 1], points[point])))
                if (box != wire.from.box && box != wire.to.box)
                    bounds = bounds.value_or(m_boxes[box].rect).united(m_boxes[box].rect);
        return bounds;
    }

    Path route(const Wire& wire) const {
        const Point from = startOf(wire);
        const Point to = endOf(wire);
        const double clearance =
            std::max(m_boxes[wire.from.box].rect.width, m_boxes[wire.to.box].rect.width) / 2 + 2 * kLaneGap;
        Path path = routeWire(from, to, clearance);
        std::optional<Rect> passed;
        for (int tries = 0; tries < kMostDetours && std::hypot(to.x - from.x, to.y - from.y) <= kLongestDetour;
             ++tries) {
            const std::optional<Rect> obstacles = obstaclesOn(path, wire);
            if (!obstacles)
                break;
            passed = passed.value_or(*obstacles).united(*obstacles);
            path = to.y > from.y
                       ? detour(from, to, *passed)
                       : routeWire(from, to, std::max(clearance, std::min(from.x, to.x) - passed->x + kLaneGap));
        }
        return path;
    }

    // A frame follows its boxes, and is left out where it would then reach over a foreign one.
    void refitFrames() {
        std::vector<Frame>& frames = m_sketch.diagram.frames;
        std::vector<std::optional<Rect>> contents(frames.size());
        std::vector<bool> hasChanged(frames.size());
        const auto include = [&](int frame, const Rect& rect, bool hasMoved) {
            if (frame >= 0) {
                contents[frame] = contents[frame].value_or(rect).united(rect);
                hasChanged[frame] = hasChanged[frame] || hasMoved;
            }
        };
        for (size_t index = 0; index < m_boxes.size(); ++index) {
            const Box& box = m_boxes[index];
            const double labelsEnd = box.labelWidth > 0 ? box.outputs.back().at.x + box.labelWidth : box.rect.x;
            include(m_sketch.boxFrames[index], box.rect.united({labelsEnd, box.rect.bottom() + 2 * kLabelDrop, 0, 0}),
                    m_hasMoved[index]);
        }
        std::vector<Frame> kept;
        for (int frame = static_cast<int>(frames.size()) - 1; frame >= 0; --frame) {
            Rect& rect = frames[frame].rect;
            if (hasChanged[frame]) {
                rect = contents[frame]->grown(kFramePadding);
                rect = rect.united({rect.x, contents[frame]->y - kFrameHeader, 0, 0});
            }
            include(m_sketch.frameParents[frame], rect, hasChanged[frame]);
            if (std::ranges::all_of(m_index.itemsIn(rect), [&](int box) { return isWithin(box, frame); }))
                kept.push_back(frames[frame]);
        }
        frames.assign(kept.rbegin(), kept.rend());
    }

    bool isWithin(int box, int frame) const {
        int around = m_sketch.boxFrames[box];
        while (around > frame)
            around = m_sketch.frameParents[around];
        return around == frame;
    }

    Sketch& m_sketch;
    std::vector<Box>& m_boxes;
    std::vector<Wire>& m_wires;
    const Options& m_options;
    std::vector<bool> m_hasMoved; // by box, from its automatic place
    std::vector<Point> m_shifts;  // likewise
    SpatialIndex m_index;
};

} // namespace

void applyHandPlacement(Sketch& sketch, const Options& options) {
    HandPlacement(sketch, options).apply();
}

} // namespace tensorloom::layout
