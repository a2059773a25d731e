#include "tests/engine/targets/cpu/random_networks.h"

#include "engine/graph/model_edit.h"
#include "engine/shapes/inference.h"
#include "tests/support/graphs.h"

#include <random>

namespace tensorloom::test {
namespace {

std::string list(const Shape& numbers) {
    std::vector<std::string> words;
    for (const int64_t number : numbers)
        words.push_back(std::to_string(number));
    return "[" + joined(words) + "]";
}

// Layers are proposed without much care, and those that inference objects to are dropped.
class Writer {
public:
    explicit Writer(uint32_t seed) : m_random(seed) {
        const Shape shape = oneOf<Shape>({{upTo(2), width(), upTo(13), upTo(13)},
                                          {upTo(3), upTo(20), width()},
                                          {1, width(), 8 + upTo(12), 8 + upTo(12)}});
        m_tensors.push_back({leaf(shape), shape});
    }

    void addLayer() {
        using Layer = std::string (Writer::*)();
        const Draft before = m_draft;
        std::tie(m_x, m_shape) = m_tensors[m_tensors.size() - (upTo(5) == 1 ? upTo(std::ssize(m_tensors)) : 1)];
        const Layer layer =
            oneOf<Layer>({&Writer::convolution, &Writer::convolution, &Writer::pool, &Writer::product,
                          &Writer::activation, &Writer::activation, &Writer::arithmetic, &Writer::arithmetic,
                          &Writer::movement, &Writer::movement, &Writer::norm, &Writer::reduction, &Writer::attention});
        const std::string result = (this->*layer)();
        const Snapshot model = parse(graphText(result));
        const Shapes shapes = inferShapes(*model);
        const Shape shape = shapes.type(tensorNamed(*model, result)).shape().value_or(Shape{});
        if (shapes.firstError() || shape.size() < 2 || elementCount(shape) == 0 || elementCount(shape) > 40'000)
            m_draft = before;
        else
            m_tensors.emplace_back(result, shape);
    }

    RandomNetwork finish() {
        RandomNetwork network{graphText(m_tensors.back().first)};
        ModelEdit edit(parse(network.text));
        for (const auto& [name, array] : m_draft.leaves) {
            const TensorId tensor = tensorNamed(edit.model(), name);
            if (name == m_tensors.front().first || upTo(5) == 1)
                network.request.given[tensor] = array;
            else
                edit.setData(tensor, store(array));
        }
        network.model = edit.finish();
        network.request.wanted = {tensorNamed(*network.model, m_tensors.back().first)};
        for (const OpId op : network.model->main().ops)
            if (upTo(15) == 1 && (*network.model)[op].result(0) != network.request.wanted.front())
                network.request.wanted.push_back((*network.model)[op].result(0));
        return network;
    }

private:
    struct Draft {
        std::vector<std::pair<std::string, Array>> leaves;
        std::string body;
    };

    int64_t upTo(int64_t most) { return 1 + static_cast<int64_t>(m_random() % most); }
    int64_t axis() { return upTo(std::ssize(m_shape)) - 1; }
    int64_t width() { return oneOf<int64_t>({1, 3, 8, 16, 19, 32, 40, 70}); }
    template <class T>
    T oneOf(const std::vector<T>& choices) {
        return choices[m_random() % choices.size()];
    }
    std::string word(const std::vector<std::string>& choices) { return oneOf(choices); }
    Shape perSpatialAxis(int64_t least, int64_t most, size_t each = 1) {
        Shape numbers((m_shape.size() - 2) * each);
        std::ranges::generate(numbers, [&] { return least - 1 + upTo(most - least + 1); });
        return numbers;
    }

    std::string graphText(const std::string& output) const {
        std::vector<std::string> inputs;
        for (const auto& [name, array] : m_draft.leaves)
            inputs.push_back(text("float{} {}", list(array.shape()), name));
        return text("g ({}) => ({}) {{\n{}}}", joined(inputs), output, m_draft.body);
    }

    std::string leaf(const Shape& shape, float spread = 1, float middle = 0) {
        Array array(ElementType::Float32, shape);
        for (float& value : array.writable<float>())
            value = middle + spread * (static_cast<float>(upTo(1 << 20)) / (1 << 19) - 1);
        return m_draft.leaves.emplace_back(text("w{}", m_count++), array).first;
    }

    std::string op(const std::string& type, const std::vector<std::string>& operands) {
        std::string result = text("t{}", m_count++);
        m_draft.body += text("{} = {} ({})\n", result, type, joined(operands));
        return result;
    }

    std::string number(double value) { return op(text("Constant <value_float = {:.9f}>", value), {}); }
    std::string integers(const Shape& values) { return op(text("Constant <value_ints = {}>", list(values)), {}); }
    std::string commuted(const std::string& type, const std::string& a, const std::string& b) {
        return upTo(2) == 1 ? op(type, {a, b}) : op(type, {b, a});
    }

    std::string convolution() {
        const int64_t channels = m_shape[1];
        const int64_t groups = oneOf<int64_t>({1, 1, 1, 2, channels});
        const int64_t filters = groups == channels && channels > 1 ? channels : groups * width();
        const bool isPlain = upTo(2) == 1;
        Shape weights{filters, std::max<int64_t>(channels / groups, 1)};
        weights.append_range(perSpatialAxis(isPlain ? 3 : 1, isPlain || groups < channels ? 3 : 7));
        std::vector operands{
            m_x, leaf(weights, std::sqrt(static_cast<float>(filters) / static_cast<float>(elementCount(weights))))};
        if (upTo(3) > 1)
            operands.push_back(leaf({filters}));
        if (m_shape.size() < 3)
            return m_x;
        const std::string y =
            op(text("Conv <group = {}, pads = {}, strides = {}, dilations = {}>", groups,
                    list(perSpatialAxis(isPlain ? 1 : 0, isPlain ? 1 : 2, 2)), list(perSpatialAxis(1, isPlain ? 1 : 2)),
                    list(perSpatialAxis(1, isPlain ? 1 : 2))),
               operands);
        return upTo(3) == 1 ? batchNorm(y, filters) : y;
    }

    std::string batchNorm(const std::string& x, int64_t channels) {
        return op("BatchNormalization",
                  {x, leaf({channels}), leaf({channels}), leaf({channels}), leaf({channels}, 0.5, 1)});
    }

    std::string pool() {
        if (m_shape.size() < 3)
            return m_x;
        const std::string type = word({"MaxPool <", "AveragePool <", "AveragePool <count_include_pad = 1, "});
        const Shape kernel = perSpatialAxis(2, 3);
        const Shape strides = perSpatialAxis(1, 2);
        const Shape pads = perSpatialAxis(0, 1, 2);
        return op(text("{}kernel_shape = {}, strides = {}, pads = {}, ceil_mode = {}>", type, list(kernel),
                       list(strides), list(pads), upTo(2) - 1),
                  {m_x});
    }

    std::string product() {
        const int64_t depth = m_shape.back();
        const int64_t columns = upTo(6) == 1 ? 450 : width();
        const float spread = 1 / std::sqrt(static_cast<float>(depth));
        if (m_shape.size() == 2 && upTo(2) == 1)
            return op("Gemm <transB = 1>", {m_x, leaf({columns, depth}, spread), leaf({columns})});
        if (m_shape.size() == 2)
            return op("Gemm <transA = 1>", {m_x, leaf({m_shape[0], columns}, spread)});
        const Shape weights = upTo(3) == 1 ? Shape{m_shape[m_shape.size() - 3], depth, columns} : Shape{depth, columns};
        const std::string y = op("MatMul", {m_x, leaf(weights, spread)});
        return upTo(3) == 1 ? y : commuted("Add", y, leaf({columns}));
    }

    std::string halfTimes(const std::string& squashed) {
        std::vector factors{m_x, number(0.5), commuted("Add", squashed, number(1))};
        std::ranges::rotate(factors, factors.begin() + upTo(3) - 1);
        return commuted("Mul", commuted("Mul", factors[0], factors[1]), factors[2]);
    }

    std::string activation() {
        switch (upTo(8)) {
        case 1: return op("Clip", {m_x, number(-0.5), number(0.75)});
        case 2: return commuted("Mul", m_x, op("Sigmoid", {m_x}));
        case 3: return halfTimes(op("Erf", {op("Div", {m_x, number(oneOf<double>({1.41421356, 1.41421356, 2}))})}));
        case 4: {
            const std::string cubic = commuted("Mul", op("Pow", {m_x, number(3)}), number(0.044715));
            return halfTimes(op("Tanh", {commuted("Mul", commuted("Add", m_x, cubic), number(0.79788456))}));
        }
        default:
            return op(word({"Relu", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSwish", "HardSigmoid", "Gelu", "Abs",
                            "Neg", "Sin", "Identity", "Softmax", "Softmax <axis = 1>"}),
                      {m_x});
        }
    }

    std::string arithmetic() {
        Shape smaller(m_shape.begin() + axis(), m_shape.end());
        for (int64_t& size : smaller)
            size = upTo(2) == 1 ? 1 : size;
        std::string other = leaf(smaller);
        for (const auto& [name, shape] : m_tensors)
            other = shape == m_shape && upTo(2) == 1 ? name : other;
        switch (upTo(8)) {
        case 1: return op("Where", {op(word({"Less", "GreaterOrEqual"}), {m_x, leaf(smaller)}), m_x, other});
        case 2: return op("Div", {m_x, op("Sqrt", {op("Exp", {op("Tanh", {other})})})});
        default: return commuted(word({"Add", "Add", "Add", "Mul", "Sub", "Max", "Min"}), m_x, other);
        }
    }

    std::string movement() {
        const int64_t along = axis();
        Shape sizes = m_shape;
        switch (upTo(8)) {
        case 1:
            std::ranges::iota(sizes, 0);
            std::swap(sizes[along], sizes[axis()]);
            return op(text("Transpose <perm = {}>", list(sizes)), {m_x});
        case 2: std::swap(sizes[along], sizes[axis()]); return op("Reshape", {m_x, integers(sizes)});
        case 3: return op(text("Flatten <axis = {}>", along), {m_x});
        case 4: {
            const int64_t step = oneOf<int64_t>({1, 2, -1, -2});
            return op("Slice",
                      {m_x, integers({upTo(9) - 5}), integers({step * 99}), integers({along}), integers({step})});
        }
        case 5: return op(text("Gather <axis = {}>", along), {m_x, op("Constant <value_int = -1>", {})});
        case 6: return op(text("Concat <axis = {}>", along), {m_x, op("Cos", {m_x})});
        case 7:
            sizes[along] *= upTo(3);
            sizes.back() += upTo(2) == 1 ? sizes.back() : 1;
            return op(
                word({"Resize", R"(Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">)",
                      R"(Resize <nearest_mode = "floor">)"}),
                {m_x, "", "", integers(sizes)});
        default: return op("Expand", {m_x, integers({2, 1, 1, 1})});
        }
    }

