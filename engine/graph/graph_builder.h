#pragma once

#include "engine/graph/model_edit.h"
#include "engine/tensor/stored_array.h"

namespace tensorloom {

// Adds ops and constants at one place of an edit, and names what it makes.
class GraphBuilder {
public:
    struct Site {
        GraphId graph;
        std::string stem; // of the names of new tensors
        std::shared_ptr<const OpAnnotations> annotations;
        OpId beside;
        bool namesOps = false; // for ops that the user will work with: "cast", which makes "cast_out"
    };

    GraphBuilder(ModelEdit& edit, Site first) : site(std::move(first)), m_edit(edit) {}

    ModelEdit& edit() const { return m_edit; }
    const Model& model() const { return m_edit.model(); }

    TensorId addTensor(std::string_view role);
    TensorId addConstant(std::string_view role, Array value);

    // `type` may start with a domain and a dot. Operands and results at the end that name nothing are dropped.
    OpId addInto(std::vector<TensorId> results, std::string_view type, std::vector<TensorId> operands,
                 std::vector<Attribute> attributes = {});
    // With one new result, which it returns.
    TensorId addOp(std::string_view type, std::vector<TensorId> operands, std::vector<Attribute> attributes = {});
    void castInto(TensorId result, TensorId operand, ElementType type);
    // Makes a tensor that has no producer the result of a Constant op.
    void stateInto(TensorId result, Stored value);

    Site site;

private:
    ModelEdit& m_edit;
};

} // namespace tensorloom
