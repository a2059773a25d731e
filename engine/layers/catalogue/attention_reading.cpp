// Attention is found from its middle, a softmax between two products or one fused op, and then grows outwards over
// all that serves it alone, up to its projections. So masks, scales, caches and rotations may take any form.

#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

#include <unordered_set>

namespace tensorloom::layers {
namespace {

using Reach = Recogniser::Reach;

constexpr size_t kMostScoreOps = 24; // between a product and the softmax

struct Middle {
    OpId first; // it meets queries and keys
    OpId last;  // it weighs the values
    OpId softmax;
    TensorId queries;
    TensorId keys;
    TensorId values;
};

bool isProjection(const Unit* unit) {
    return unit && (unit->is(kDense) || (unit->is(kConv) && elementCount(unit->settings.sizes("kernel")) == 1));
}

// The nearest product of two pieces of data, by way of light ops only.
OpId productNear(const Recogniser& found, OpId softmax, bool isAbove) {
    std::vector reached{softmax};
    for (size_t next = 0; next < reached.size() && next < kMostScoreOps; ++next) {
        std::vector<OpId> neighbours =
            isAbove ? std::vector<OpId>() : found.dataReaders(found.model[reached[next]].result(0));
        for (const TensorId operand : isAbove ? found.dataOperands(reached[next]) : std::vector<TensorId>())
            neighbours.push_back(found.producerOf(operand));
        for (const OpId op : neighbours) {
            const Unit* unit = found.unitOf(op);
            if (op && !unit && found.model[op].is(Trait::Product))
                return op;
            if (op && (!unit || unit->is(kActivation)) && !found.model[op].is(Trait::SharesOut) &&
                !std::ranges::contains(reached, op))
                reached.push_back(op);
        }
    }
    return {};
}

std::optional<Middle> middleAt(const Recogniser& found, OpId id) {
    const Op& op = found.model[id];
    if (op.is(Trait::Attends)) {
        const auto dataOr = [&](int operand) {
            return found.isData(op.operand(operand)) ? op.operand(operand) : op.operand(0);
        };
        return Middle{id, id, {}, op.operand(0), dataOr(1), dataOr(2)};
    }
    const OpId first = op.is(Trait::SharesOut) ? productNear(found, id, true) : OpId{};
    const OpId last = first ? productNear(found, id, false) : OpId{};
    if (!last || found.dataOperands(first).empty() || found.dataOperands(last).size() != 2)
        return std::nullopt;
    const std::vector<TensorId> scored = found.dataOperands(first);
    const std::vector<TensorId> weighed = found.dataOperands(last);
    const bool valuesComeFirst = found.placeOf(found.maker(weighed[0])) < found.placeOf(id) &&
                                 found.placeOf(found.maker(weighed[1])) >= found.placeOf(id);
    return Middle{first, last, id, found.model[first].operand(0), scored.back(), weighed[valuesComeFirst ? 0 : 1]};
}

class AttentionReader {
public:
    AttentionReader(Recogniser& found, const Middle& middle) : m_found(found), m_middle(middle) {
        const auto reaches = [&](OpId op) {
            const Unit* unit = found.unitOf(op);
            if (isProjection(unit))
                return Reach::AndStop;
            if (unit) // a norm of queries or keys, or a cap on the scores
                return (unit->is(kNorm) && isAfterProjection(unit->input)) ||
                               (unit->is(kActivation) && found.placeOf(op) > found.placeOf(middle.first))
                           ? Reach::AndBeyond
                           : Reach::No;
            return found.isLookup(op) || familyOf(found.model[op]) != OpFamily::Layer || op == middle.first ||
                           found.model[op].is(Trait::Product) || found.model[op].type.contains("Rotary")
                       ? Reach::AndBeyond
                       : Reach::No;
        };
        m_cone = hasOwnWeights() ? std::vector{middle.last} : found.privateCone(std::array{middle.last}, reaches);
        // Some add a second term, for the distances that the weights fall on.
        if (const OpId sum = found.next(found.model[middle.last].result(0));
            !std::ranges::contains(m_cone, middle.first) && found.isSum(sum) && found.isFree(sum))
            m_cone = found.privateCone(std::array{sum}, reaches);
        m_members.insert(m_cone.begin(), m_cone.end());
    }

    // False where the scores are read elsewhere too.
    bool isWhole() const { return m_members.contains(m_middle.first); }

