#pragma once

#include "engine/base/ids.h"
#include "ui/kit/theme.h"

#include <QColor>
#include <QObject>

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

namespace tensorloom::ui {

// What a panel has the canvas draw over the graph: tints and words on ops and wires, and a legend for them.
// Ids that the graph on show lacks are ignored. An invalid colour is no tint.
struct Overlay {
    struct OpMark {
        QString label; // on the box's upper edge
        QColor tint;
        double weight = 0; // a folded group shows its heaviest mark, unless there is `markOfGroup`
    };
    struct TensorMark {
        QString label; // in place of the shape, on the wire or in the row of weights
        QColor tint;
        QString gradient; // on the other side of the wire
    };
    struct Key {
        QColor colour;
        QString meaning;
    };

    std::unordered_map<OpId, OpMark> ops;
    std::unordered_map<TensorId, TensorMark> tensors;
    std::function<OpMark(std::span<const OpId> ops)> markOfGroup;
    std::unordered_map<TensorId, QColor> sources; // tints for the boxes of inputs and weights
    bool dimsOtherOps = false;
    bool isBeneath = false; // every other overlay wins over it
    QString title;          // of the legend
    std::vector<Key> legend;
};

using OverlayList = std::vector<std::shared_ptr<const Overlay>>;

// A document's overlays, one for each owner. Where two mark the same thing, the owner that came later wins.
class Overlays : public QObject {
    Q_OBJECT
public:
    // Replaces the owner's last one.
    void show(const QString& owner, Overlay overlay);
    void hide(const QString& owner);

    // Null where the owner shows none.
    const Overlay* of(const QString& owner) const;
    const OverlayList& all() const { return m_overlays; }

signals:
    void changed();

private:
    QStringList m_owners;
    OverlayList m_overlays;
};

} // namespace tensorloom::ui
