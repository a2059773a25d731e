#pragma once

#include "engine/graph/model.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

namespace tensorloom {

// Makes a snapshot's successor through primitive edits, which keep producers and readers consistent.
// They enforce nothing else: a half-wired graph, or one with a cycle, is a legal document.
// A reference into model() may be stale after the next edit.
class ModelEdit {
public:
    explicit ModelEdit(Snapshot base);

    const Model& model() const { return m_model; }

    // Puts the ops of rewired graphs in a valid order, as far as cycles allow, and publishes the result.
    Snapshot finish();

    // `wanted` if no tensor (or op) has that name, else with a number added. The name is then taken.
    std::string uniqueTensorName(std::string_view wanted);
    std::string uniqueOpName(std::string_view wanted);

    GraphId addGraph(std::string name);
    // Takes its bodies with it.
    void removeGraph(GraphId graph);

    // The name is used as given.
    TensorId addTensor(GraphId graph, std::string name);
    TensorId addWeights(GraphId graph, std::string name, Stored data);
    // Null makes it a plain tensor again.
    void setData(TensorId tensor, Stored data);
    void renameTensor(TensorId tensor, std::string name);
    // Unwires its readers and its producer, and takes it out of inputs, outputs and weights.
    void removeTensor(TensorId tensor);
    // Rewires every reader and every output from one tensor to the other. Names stay with their tensors.
    void replaceTensor(TensorId from, TensorId to);

    // Adds `op` with the operands, results and bodies that it names. Its results must have no producer yet.
    // With `beside`, it is placed before that op in the file and shares its rank in creation order.
    OpId addOp(GraphId graph, Op op, OpId beside = {});
    // Takes its bodies with it. Results that are still read or are outputs stay, undefined; the rest go.
    void removeOp(OpId op);
    void setOperand(OpId op, int index, TensorId tensor);
    void setOperands(OpId op, const std::vector<TensorId>& operands);
    // The former result, if any, is left without a producer.
    void setResult(OpId op, int index, TensorId tensor);
    void setResults(OpId op, const std::vector<TensorId>& results);
    void setOpType(OpId op, std::string type, std::string domain = {});
    void renameOp(OpId op, std::string name);
    void setAttribute(OpId op, std::string_view name, AttributeValue value);
    void removeAttribute(OpId op, std::string_view name);

    void setInputs(GraphId graph, std::vector<Declaration> inputs);
    void setOutputs(GraphId graph, std::vector<Declaration> outputs);
    void addInput(GraphId graph, TensorId tensor, ValueType type);
    void addOutput(GraphId graph, TensorId tensor, ValueType type = {});
    void setStoredTypes(GraphId graph, std::vector<Declaration> types);

    void setOpset(std::string_view domain, int64_t version);

    // For what no wire depends on: annotations, unmodelled parts, functions' headers, the IR version.
    Op& change(OpId op) { return m_model.ops.change(op); }
    Tensor& change(TensorId tensor) { return m_model.tensors.change(tensor); }
    Graph& change(GraphId graph) { return m_model.graphs.change(graph); }
    Model& changeModel() { return m_model; }

    // Drops removed ops and weights from their graphs' lists, and moves ops added `beside` others into place.
    // Until then model()'s lists hold removed ids, which keeps a long run of removals linear. finish() does it too.
    void tidy();

private:
    // The names that this edit has given out or used, which the model's index lacks.
    struct NamePool {
        std::unordered_set<std::string> taken;
        uint32_t gathered = 0; // items from this index on are not in `taken` yet
        std::unordered_map<std::string, int> nextNumber;

        template <class Table>
        std::string take(std::string_view wanted, const Table& table, const NameIndex& index);
    };

    void sortRewiredGraphs();
    void unlinkReader(TensorId tensor, Port reader);
    void adoptBodies(OpId op);

    Snapshot m_base; // keeps shared items shared, so that none is changed in place
    Model m_model;
    std::set<GraphId> m_rewired;
    std::set<GraphId> m_untidy;
    std::unordered_map<OpId, std::vector<OpId>> m_placedBefore;
    NamePool m_tensorNames;
    NamePool m_opNames;
};

} // namespace tensorloom
