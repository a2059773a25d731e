#include "engine/export/dot.h"

#include "engine/compute/unicode.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/shapes/inference.h"

#include <unordered_set>

namespace tensorloom {
namespace {

// Graphviz 2.42 rejects 16 KB of a quoted string without a backslash, and nobody reads so much in a box.
std::string shortened(std::string name) {
    constexpr size_t kMostBytes = 1000;
    if (name.size() <= kMostBytes)
        return name;
    size_t end = kMostBytes;
    while ((name[end] & 0xC0) == 0x80)
        --end;
    return name.substr(0, end) + "…";
}

// For a quoted label, in which Graphviz gives a meaning to backslashes and to HTML's entities.
std::string escaped(std::string_view name) {
    std::string result;
    for (const char letter : shortened(validUtf8(name))) {
        if (letter == '"' || letter == '\\')
            result += {'\\', letter};
        else if (letter == '&')
            result += "&amp;";
        else
            result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
    return result;
}

class DotWriter {
public:
    DotWriter(const Model& model, GraphId graph, const Shapes* shapes)
        : m_model(model), m_graph(graph), m_shapes(shapes) {}

    std::string write() {
        const Graph& graph = m_model[m_graph];
        for (const Declaration& input : graph.inputs)
            if (!m_model[input.tensor].data)
                sourceOf(input.tensor);
        for (const OpId op : graph.ops)
            if (!makesLiteral(m_model, op))
                addOp(op);
        for (size_t index = 0; index < graph.outputs.size(); ++index) {
            addEnd(text("out{}", index), graph.outputs[index].tensor);
            addWire(graph.outputs[index].tensor, text("out{}", index));
        }
        return text(
            "digraph \"{}\" {{\n"
            "  graph [ordering=in];\n"
            "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#f3f4f7\", color=\"#9aa1b1\", "
            "fontname=Helvetica, fontsize=11];\n"
            "  edge [color=\"#7b8497\", fontcolor=\"#5d6678\", fontname=Helvetica, fontsize=9, arrowsize=0.6];\n"
            "{}{}}}\n",
            escaped(graph.name), m_nodes, m_edges);
    }

private:
    void addEnd(const std::string& id, TensorId tensor) {
        m_nodes += text("  {} [label=\"{}\", shape=oval, fillcolor=\"#dcecf7\"];\n", id, escaped(m_model[tensor].name));
    }

    std::string sourceOf(TensorId id) {
        const Tensor& tensor = m_model[id];
        if (tensor.producer.op && tensor.graph == m_graph && !isLiteral(m_model, id))
            return text("op{}", tensor.producer.op.index);
        std::string node = text("tensor{}", id.index);
        if (m_sources.insert(id).second)
            addEnd(node, id);
        return node;
    }

    void addWire(TensorId tensor, const std::string& to) {
        const bool isLabelled = m_shapes && m_shapes->type(tensor).isKnown();
        m_edges += text("  {} -> {}{};\n", sourceOf(tensor), to,
                        isLabelled ? text(" [label=\" {}\"]", escaped(m_shapes->type(tensor).text())) : "");
    }

    void addOp(OpId id) {
        const Op& op = m_model[id];
        const std::string node = text("op{}", id.index);
        std::string label = escaped(op.type) + (op.name.empty() ? "" : "\\n" + escaped(op.name));
        for (const TensorId tensor : readsOf(m_model, id)) {
            if (const Stored value = literalValue(m_model, tensor))
                label += text("\\n{}: {}", escaped(m_model[tensor].name), shapeText(value->shape()));
            else
                addWire(tensor, node);
        }
        m_nodes += text("  {} [label=\"{}\"];\n", node, label);
    }

    const Model& m_model;
    GraphId m_graph;
    const Shapes* m_shapes;
    std::string m_nodes;
    std::string m_edges;
    std::unordered_set<TensorId> m_sources; // those that have a node
};

} // namespace

std::string dotText(const Model& model, GraphId graph, const Shapes* shapes) {
    return DotWriter(model, graph, shapes).write();
}

} // namespace tensorloom
