#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <span>
#include <string_view>

namespace tensorloom {

// "Conv 'stem'", or "Conv that makes 'y'" for an op without a name.
std::string describe(const Model& model, OpId op);
// The op's name, or else its first result's.
std::string displayName(const Model& model, OpId op);
Diagnostic problemAt(const Model& model, OpId op, std::string message, Severity severity = Severity::Error);
Diagnostic problemAt(const Model& model, TensorId tensor, std::string message, Severity severity = Severity::Error);

// The graph's inputs, weights and results, each once.
std::vector<TensorId> tensorsOf(const Model& model, GraphId graph);
// Linear in the size of the graph.
TensorId findTensor(const Model& model, GraphId graph, std::string_view name);
OpId findOp(const Model& model, GraphId graph, std::string_view name);

bool isDefined(const Tensor& tensor);
bool isOutput(const Model& model, TensorId tensor); // of its own graph, or of a body within it
bool isUnused(const Model& model, TensorId tensor); // no op reads it, and it is no output; true of none
// The inputs that a run must be given: those without data.
std::vector<Declaration> fedInputs(const Model& model);
// The data of weights, or the value of the Constant op that makes the tensor; null for all else.
Stored constantOf(const Model& model, TensorId tensor);
Stored valueOfConstantOp(const Attribute& attribute);

// Whether training may change the tensor: floating-point weights, but for running statistics, quantisation
// scales, scalars and operands that only configure an op. The user's choice overrides this.
bool isParameter(const Model& model, TensorId tensor);

std::vector<GraphId> bodiesOf(const Op& op);
// `graph`, then every body within it.
std::vector<GraphId> withBodies(const Model& model, GraphId graph);
std::vector<GraphId> allGraphs(const Model& model);
// In all graphs; a function's count once.
int64_t storedOpCount(const Model& model);

// The outer tensors that an op's bodies read, each once.
std::vector<TensorId> capturedBy(const Model& model, OpId op);
// All that must exist for an op to run: its wired operands, then what its bodies read.
std::vector<TensorId> readsOf(const Model& model, OpId op);
// `op` itself or the op around it that lies in `graph`; nothing where there is none.
OpId enclosingOpIn(const Model& model, OpId op, GraphId graph);

const Function* calledFunction(const Model& model, const Op& op);
// The function that holds `graph`, directly or through bodies.
const Function* enclosingFunction(const Model& model, GraphId graph);
// The owner of a body, or every call of a function.
std::vector<OpId> callSitesOf(const Model& model, GraphId graph);

// The opsets that apply inside `graph`.
std::span<const Opset> opsetsAt(const Model& model, GraphId graph);
// 0 for a domain that is not imported.
int64_t opsetVersion(std::span<const Opset> opsets, std::string_view domain = {});

} // namespace tensorloom