    void claim() {
        Unit* queries = projectionOf(m_middle.queries);
        Unit* keys = projectionOf(m_middle.keys);
        Unit* values = projectionOf(m_middle.values);
        LayerSettings settings = readForm(queries, keys);
        for (const auto& [unit, role] : {std::pair{queries, "queries"}, {keys, "keys"}, {values, "values"}})
            if (unit && !unit->weights.empty())
                unit->weights.front().role = unit == queries && unit == keys  ? "queries, keys and values"
                                             : unit == keys && unit == values ? "keys and values"
                                                                              : role;
        const auto widthOf = [](const Unit* unit, const char* side) { return unit ? unit->settings.integer(side) : 0; };
        const int64_t queryWidth = widthOf(queries, "outputs");
        const int64_t keyWidth = widthOf(keys, "outputs");
        const bool areFused = queries && queries == keys;
        const TensorId input = queries ? queries->input : m_found.source(m_middle.queries);
        const bool marksQueries = queries && keys && values && values->input != keys->input;

        Unit& attention = m_found.add(kAttention, m_middle.last);
        attention.input = input;
        if (settings.has("cross") && keys)
            attention.sides["context"] = keys->input;
        if (hasOwnWeights())
            m_found.noteWeights(attention, "queries, keys and values", m_found.matrixOf(m_middle.last));
        readCache(attention, "keys", m_middle.keys);
        readCache(attention, "values", m_middle.values);
        m_found.takeAll(attention, m_cone);
        const auto isMovement = [&](OpId op) { return m_found.isFree(op) && m_found.isMovement(op); };
        m_found.takeFollowers(attention, isMovement);
        int64_t joinedWidth = 0;
        if (Unit* out = outputProjection(attention)) {
            joinedWidth = widthOf(out, "inputs");
            if (!out->weights.empty())
                out->weights.front().role = "output";
            m_found.take(attention, *out);
            m_found.takeFollowers(attention, isMovement);
        }
        m_found.takeAll(attention, m_found.privateCone(attention.ops, [&](OpId op) {
            return isMovement(op) && m_found.rankOf(m_found.model[op].result(0)) > 1 &&
                           m_found.dataOperands(op).size() <= 2
                       ? Reach::AndBeyond
                       : Reach::No;
        }));

        // DETR adds positions to what becomes queries and keys, in every layer.
        if (marksQueries)
            m_found.takeAll(attention, m_found.privateCone(attention.ops, [&](OpId op) {
                return m_found.isFree(op) && m_found.isSum(op) ? Reach::AndStop : Reach::No;
            }));

        readSizes(settings,
                  joinedWidth > 0 ? joinedWidth
                  : areFused      ? queryWidth / 3
                                  : queryWidth,
                  areFused         ? -queryWidth
                  : keys == values ? keyWidth / 2
                                   : keyWidth);
        readWindows(settings, attention);
        readMasks(settings, attention);
        attention.settings = settings;
    }

private:
    bool hasOwnWeights() const {
        return !m_middle.softmax && m_found.matrixOf(m_middle.last) == m_found.model[m_middle.last].operand(1) &&
               m_found.matrixOf(m_middle.last);
    }

    bool isAfterProjection(TensorId tensor) const {
        const OpId above = m_found.maker(tensor);
        const bool isPart = above && m_found.isFree(above) && m_found.isMovement(above);
        return isProjection(m_found.unitOf(isPart ? m_found.maker(m_found.model[above].operand(0)) : above));
    }

    Unit* projectionOf(TensorId tensor) const {
        std::vector reached{m_found.producerOf(tensor)};
        for (size_t next = 0; next < reached.size(); ++next) {
            if (!m_members.contains(reached[next]))
                continue;
            if (isProjection(m_found.unitOf(reached[next])))
                return m_found.unitOf(reached[next]);
            for (const TensorId operand : m_found.dataOperands(reached[next]))
                if (!std::ranges::contains(reached, m_found.producerOf(operand)))
                    reached.push_back(m_found.producerOf(operand));
        }
        return nullptr;
    }

    Unit* outputProjection(const Unit& attention) const {
        Unit* dense = m_found.after(m_found.model[m_middle.last].result(0), kAttention)
                          ? nullptr
                          : m_found.after(attention.output, kDense);
        for (const OpId op : dense ? std::span<const OpId>() : std::span(attention.ops))
            if (m_found.placeOf(op) >= m_found.placeOf(m_middle.last))
                for (const OpId reader : m_found.dataReaders(m_found.model[op].result(0)))
                    if (isProjection(m_found.unitOf(reader)) &&
                        m_found.dataReaders(m_found.model[op].result(0)).size() == 1)
                        dense = m_found.unitOf(reader);
        return dense;
    }

