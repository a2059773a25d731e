#pragma once

// Tensorloom's C++ API: build a graph, evaluate it, differentiate it and train it. This is the only installed header.
// Failures throw Error. A graph and its tensors belong to one thread at a time.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tensorloom::api {

class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

using Shape = std::vector<std::int64_t>;

// Row-major numbers, which are converted to and from a tensor's element type.
struct Array {
    Shape shape;
    std::vector<double> values;
};

enum class Type {
    Float32,
    Float64,
    Int64,
    Bool,
    Float16,
    BFloat16,
    Int8,
    Int16,
    Int32,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Complex64,
    Complex128,
    Float8E4M3FN,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    Float8E8M0,
    Float4E2M1,
    Int4,
    UInt4,
    Int2,
    UInt2,
    String
};

// Row-major elements in their own type, which cross without a copy. Those narrower than a byte have a byte each, and
// a String is a std::string.
struct Elements {
    Type type = Type::Float32;
    Shape shape;
    const void* data = nullptr;
    std::shared_ptr<const void> owner; // keeps `data` alive; without one, the caller does, and weights take a copy
};

enum class Initialiser { Zeros, Ones, Glorot, He };

using Size = std::variant<std::int64_t, std::string>; // a number, or a name such as "batch"
using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>>;
using Attributes = std::map<std::string, Attribute>;

struct GraphState;

// A cheap handle on a tensor of one graph. Nothing is computed until it is evaluated.
class Tensor {
public:
    std::string name() const;
    // Throws where another tensor has the name.
    const Tensor& setName(const std::string& name) const;

    // The gradient of the sum of this tensor's elements with respect to `of`; zeros where it does not depend on it.
    Tensor grad(const Tensor& of) const;
    // The same values, through which no gradient flows.
    Tensor detach() const;
    // The same values, computed only after `others`, even if nothing else needs those.
    Tensor dependsOn(const std::vector<Tensor>& others) const;
    // Applies a function to the whole array, which must keep its shape. It has no gradient, and cannot be exported.
    Tensor map(std::function<Array(const Array&)> function) const;

    // Hooks. Each is called whenever an evaluation computes this tensor.
    const Tensor& onValue(std::function<void(const Array&)> hook) const;
    const Tensor& printValue(const std::string& label) const;
    const Tensor& printShape(const std::string& label) const;

private:
    friend struct GraphState;
    Tensor(std::shared_ptr<GraphState> graph, std::uint32_t id) : m_graph(std::move(graph)), m_id(id) {}

    std::shared_ptr<GraphState> m_graph;
    std::uint32_t m_id;
};

// Any op of ONNX at the graph's opset, or a registered one, with its first result or with `count` of them.
Tensor apply(const std::string& op, const std::vector<Tensor>& operands, const Attributes& attributes = {});
std::vector<Tensor> applyForAll(const std::string& op, const std::vector<Tensor>& operands, int count,
                                const Attributes& attributes = {});

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& a, double b);
Tensor operator-(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
Tensor operator/(const Tensor& a, double b);
Tensor operator+(double a, const Tensor& b);
Tensor operator-(double a, const Tensor& b);
Tensor operator*(double a, const Tensor& b);
Tensor operator/(double a, const Tensor& b);

// An op of the program's own, on floating-point operands. Its one result has their element type.
struct CustomOp {
    std::string name;
    std::function<Shape(const std::vector<Shape>& operands)> shape;
    std::function<Array(const std::vector<Array>& operands)> kernel;
    // Optional. Builds the gradient of each operand from `seed`, that of the result. Its tensors last only for the
    // call.
    std::function<std::vector<Tensor>(const std::vector<Tensor>& operands, const Tensor& result, const Tensor& seed)>
        gradient;
};

// For the rest of the program. Throws where the name is taken.
void registerOp(CustomOp op);

// The names and meanings are those of `tensorloom-cli train`.
struct TrainingOptions {
    std::string loss = "automatic";
    std::string optimiser = "adam";
    double rate = 0.003;
    std::int64_t epochs = 20;
    std::int64_t batch = 32;
    double validation = 0.2;
    std::uint32_t seed = 0;
};

// Of the held-out examples after one epoch, or of the others where none are held out.
struct Epoch {
    double loss = 0;
    std::optional<double> accuracy;
};

struct Given {
    Tensor tensor;
    Array value;
};

struct GivenElements {
    Tensor tensor;
    Elements value;
};

// Copies of a Graph are handles on the same one.
class Graph {
public:
    Graph();
    static Graph open(const std::filesystem::path& path);

    Tensor input(const std::string& name, const std::vector<Size>& shape, Type type = Type::Float32);
    Tensor parameter(const std::string& name, const Array& value, Type type = Type::Float32);
    // Seeded by its name. A matrix is taken to be inputs × outputs, and more axes to be a convolution's filters.
    Tensor parameter(const std::string& name, const Shape& shape, Initialiser initialiser);
    Tensor constant(const Array& value, Type type = Type::Float32);
    // A parameter or, where it is not to be trained, a constant.
    Tensor weights(const std::string& name, const Elements& value, bool isTrained = true);
    Tensor find(const std::string& name) const;
    void addOutput(const Tensor& tensor);
    // Gives a parameter or a constant other elements.
    void assign(const Tensor& weights, const Array& value);

    // One run, of just the ops between what is given and what is wanted. Any tensor can be given.
    std::vector<Array> evaluate(const std::vector<Tensor>& wanted, const std::vector<Given>& given = {}) const;
    // The same, with each value in its tensor's own type.
    std::vector<Elements> run(const std::vector<Tensor>& wanted, const std::vector<GivenElements>& given = {}) const;

    // Fits the parameters so that the first output predicts the targets. `data` is a built-in set or a file.
    // A run that diverges keeps the last good weights, and throws.
    std::vector<Epoch> train(const std::string& data, const TrainingOptions& options = {});
    std::vector<Epoch> train(const Array& inputs, const Array& targets, const TrainingOptions& options = {});

    // A checked, standard ONNX model of what the outputs need.
    void exportTo(const std::filesystem::path& path) const;

private:
    std::shared_ptr<GraphState> m_state;
};

} // namespace tensorloom::api
