#include "engine/export/web_page.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/layout/diagram.h"
#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"

#include <nlohmann/json.hpp>

namespace tensorloom {
namespace {

using Json = nlohmann::json;

constexpr unsigned char kPage[] = {
#include "web_page.html.inc"
};

class PageData {
public:
    PageData(const Model& model, const Bindings& chosen)
        : m_model(model), m_symbolic(inferShapes(model)), m_sizes(previewSizes(model, m_symbolic, chosen)),
          m_shapes(inferShapes(model, {.bindings = m_sizes.values})), m_plan(planSchedule(model, m_shapes)) {
        for (int step = 0; const OpId op : m_plan ? m_plan->order : std::vector<OpId>())
            m_steps[op] = step++;
    }

    Json of(const std::string& title) {
        const Cost total = totalCost(m_model, m_shapes).known;
        const LayerTree tree = findLayers(m_model, m_model.mainGraph, m_symbolic);
        return {{"title", title},
                {"ops", m_model.main().ops.size()},
                {"parameters", total.parameters},
                {"work", total.multiplyAdds.number().value_or(0)},
                {"sizes", m_sizes.values},
                {"inputs", endsOf(tree, fedInputs(m_model))},
                {"outputs", endsOf(tree, m_model.main().outputs)},
                {"memory", m_plan ? m_plan->bytesByPlace() : std::vector<int64_t>()},
                {"unknown", m_plan ? m_plan->unknownSizes.size() : 0},
                {"boxes", boxesOf(tree, tree.top)}};
    }

private:
    std::string shapeOf(TensorId tensor) const {
        const std::optional<Dims>& dims = m_shapes.type(tensor).dims;
        return dims ? dimsText(*dims) : "";
    }

    // An end is [name, type, the numbers of the boxes that it is wired to].
    Json endsOf(const LayerTree& tree, const std::vector<Declaration>& ends) const {
        Json all = Json::array();
        for (const auto& [name, tensor] : layout::namedBundlesOf(m_model, ends)) {
            std::set<int> boxes;
            if (const OpId maker = m_model[tensor].producer.op; tree.boxOf(maker))
                boxes.insert(tree.boxByOp[maker.index]);
            for (const Port reader : m_model[tensor].readers)
                if (m_model[tensor].isInput && tree.boxOf(reader.op) &&
                    !m_model[reader.op].reads(OperandRole::Measured, reader.index))
                    boxes.insert(tree.boxByOp[reader.op.index]);
            all.push_back({name, m_shapes.type(tensor).text(), boxes});
        }
        return all;
    }

    // An op is [type, name, shape, step]. A box knows those that it reads by their numbers.
    Json boxesOf(const LayerTree& tree, std::span<const int> boxes) {
        constexpr size_t kMostBoxes = 200'000; // nested calls could multiply without end
        Json all = Json::array();
        for (const int index : boxes) {
            const LayerBox& box = tree.boxes[index];
            const Cost cost = costOf(m_model, m_shapes, tree.opsOf(box));
            Json json{{"number", index},
                      {"kind", box.def->kind},
                      {"family", lowerCase(nameOf(box.family))},
                      {"title", box.title},
                      {"summary", box.summary},
                      {"help", box.def->help},
                      {"module", box.path},
                      {"badge", box.quantisation},
                      {"shape", box.def == &kPlumbing ? "" : shapeOf(outputOf(m_model, tree, box))},
                      {"parameters", cost.parameters},
                      {"work", cost.multiplyAdds.number().value_or(0)},
                      {"children", boxesOf(tree, box.children)}};
            for (const LayerDef::Setting& setting : box.def->settings)
                if (box.settings.has(setting.name))
                    json["settings"].push_back({setting.label, box.settings.text(setting.name)});
            for (const LayerWeights& weights : box.weights)
                json["weights"].push_back(
                    {weights.role, weights.unpacked.empty() ? shapeOf(weights.tensor) : shapeText(weights.unpacked)});
            std::set<int> reads;
            for (const OpId op : box.children.empty() ? tree.opsOf(box) : std::span<const OpId>()) {
                json["ops"].push_back({m_model[op].type, displayName(m_model, op), shapeOf(m_model[op].result(0)),
                                       m_steps.contains(op) ? m_steps.at(op) : -1});
                for (const TensorId read : readsOf(m_model, op))
                    if (const OpId maker = m_model[read].producer.op; tree.boxOf(maker) && tree.boxOf(maker) != &box &&
                                                                      !tree.onlyConfigures[read.index] &&
                                                                      !m_model[op].reads(OperandRole::Measured, 0))
                        reads.insert(tree.boxByOp[maker.index]);
            }
            json["reads"] = reads;
            for (const auto& inside : box.inside)
                if (inside->layers > 0 && m_boxes < kMostBoxes) {
                    m_boxes += inside->boxes.size();
                    json["bodies"].push_back({titleOfBody(m_model, inside->graph), boxesOf(*inside, inside->top)});
                }
            all.push_back(std::move(json));
        }
        return all;
    }

    const Model& m_model;
    Shapes m_symbolic;
    PreviewSizes m_sizes;
    Shapes m_shapes;
    Result<Plan> m_plan;
    std::unordered_map<OpId, int> m_steps;
    size_t m_boxes = 0;
};

} // namespace

Result<std::string> webPageOf(const Model& model, const std::string& title, const Bindings& sizes) {
    return attempt([&] {
        constexpr std::string_view kSlot = "MODEL_AS_JSON";
        std::string data;
        // Without a <, no name can end the element that holds the data.
        for (const char letter : PageData(model, sizes).of(title).dump(-1, ' ', false, Json::error_handler_t::replace))
            data += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
        std::string page(std::begin(kPage), std::end(kPage));
        return page.replace(page.find(kSlot), kSlot.size(), data);
    });
}

} // namespace tensorloom
