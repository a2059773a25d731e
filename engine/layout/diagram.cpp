#include "engine/layout/diagram.h"

namespace tensorloom::layout {

int Diagram::boxAt(Point point) const {
    const std::vector<int> found = boxIndex.itemsIn({point.x, point.y, 0, 0});
    return found.empty() ? -1 : found.back();
}

int Diagram::wireAt(Point point, double tolerance) const {
    int nearest = -1;
    for (const int wire : wireIndex.itemsIn(Rect{point.x, point.y, 0, 0}.grown(tolerance))) {
        const double distance = distanceTo(wires[wire].path, point);
        if (distance < tolerance || (nearest < 0 && distance == tolerance)) {
            nearest = wire;
            tolerance = distance;
        }
    }
    return nearest;
}

int Diagram::frameAt(Point point) const {
    const std::vector<int> found = frameIndex.itemsIn({point.x, point.y, 0, 0});
    return found.empty() ? -1 : found.back();
}

} // namespace tensorloom::layout
