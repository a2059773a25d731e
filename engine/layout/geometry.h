#pragma once

#include <algorithm>
#include <vector>

namespace tensorloom::layout {

// In canvas units; y grows downwards.
struct Point {
    double x = 0;
    double y = 0;

    Point operator+(Point other) const { return {x + other.x, y + other.y}; }
    Point operator-(Point other) const { return {x - other.x, y - other.y}; }
    bool operator==(const Point&) const = default;
};

struct Size {
    double width = 0;
    double height = 0;

    bool operator==(const Size&) const = default;
};

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    static Rect between(Point a, Point b) {
        return {std::min(a.x, b.x), std::min(a.y, b.y), std::max(a.x, b.x) - std::min(a.x, b.x),
                std::max(a.y, b.y) - std::min(a.y, b.y)};
    }

    double right() const { return x + width; }
    double bottom() const { return y + height; }
    Point topLeft() const { return {x, y}; }
    Point centre() const { return {x + width / 2, y + height / 2}; }
    bool isEmpty() const { return width <= 0 || height <= 0; }

    // Edges count as inside.
    bool contains(Point point) const {
        return x <= point.x && point.x <= right() && y <= point.y && point.y <= bottom();
    }
    bool touches(const Rect& other) const {
        return x <= other.right() && other.x <= right() && y <= other.bottom() && other.y <= bottom();
    }

    Rect grown(double margin) const { return {x - margin, y - margin, width + 2 * margin, height + 2 * margin}; }
    Rect united(const Rect& other) const {
        return between({std::min(x, other.x), std::min(y, other.y)},
                       {std::max(right(), other.right()), std::max(bottom(), other.bottom())});
    }
    bool operator==(const Rect&) const = default;
};

// Cubic Bézier segments end to end: the start, then two control points and an end for each.
using Path = std::vector<Point>;

// A wire that leaves `from` downwards and arrives at `to` from above. Where `to` is higher, it loops back beside
// the two, `clearance` away from them. It knows nothing of other boxes, and takes constant time.
Path routeWire(Point from, Point to, double clearance = 110);

// Continues a path that is heading down, with a straight line or an S-curve.
void extendDown(Path& path, Point to);

// Points along the path, close enough to stand for it in hit tests and measurements.
std::vector<Point> flatten(const Path& path);
double distanceTo(const Path& path, Point point);

} // namespace tensorloom::layout
