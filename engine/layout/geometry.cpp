#include "engine/layout/geometry.h"

#include <cmath>
#include <limits>

namespace tensorloom::layout {
namespace {

constexpr double kSameColumn = 0.01;

double distanceToLine(Point point, Point from, Point to) {
    const Point along = to - from;
    const Point offset = point - from;
    const double squared = along.x * along.x + along.y * along.y;
    const double share = squared > 0 ? std::clamp((offset.x * along.x + offset.y * along.y) / squared, 0.0, 1.0) : 0;
    return std::hypot(offset.x - share * along.x, offset.y - share * along.y);
}

bool isVertical(const Path& path, size_t start) {
    return std::all_of(path.begin() + start, path.begin() + start + 4,
                       [&](Point point) { return std::abs(point.x - path[start].x) < kSameColumn; });
}

} // namespace

void extendDown(Path& path, Point to) {
    if (std::abs(to.x - path.back().x) < kSameColumn) {
        if (std::abs(to.y - path.back().y) < kSameColumn && path.size() > 1)
            return;
        if (path.size() >= 4 && isVertical(path, path.size() - 4))
            path.resize(path.size() - 3);
    }
    const Point from = path.back();
    const double reach = (to.y - from.y) * 0.7;
    path.insert(path.end(), {{from.x, from.y + reach}, {to.x, to.y - reach}, to});
}

Path routeWire(Point from, Point to, double clearance) {
    constexpr double kTurn = 36;
    const double sideways = std::abs(to.x - from.x);
    if (to.y >= from.y) {
        const double reach = std::max((to.y - from.y) * 0.6, std::min(kTurn, sideways / 3));
        return {from, {from.x, from.y + reach}, {to.x, to.y - reach}, to};
    }
    const double lane = sideways > 2 * clearance ? (from.x + to.x) / 2 : std::min(from.x, to.x) - clearance;
    const double middle = (from.y + to.y) / 2;
    return {from,
            {from.x, from.y + kTurn},
            {lane, from.y + kTurn},
            {lane, from.y},
            {lane, middle},
            {lane, middle},
            {lane, to.y},
            {lane, to.y - kTurn},
            {to.x, to.y - kTurn},
            to};
}

std::vector<Point> flatten(const Path& path) {
    constexpr int kSteps = 12;
    std::vector<Point> points(path.begin(), path.begin() + std::min<size_t>(path.size(), 1));
    for (size_t start = 0; start + 3 < path.size(); start += 3) {
        const Point* p = &path[start];
        for (int step = isVertical(path, start) ? kSteps : 1; step <= kSteps; ++step) {
            const double t = static_cast<double>(step) / kSteps;
            const double s = 1 - t;
            const auto blend = [&](double Point::* axis) {
                return s * s * s * p[0].*axis + 3 * s * t * (s * p[1].*axis + t * p[2].*axis) + t * t * t * p[3].*axis;
            };
            points.push_back({blend(&Point::x), blend(&Point::y)});
        }
    }
    return points;
}

double distanceTo(const Path& path, Point point) {
    const std::vector<Point> points = flatten(path);
    double nearest = std::numeric_limits<double>::infinity();
    for (size_t index = 1; index < points.size(); ++index)
        nearest = std::min(nearest, distanceToLine(point, points[index - 1], points[index]));
    return nearest;
}

} // namespace tensorloom::layout
