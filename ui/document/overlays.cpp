#include "ui/document/overlays.h"

namespace tensorloom::ui {

void Overlays::show(const QString& owner, Overlay overlay) {
    if (!m_owners.contains(owner)) {
        m_owners << owner;
        m_overlays.emplace_back();
    }
    m_overlays[m_owners.indexOf(owner)] = std::make_shared<const Overlay>(std::move(overlay));
    emit changed();
}

void Overlays::hide(const QString& owner) {
    const qsizetype index = m_owners.indexOf(owner);
    if (index < 0)
        return;
    m_owners.removeAt(index);
    m_overlays.erase(m_overlays.begin() + index);
    emit changed();
}

const Overlay* Overlays::of(const QString& owner) const {
    const qsizetype index = m_owners.indexOf(owner);
    return index < 0 ? nullptr : m_overlays[index].get();
}

} // namespace tensorloom::ui
