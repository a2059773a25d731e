#pragma once

// Small graphs in ONNX's text syntax, and short ways to ask about them. A failure throws, which fails the test.

#include "engine/graph/model.h"

#include <string>
#include <vector>

namespace tensorloom::test {

// The text may start with a header of its own.
Snapshot parse(const std::string& graph, int64_t opset = kNewDocumentOpset);
// Text to append to a graph: a function in the domain `local`.
std::string function(const std::string& definition, int64_t opset = kNewDocumentOpset);

TensorId tensorNamed(const Model& model, const std::string& name);
OpId producerOf(const Model& model, const std::string& tensor);

std::string opTypes(const Model& model);                           // "Conv Relu"
std::string typeOf(const Model& model, const std::string& tensor); // "f32 batch×3"
std::string problemsOf(const Model& model);                        // one to a line

Array floats(Shape shape, const std::vector<float>& values);

// The outputs for the given inputs, or for seeded random ones.
Result<std::vector<Value>> tryRun(const Snapshot& model, const std::vector<Value>& inputs = {});
std::vector<Value> run(const Snapshot& model, const std::vector<Value>& inputs = {});

std::string valuesText(const Value& value); // "1 2 3"
bool isClose(const Array& got, const Array& wanted, double tolerance = 1e-4);

} // namespace tensorloom::test
