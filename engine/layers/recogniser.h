#pragma once

#include "engine/layers/flow.h"
#include "engine/layers/layer.h"

#include <deque>

namespace tensorloom::layers {

// One layer that has been found. A larger one may yet take it in.
struct Unit {
    const LayerDef* def = nullptr; // null once it has been taken in
    TensorId input;                // before any glue
    TensorId output;
    LayerSettings settings;
    std::vector<OpId> ops; // the first is the one that it was found by
    std::vector<LayerWeights> weights;
    LayerSides sides;

    bool is(const LayerDef& kind) const { return def == &kind; }
};

// What the records of the catalogue work with: the flow of one graph, and which of its ops have been claimed.
class Recogniser : public Flow {
public:
    using Flow::Flow;

    // The data ops that no layer has claimed, as they are reached.
    auto freeOps() const {
        return order() | std::views::filter([this](OpId op) { return isFree(op); });
    }
    bool isFree(OpId op) const { return isData(op) && !unitOf(op); }
    std::vector<Unit*> unitsOf(const LayerDef& def);
    std::deque<Unit>& units() { return m_units; }

    Unit* unitOf(OpId op) const { return placeOf(op) < 0 ? nullptr : m_unitOf[placeOf(op)]; }
    // The layer of that kind whose output the tensor is, or which alone reads it; both past glue.
    Unit* before(TensorId tensor, const LayerDef& def) const;
    Unit* after(TensorId tensor, const LayerDef& def) const;

    Unit& add(const LayerDef& def, OpId op);
    // These two also take the glue that lies between. The unit's output becomes that of its last op.
    void take(Unit& unit, OpId op);
    void take(Unit& unit, Unit& part);
    // Each op, with the whole of its layer if it has one.
    void takeAll(Unit& unit, std::span<const OpId> ops);
    // The free ops that read only the unit's data and pass the test, and those after them.
    void takeFollowers(Unit& unit, const std::function<bool(OpId)>& joins);
    // The sums and products with one number for each channel that follow. Says whether one was a sum.
    bool takeScalesAndBias(Unit& unit);
    // Lists these as the unit's weights, with the bias and the scale that are among its ops.
    void noteWeights(Unit& unit, std::string role, TensorId main, TensorId bias = {}) const;

    enum class Reach { No, AndStop, AndBeyond };
    // `seeds`, and the ops above them that serve nothing else, as far as `reaches` allows. Layers count as wholes.
    std::vector<OpId> privateCone(std::span<const OpId> seeds, const std::function<Reach(OpId)>& reaches) const;

    // Whether it sums, or multiplies, and does nothing else but requantise.
    bool isSum(OpId op) const;
    bool isTimes(OpId op) const;
    // Of an op with two operands of which one is data: the other.
    TensorId otherOperand(OpId op) const;

private:
    std::deque<Unit> m_units;
    std::vector<Unit*> m_unitOf = std::vector<Unit*>(order().size()); // by place
};

// "a · b", without the parts that are empty.
std::string dotted(std::initializer_list<std::string> parts);

} // namespace tensorloom::layers
