#include "tests/benchmarks/models.h"

#include "engine/graph/model_edit.h"
#include "engine/onnx/model_file.h"

#include <random>

namespace tensorloom::test {
namespace {

constexpr int64_t kWidth = 8;

class EncoderBuilder {
public:
    explicit EncoderBuilder(bool isIrregular)
        : m_edit(emptyModel()), m_graph(m_edit.model().mainGraph), m_isIrregular(isIrregular) {}

    Snapshot build(int ops) {
        const Dim batch = Dim::symbol("batch");
        const Dim sequence = Dim::symbol("sequence");
        const ValueType tokens{ElementType::Float32, Dims{batch, sequence, kWidth}};
        std::vector<TensorId> layers{m_edit.addTensor(m_graph, "tokens")};
        const TensorId mask = m_edit.addTensor(m_graph, "mask");
        m_edit.addInput(m_graph, layers.front(), tokens);
        m_edit.addInput(m_graph, mask, {ElementType::Float32, Dims{batch, sequence, sequence}});
        while (m_edit.model().ops.capacity() < ops) {
            const TensorId result = feedForward(attention(layers.back(), mask));
            layers.push_back(m_isIrregular ? add("Mean", {result, layers[m_random() % layers.size()]}) : result);
        }
        m_edit.addOutput(m_graph, layers.back(), tokens);
        return m_edit.finish();
    }

private:
    TensorId attention(TensorId x, TensorId mask) {
        const TensorId normalised = add("LayerNormalization", {x, weights({kWidth})});
        const TensorId keys = add("Transpose", {dense(normalised)}, {{"perm", Shape{0, 2, 1}}});
        const TensorId shares = add("Softmax", {add("Add", {add("MatMul", {dense(normalised), keys}), mask})});
        return add("Add", {x, dense(add("MatMul", {shares, dense(normalised)}))});
    }

    TensorId feedForward(TensorId x) {
        return add("Add", {x, dense(add("Relu", {dense(add("LayerNormalization", {x, weights({kWidth})}))}))});
    }

    TensorId dense(TensorId x) {
        return add("Add", {add("MatMul", {x, weights({kWidth, kWidth})}), weights({kWidth})});
    }

    TensorId weights(const Shape& shape) {
        Array array(ElementType::Float32, shape);
        std::ranges::generate(array.writable<float>(),
                              [&] { return std::normal_distribution<float>(0, 0.3F)(m_random); });
        return m_edit.addWeights(m_graph, text("w{}", m_edit.model().tensors.capacity()), store(array));
    }

    TensorId add(const std::string& type, std::vector<TensorId> operands, std::vector<Attribute> attributes = {}) {
        static constexpr std::array kExtras{"Sin", "Cos", "Tanh", "Erf", "Atan", "Softsign"};
        const uint32_t number = m_edit.model().ops.capacity();
        const TensorId result = m_edit.addTensor(m_graph, text("t{}", number));
        m_edit.addOp(m_graph, {.type = type,
                               .name = text("{}_{}", type, number),
                               .operands = std::move(operands),
                               .results = {result},
                               .attributes = std::move(attributes)});
        return m_isIrregular && m_random() % 10 < 3 ? add(kExtras[m_random() % kExtras.size()], {result}) : result;
    }

    ModelEdit m_edit;
    GraphId m_graph;
    bool m_isIrregular;
    std::mt19937 m_random;
};

struct Entry {
    std::string name;
    std::vector<Generated> generated;
    Measure measure;
};

std::vector<Entry>& entries() {
    static std::vector<Entry> all;
    return all;
}

void addCase(const std::string& name, const Measure& measure, const std::function<Snapshot()>& make) {
    benchmark::RegisterBenchmark(name,
                                 [=](benchmark::State& state) {
                                     if (const auto done = attempt([&] { measure(state, make()); }); !done)
                                         state.SkipWithError(done.error().text());
                                 })
        ->Unit(benchmark::kMillisecond)
        ->UseRealTime();
}

} // namespace

Snapshot largeModel(int ops, bool isIrregular) {
    return EncoderBuilder(isIrregular).build(ops);
}

bool addBenchmark(std::string name, std::vector<Generated> generated, Measure measure) {
    entries().push_back({std::move(name), std::move(generated), std::move(measure)});
    return true;
}

void registerBenchmarks(const std::vector<std::string>& files) {
    for (const Entry& entry : entries()) {
        for (const std::string& file : files)
            addCase(entry.name + "/" + file, entry.measure, [file] { return orFail(openModel(file)).model; });
        for (const Generated model : files.empty() ? entry.generated : std::vector<Generated>{})
            addCase(text("{}/{}_{}", entry.name, model.isIrregular ? "irregular" : "regular", model.ops), entry.measure,
                    [model] { return largeModel(model.ops, model.isIrregular); });
    }
}

} // namespace tensorloom::test
