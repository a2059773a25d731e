#pragma once

#include "engine/layout/geometry.h"

#include <vector>

namespace tensorloom::layout {

// Finds the items that touch an area, in time that follows their number. An item may have several rectangles.
class SpatialIndex {
public:
    struct Entry {
        Rect rect;
        int item = 0;
    };

    SpatialIndex() = default;
    explicit SpatialIndex(std::vector<Entry> entries);

    // Ascending, each once.
    std::vector<int> itemsIn(const Rect& area) const;

private:
    std::vector<Entry> m_entries;
    std::vector<std::vector<Rect>> m_tiers; // each rectangle bounds a run of those in the tier before
};

} // namespace tensorloom::layout
