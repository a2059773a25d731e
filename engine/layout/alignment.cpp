#include "engine/layout/alignment.h"

#include <numeric>

namespace tensorloom::layout {
namespace {

std::vector<double> spread(std::span<const Rect> rects, const Rect& bounds, double Rect::* start, double Rect::* size) {
    std::vector<size_t> order(rects.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](size_t index) { return rects[index].*start; });
    double room = bounds.*size;
    for (const Rect& rect : rects)
        room -= rect.*size;
    std::vector<double> starts(rects.size());
    double next = bounds.*start;
    for (const size_t index : order) {
        starts[index] = next;
        next += rects[index].*size + room / static_cast<double>(std::max<size_t>(1, rects.size() - 1));
    }
    return starts;
}

} // namespace

std::vector<Point> align(std::span<const Rect> rects, Alignment how) {
    if (rects.empty())
        return {};
    Rect bounds = rects[0];
    for (const Rect& rect : rects)
        bounds = bounds.united(rect);
    const std::vector<double> across = spread(rects, bounds, &Rect::x, &Rect::width);
    const std::vector<double> down = spread(rects, bounds, &Rect::y, &Rect::height);
    std::vector<Point> corners;
    for (size_t index = 0; index < rects.size(); ++index) {
        const Rect& rect = rects[index];
        Point& corner = corners.emplace_back(rect.topLeft());
        switch (how) {
        case Alignment::Left: corner.x = bounds.x; break;
        case Alignment::Centre: corner.x = bounds.centre().x - rect.width / 2; break;
        case Alignment::Right: corner.x = bounds.right() - rect.width; break;
        case Alignment::Top: corner.y = bounds.y; break;
        case Alignment::Bottom: corner.y = bounds.bottom() - rect.height; break;
        case Alignment::SpreadAcross: corner.x = across[index]; break;
        case Alignment::SpreadDown: corner.y = down[index]; break;
        }
    }
    return corners;
}

} // namespace tensorloom::layout