    LayerSettings readForm(const Unit* queries, const Unit* keys) const {
        LayerSettings settings;
        const Op& last = m_found.model[m_middle.last];
        bool readsCache = false;
        for (const OpId op : m_cone) {
            const Op& each = m_found.model[op];
            if (each.type.contains("Rotary") || each.integer("do_rotary") != 0 || isRotation(op))
                settings.set("positions", "rotary");
            if (const Unit* unit = m_found.unitOf(op); unit && unit->is(kNorm))
                settings.set("norm", "of queries and keys");
            for (const TensorId operand : m_found.unitOf(op) ? std::vector<TensorId>() : m_found.dataOperands(op))
                readsCache = readsCache || (m_found.model[m_found.source(operand)].isInput &&
                                            m_found.rankOf(m_found.source(operand)) >= 4 &&
                                            (!m_middle.softmax || m_found.isMovement(op)));
        }
        if (readsCache)
            settings.set("cache", "yes");
        if (last.integer("is_causal") != 0 || last.integer("unidirectional") != 0)
            settings.set("causal", "yes");
        const Unit* values = projectionOf(m_middle.values);
        if (queries &&
            (keys ? keys->input != queries->input && (!values || !isSummedInto(values->input, queries->input))
                  : readsCache))
            settings.set("cross", "yes");
        return settings;
    }

    void readCache(Unit& attention, const std::string& role, TensorId tensor) const {
        for (size_t step = 0; step < kMostScoreOps && m_members.contains(m_found.producerOf(tensor)); ++step) {
            const std::vector<TensorId> operands = m_found.dataOperands(m_found.producerOf(tensor));
            if (operands.size() == 2 && m_found.model[operands[0]].isInput && isOutput(m_found.model, tensor)) {
                attention.sides["past " + role] = operands[0];
                attention.sides["present " + role] = tensor;
            }
            tensor = operands.empty() ? TensorId{} : operands.back();
        }
    }

    // Follows the scores to the softmax, past whatever is added to them or picks among them.
    void readMasks(LayerSettings& settings, Unit& attention) const {
        std::vector scores{m_middle.first};
        for (size_t next = 0; m_middle.softmax && next < scores.size() && next < kMostScoreOps; ++next) {
            const OpId id = scores[next];
            for (const OpId reader : m_found.dataReaders(m_found.model[id].result(0)))
                if (m_found.placeOf(reader) < m_found.placeOf(m_middle.softmax))
                    scores.push_back(reader);
            for (const TensorId other : next == 0 ? std::vector<TensorId>() : m_found.model[id].operands) {
                if (!other || m_found.rankOf(other) < 2 || std::ranges::contains(scores, m_found.producerOf(other)))
                    continue;
                const int64_t heads = settings.integer("heads");
                const OpId lookup = m_found.maker(other);
                if (m_found.isSum(id) &&
                    (heads > 1 ? m_found.sizeOf(other, -3) == heads : lookup && m_found.isLookup(lookup))) {
                    settings.set("positions", "relative");
                    if (lookup && m_found.isLookup(lookup))
                        attention.weights.push_back(
                            {"distances", m_found.weightsBehind(m_found.model[lookup].operand(0))});
                    continue;
                }
                if (m_found.isSum(id))
                    attention.sides["mask"] = uncut(other);
                if (isCausal(other))
                    settings.set("causal", "yes");
            }
        }
    }

    // A shared mask is often cut to the length that it has already.
    TensorId uncut(TensorId mask) const {
        const auto slice = match({m_found.model}, "Slice(whole, ...)"_pattern, mask);
        return slice && !m_found.isFixed((*slice)["whole"]) ? (*slice)["whole"] : mask;
    }

    // Whether it is made from a triangle, or by asking which of two places comes first.
    bool isCausal(TensorId mask) const {
        constexpr size_t kMostMaskTensors = 96;
        std::vector reached{mask};
        for (size_t next = 0; next < reached.size() && next < kMostMaskTensors; ++next) {
            if (const Stored data = constantOf(m_found.model, reached[next])) {
                const Shape& shape = data->shape();
                if (shape.size() > 1 && shape.back() > 1 && shape.back() == shape[shape.size() - 2] && data->load() &&
                    data->size() > 0 && data->load()->elementText(1) != data->load()->elementText(shape.back()))
                    return true;
            }
            const OpId id = m_found.producerOf(reached[next]);
            if (!id || m_found.isData(id) || m_found.model[id].reads(OperandRole::Measured, 0))
                continue;
            const Op& op = m_found.model[id];
            if (match({m_found.model}, "Trilu|Less|Greater|LessOrEqual|GreaterOrEqual"_pattern, id) &&
                m_found.rankOf(op.result(0)) > 1 &&
                (!m_found.numberIn(op.operand(1)) || isFloat(m_found.shapes.type(op.result(0)).element)))
                return true;
            for (const TensorId operand : op.operands)
                if (operand && m_found.rankOf(operand) > 1 && !std::ranges::contains(reached, operand))
                    reached.push_back(operand);
        }
        return false;
    }

