#pragma once

#include "bindings/cpp/tensorloom.h"
#include "engine/autodiff/gradients.h"
#include "engine/autodiff/term.h"
#include "engine/runtime/session.h"

namespace tensorloom::api {

inline constexpr std::string_view kHostDomain = "tensorloom.host";

// What the handles of one graph share.
struct GraphState : std::enable_shared_from_this<GraphState> {
    explicit GraphState(const Snapshot& model) { reset(model); }
    // For a custom op's gradient, which adds to the backward pass that is being built.
    explicit GraphState(autodiff::Builder& borrowed) : builder(&borrowed) {}

    // Throws where the tensors belong to several graphs.
    static GraphState& of(const std::vector<Tensor>& tensors);
    TensorId idOf(const Tensor& tensor) const;
    Tensor handle(TensorId tensor) { return {shared_from_this(), tensor.index}; }

    // Every change goes through here or reset().
    autodiff::Builder& change();
    void reset(const Snapshot& model);
    const Snapshot& snapshot();
    ElementType elementOf(TensorId tensor);
    Tensor add(const std::string& type, const std::vector<Tensor>& operands, autodiff::Attributes attributes = {});

    autodiff::Builder* builder = nullptr;
    std::unordered_map<TensorId, ElementType> elements;
    std::map<TensorId, std::map<TensorId, TensorId>> gradients; // by loss
    std::multimap<TensorId, std::function<void(const Array&)>> hooks;
    std::vector<std::shared_ptr<const void>> hostFunctions;
    std::unique_ptr<Session> session; // of the snapshot

private:
    Shapes m_noShapes;
    std::unique_ptr<ModelEdit> m_edit;
    std::unique_ptr<autodiff::Builder> m_ownBuilder;
    Snapshot m_snapshot; // null since a change
};

tensorloom::Array toEngine(const Array& array, ElementType type);
Array fromEngine(const tensorloom::Array& array);

// Runs `work`, and throws the API's Error in place of the engine's.
template <class Work>
auto guarded(Work&& work) {
    try {
        return std::forward<Work>(work)();
    } catch (const tensorloom::Error& error) {
        throw Error(error.diagnostic().text());
    }
}

// The ops behind dependsOn() and map(), in kHostDomain. `After` hands on its first operand.
void registerHostOps();
// The attribute of a `Map` that calls `function`, for as long as `graph` lives.
tensorloom::Attribute hostFunctionFor(GraphState& graph, std::function<Array(const Array&)> function);

} // namespace tensorloom::api
