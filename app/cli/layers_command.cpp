#include "app/cli/commands.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/layers/layer_tree.h"
#include "engine/shapes/symbols.h"

namespace tensorloom::cli {
namespace {

class LayerPrinter {
public:
    explicit LayerPrinter(const Call& call)
        : m_model(*call.model), m_shapes(inferShapes(m_model, {.bindings = call.sizes})),
          m_sizes(previewSizes(m_model, m_shapes, call.sizes)),
          m_tree(findLayers(m_model, m_model.mainGraph, m_shapes)) {}

    Json json() {
        Json boxes = jsonOf(m_tree, m_tree.top);
        Json unread = Json::array();
        for (const OpId op : m_model.main().ops)
            if (makesLiteral(m_model, op) && !isConstantOp(m_model[op]) && !m_listed.contains(op))
                unread.push_back(displayName(m_model, op));
        if (!unread.empty())
            boxes.push_back({{"kind", kOps.kind},
                             {"title", "Weights"},
                             {"ops", unread},
                             {"children", Json::array()},
                             {"settings", Json::object()}});
        return {{"layers", boxes}};
    }

    void print() {
        Rows rows{{"Layer", "", "Result", "Parameters", "Multiply-adds"}};
        addRows(m_tree, m_tree.top, "", rows);
        const TotalCost total = totalCost(m_model, m_shapes);
        rows.push_back({"All", counted(std::ssize(m_model.main().ops), "op"), "",
                        withSeparators(total.known.parameters), workText(total.known.multiplyAdds)});
        printTable(rows);
        printAssumed(m_sizes.assumed, m_sizes.values);
    }

private:
    // Weights that are handed on by an Identity go with their first reader.
    Json namesOf(std::span<const OpId> ops) {
        Json names = displayNames(m_model, ops);
        for (const OpId op : ops)
            for (const TensorId read : readsOf(m_model, op))
                if (const OpId maker = m_model[read].producer.op;
                    maker && m_model[maker].graph == m_model[op].graph && isIdentity(m_model[maker]) &&
                    makesLiteral(m_model, maker) && m_listed.insert(maker).second)
                    names.push_back(displayName(m_model, maker));
        return names;
    }

    Json jsonOf(const LayerTree& tree, std::span<const int> boxes) {
        const bool isInner = tree.graph != m_model.mainGraph;
        Json all = Json::array();
        for (const int index : boxes) {
            const LayerBox& box = tree.boxes[index];
            const Cost cost = costOf(m_model, m_shapes, tree.opsOf(box));
            const bool isOp = box.def == &kOneOp;
            Json json{{"kind", !box.inside.empty() ? "call"
                               : isOp && isInner   ? kOps.kind
                                                   : box.def->kind},
                      {"title", box.title},
                      {"ops", Json::array()},
                      {"children", jsonOf(tree, box.children)},
                      {"settings", Json::object()},
                      {"summary", box.summary},
                      {"module", box.path},
                      {"quantisation", box.quantisation},
                      {"parameters", cost.parameters},
                      {"multiply_adds", toJson(cost.multiplyAdds)}};
            if (box.children.empty())
                json[isInner ? "inner_ops" : "ops"] = namesOf(tree.opsOf(box));
            for (const auto& [name, value] : box.settings.all())
                std::visit([&](const auto& each) { json["settings"][name] = each; }, value);
            for (const auto& inside : box.inside)
                for (Json& child : hasRoomFor(*inside) ? jsonOf(*inside, inside->top) : Json::array())
                    json["children"].push_back(std::move(child));
            all.push_back(std::move(json));
        }
        return all;
    }

    // Nested calls could multiply without end.
    bool hasRoomFor(const LayerTree& inside) {
        constexpr size_t kMostInnerBoxes = 100'000;
        return (m_innerBoxes += inside.boxes.size()) <= kMostInnerBoxes;
    }

    std::string workText(const Dim& multiplyAdds) const {
        const std::optional<int64_t> work = multiplyAdds.evaluate(m_sizes.values);
        return !work ? "?" : *work > 0 ? countText(static_cast<double>(*work)) : "";
    }

    // A formula that is too long to read gives way to its value.
    std::string shapeOf(Dims dims) const {
        constexpr size_t kLongestFormula = 16;
        for (Dim& size : dims)
            if (size.text().size() > kLongestFormula && !size.symbolName())
                size =
                    size.evaluate(m_sizes.values).transform([](int64_t value) { return Dim(value); }).value_or(Dim());
        return dimsText(dims);
    }

    // A stack shows one of its instances, and the figures of them all.
    void addRows(const LayerTree& tree, std::span<const int> boxes, const std::string& indent, Rows& rows) {
        for (const int index : boxes) {
            const LayerBox& box = tree.boxes[index];
            const Cost cost = costOf(m_model, m_shapes, tree.opsOf(box));
            const bool isStack = box.def == &kStack;
            const LayerBox& shown = isStack ? tree.boxes[box.children.back()] : box;
            const std::string summary = box.def == &kPlumbing ? counted(box.size(), "op") : shown.summary;
            const std::optional<Dims>& dims = m_shapes.type(outputOf(m_model, tree, box)).dims;
            rows.push_back(
                {indent + box.title + (isStack ? text(" × {}", box.children.size()) : ""),
                 summary + (shown.children.empty() && !box.quantisation.empty() ? " [" + box.quantisation + "]" : ""),
                 dims && box.def != &kPlumbing ? shapeOf(*dims) : "",
                 cost.parameters > 0 ? withSeparators(cost.parameters) : "", workText(cost.multiplyAdds)});
            addRows(tree, shown.children, indent + "  ", rows);
            for (const auto& inside : shown.inside) {
                if (inside->layers == 0)
                    continue;
                if (shown.inside.size() > 1)
                    rows.push_back({indent + "  " + titleOfBody(m_model, inside->graph), "", "", "", ""});
                if (hasRoomFor(*inside))
                    addRows(*inside, inside->top, indent + (shown.inside.size() > 1 ? "    " : "  "), rows);
            }
        }
    }

    const Model& m_model;
    Shapes m_shapes;
    PreviewSizes m_sizes;
    LayerTree m_tree;
    std::set<OpId> m_listed;
    size_t m_innerBoxes = 0;
};

} // namespace

void addLayersCommand(CLI::App& app) {
    addCommand(app, "layers", "Show the model as layers, with their shapes and parameters", [](const Call& call) {
        LayerPrinter printer(call);
        call.wantsJson ? printJson(printer.json()) : printer.print();
    });
}

} // namespace tensorloom::cli
