// A large table that Gather reads is stored in int8, with a scale for each column. Only the rows read are restored.

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/precision/converter.h"

#include <cmath>

namespace tensorloom {
namespace {

constexpr int64_t kLeastInTable = 1 << 16;

class TableConverter final : public Converter {
public:
    TableConverter(Snapshot model, std::unique_ptr<Converter> others)
        : m_model(std::move(model)), m_others(std::move(others)) {
        for (const OpId id : m_model->main().ops) {
            const Op& op = (*m_model)[id];
            if (match({*m_model}, "Gather"_pattern, id) && op.integer("axis") == 0 && op.result(0) &&
                !isLiteral(*m_model, op.operand(1)) && (m_tables.contains(op.operand(0)) || round(op.operand(0))))
                m_lookups.insert(id);
        }
    }

    bool changes(OpId op) const override { return m_lookups.contains(op) || m_others->changes(op); }

    void convert(ModelEdit& edit, const std::set<OpId>& kept) const override {
        m_others->convert(edit, kept);
        std::map<TensorId, TensorId> added;
        for (const OpId id : m_lookups) {
            if (kept.contains(id))
                continue;
            const Op& op = (*m_model)[id];
            const Table& table = m_tables.at(op.operand(0));
            const std::string& name = (*m_model)[op.operand(0)].name;
            if (!added.contains(op.operand(0)))
                added[op.operand(0)] = edit.addWeights(op.graph, edit.uniqueTensorName(name + ".int8"), table.levels);
            GraphBuilder builder(edit, {.graph = op.graph, .stem = name, .beside = id});
            const TensorId rows = builder.addTensor("rows");
            edit.setOperand(id, 0, added[op.operand(0)]);
            edit.setResult(id, 0, rows);
            builder.addInto({op.result(0)}, "DequantizeLinear", {rows, builder.addConstant("scale", table.steps)},
                            {{"axis", int64_t{-1}}});
        }
    }

private:
    struct Table {
        Stored levels;
        Array steps;
    };

    bool round(TensorId tensor) {
        const Stored stored = literalValue(*m_model, tensor);
        if (!stored || stored->type() != ElementType::Float32 || stored->shape().size() != 2 ||
            stored->size() < kLeastInTable)
            return false;
        const Array weights = orFail(stored->load());
        const std::span values = weights.values<float>();
        if (!std::ranges::all_of(values, [](float weight) { return std::isfinite(weight); }))
            return false;
        const int64_t width = weights.shape()[1];
        std::vector<float> steps(width, 1e-20F);
        for (const auto row : values | std::views::chunk(width))
            for (auto&& [step, weight] : std::views::zip(steps, row))
                step = std::max(step, std::abs(weight) / 127);
        Array levels(ElementType::Int8, weights.shape());
        for (auto&& [index, level] : std::views::enumerate(levels.writable<int8_t>()))
            level = static_cast<int8_t>(std::nearbyint(values[index] / steps[index % width]));
        m_tables[tensor] = {store(levels), Array::list(steps)};
        return true;
    }

    Snapshot m_model;
    std::unique_ptr<Converter> m_others;
    std::map<TensorId, Table> m_tables;
    std::set<OpId> m_lookups;
};

} // namespace

std::unique_ptr<Converter> withTablesInBytes(const Snapshot& model, std::unique_ptr<Converter> others) {
    return std::make_unique<TableConverter>(model, std::move(others));
}

} // namespace tensorloom