    // Whether `sum` is `part`, or it plus something, such as positions.
    bool isSummedInto(TensorId part, TensorId sum) const {
        const OpId op = m_found.producerOf(sum);
        return part == sum ||
               (m_found.isSum(op) && std::ranges::contains(m_found.dataOperands(op), part,
                                                           [&](TensorId each) { return m_found.source(each); }));
    }

    // x · cos + turned x · sin, before the scores.
    bool isRotation(OpId op) const {
        const std::vector<TensorId> operands = m_found.dataOperands(op);
        return m_found.placeOf(op) < m_found.placeOf(m_middle.first) && m_found.isFree(op) && m_found.isSum(op) &&
               operands.size() == 2 &&
               std::ranges::all_of(operands, [&](TensorId term) { return m_found.isTimes(m_found.maker(term)); });
    }

    // Widths are those of all heads together, and 0 where they are not known. A negative one is of all three.
    void readSizes(LayerSettings& settings, int64_t queryWidth, int64_t keyWidth) const {
        const Op& last = m_found.model[m_middle.last];
        int64_t heads = last.integer("q_num_heads", last.integer("num_heads"));
        const int rank = m_found.rankOf(m_middle.queries);
        int64_t size = heads > 0 && rank < 4 ? queryWidth / heads : m_found.sizeOf(m_middle.queries, -1).value_or(0);
        if (const std::optional<int64_t> valueSize = m_found.sizeOf(last.result(0), -1);
            heads == 0 && rank == 4 && m_found.sizeOf(m_middle.queries, 1))
            heads = *m_found.sizeOf(m_middle.queries, 1);
        else if (heads == 0 && valueSize > 0 && queryWidth > 0 && queryWidth % *valueSize == 0)
            heads = queryWidth / *valueSize;
        heads = std::max<int64_t>(heads, 1);
        size = size > 0 ? size : queryWidth / heads;
        settings.set("heads", heads);
        if (size > 0)
            settings.set("head_size", size);
        keyWidth = keyWidth < 0 ? (-keyWidth - heads * size) / 2 : keyWidth;
        const int64_t keyHeads = last.integer("kv_num_heads", size > 0 && keyWidth % size == 0 ? keyWidth / size : 0);
        if (keyHeads > 0 && keyHeads < heads)
            settings.set("kv_heads", keyHeads);
    }

    // A picture is cut into windows by giving it two axes for each of its own.
    void readWindows(LayerSettings& settings, const Unit& attention) const {
        const bool isCut = std::ranges::any_of(attention.ops, [&](OpId op) {
            return m_found.rankOf(m_found.model[op].result(0)) == 6 &&
                   m_found.placeOf(op) > m_found.placeOf(m_middle.last);
        });
        const int64_t tokens = m_found.sizeOf(m_middle.queries, -2).value_or(0);
        if (const int64_t side = std::llround(std::sqrt(tokens)); isCut && side > 0 && side * side == tokens)
            settings.set("window", Shape{side, side});
    }

    Recogniser& m_found;
    Middle m_middle;
    std::vector<OpId> m_cone;
    std::unordered_set<OpId> m_members;
};

// Masks and tables of positions that several layers read look like data until those layers are known.
void setAsideMasks(Recogniser& found) {
    std::unordered_set<OpId> shallow; // no layer lies above them
    for (const OpId op : found.freeOps()) {
        const auto isShallow = [&](TensorId operand) {
            return !found.producerOf(operand) || shallow.contains(found.producerOf(operand));
        };
        if (familyOf(found.model[op]) != OpFamily::Layer && !found.model[op].is(Trait::SharesOut) &&
            bodiesOf(found.model[op]).empty() && std::ranges::all_of(found.dataOperands(op), isShallow))
            shallow.insert(op);
    }
    for (const OpId op : found.order() | std::views::reverse) {
        const auto isAside = [&](TensorId result) {
            const auto isSideReader = [&](OpId reader) {
                const Unit* unit = found.unitOf(reader);
                return unit && unit->is(kAttention) && !found.isGlue(reader) && !found.matrixOf(reader) &&
                       found.source(result) != unit->input;
            };
            return !result || (!isOutput(found.model, result) && !found.model[result].readers.empty() &&
                               std::ranges::all_of(found.dataReaders(result), isSideReader));
        };
        if (shallow.contains(op) && std::ranges::all_of(found.model[op].results, isAside))
            found.setAside(op);
    }
}

} // namespace

void recogniseAttention(Recogniser& found) {
    for (const OpId op : found.freeOps())
        if (const std::optional<Middle> middle = middleAt(found, op))
            if (AttentionReader reader(found, *middle); reader.isWhole())
                reader.claim();
    if (!found.unitsOf(kAttention).empty())
        setAsideMasks(found);
}

} // namespace tensorloom::layers