    std::string norm() {
        const Shape row{m_shape.back()};
        const int64_t form = upTo(4);
        if (form == 1)
            return batchNorm(m_x, m_shape[1]);
        if (form == 2)
            return op("LayerNormalization <epsilon = 0.1>", {m_x, leaf(row), leaf(row)});
        const std::string axes = integers({oneOf<int64_t>({-1, -1, -1, 1})});
        const std::string x = form == 3 ? op("Sub", {m_x, op("ReduceMean", {m_x, axes})}) : m_x;
        const std::string variance = op("ReduceMean", {op("Pow", {x, number(2)}), axes});
        const std::string spread = op("Sqrt", {commuted("Add", variance, number(0.1))});
        const std::string normal =
            upTo(2) == 1 ? op("Div", {x, spread}) : commuted("Mul", x, op("Reciprocal", {spread}));
        return commuted("Add", commuted("Mul", normal, leaf(row)), leaf(row));
    }

    std::string reduction() {
        if (upTo(4) == 1)
            return op("GlobalAveragePool", {m_x});
        const std::string axes = integers(upTo(2) == 1 ? Shape{axis()} : Shape{axis(), axis()});
        return op(text("ReduceMean <keepdims = {}>", upTo(2) - 1), {m_x, axes});
    }

    std::string attention() {
        const int64_t keys = upTo(30);
        Shape shape = m_shape;
        shape.end()[-2] = m_shape.back();
        shape.back() = keys;
        std::string scores = op("MatMul", {commuted("Mul", m_x, number(0.3)), leaf(shape)});
        if (upTo(2) == 1)
            scores = op("Div", {scores, number(2)});
        if (upTo(3) > 1)
            scores = commuted("Add", scores,
                              leaf(oneOf<Shape>({{keys}, {m_shape.end()[-2], keys}, {m_shape.end()[-2], 1}})));
        std::string weights = op("Softmax", {scores});
        if (upTo(2) == 1)
            weights = op("Where", {op("IsNaN", {weights}), number(0), weights});
        shape.end()[-2] = keys;
        shape.back() = width();
        return op("MatMul", {weights, leaf(shape)});
    }

    std::mt19937 m_random;
    Draft m_draft;
    int m_count = 0;
    std::vector<std::pair<std::string, Shape>> m_tensors;
    std::string m_x; // what the layer being written reads
    Shape m_shape;
};

} // namespace

RandomNetwork randomNetwork(uint32_t seed, int layers) {
    Writer writer(seed);
    for (int layer = 0; layer < layers; ++layer)
        writer.addLayer();
    return writer.finish();
}

} // namespace tensorloom::test
