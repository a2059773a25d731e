#pragma once

#include "engine/commands/edit.h"

#include <random>

namespace tensorloom::test {

// Makes up edits: any command of the registry on any ops and tensors, whether it makes sense there or not.
class Meddler {
public:
    explicit Meddler(uint32_t seed) : m_random(seed) {}

    Edit editFor(const Snapshot& model);
    uint32_t below(size_t end) { return m_random() % end; }

private:
    Argument argumentFor(const Snapshot& model, std::string_view name, std::string_view type);
    Argument settingsFor(const Snapshot& model, std::string_view name);

    template <class Items>
    Items::value_type pick(const Items& items) {
        return items.empty() ? typename Items::value_type{} : items[below(items.size())];
    }

    std::mt19937 m_random;
    GraphId m_graph; // that the present edit is in
};

} // namespace tensorloom::test
