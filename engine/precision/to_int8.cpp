// The QDQ form. A product reads its input through QuantizeLinear and DequantizeLinear, and has int8 weights with a
// scale for each output. A convolution's result is rounded too, since runtimes have no integer kernel for it otherwise.

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/precision/converter.h"
#include "engine/precision/ranges.h"
#include "engine/tensor/strided.h"

#include <cmath>
#include <numeric>

namespace tensorloom {
namespace {

// Without VNNI, runtimes sum two neighbouring products in 16 bits. Those saturate unless the two weights together stay
// within a byte's range as well.
float stepOfWeights(std::span<const float> row, bool arePaired) {
    float reach = 0;
    for (size_t term = 0; term < row.size(); ++term)
        reach = std::max({reach, std::abs(row[term]), arePaired && term > 0 ? std::abs(row[term] + row[term - 1]) : 0});
    return reach / 127;
}

class Int8Converter final : public Converter {
public:
    explicit Int8Converter(const Calibration& calibration) : m_model(calibration.model) {
        for (const OpId op : m_model->main().ops)
            findProduct(op);
        const size_t half = (calibration.examples.size() + 1) / 2;
        for (const std::span examples : {calibration.examples.first(half), calibration.examples.subspan(half)}) {
            for (auto& [key, rounding] : m_roundings)
                rounding.firstHalf = rounding.channels;
            Calibration{m_model, examples, calibration.stop}.watch([&](TensorId tensor, const Array& values) {
                for (auto& [key, rounding] : roundingsOf(tensor))
                    rounding.channels.add(values, key.second);
            });
        }
        std::erase_if(m_products, [&](const auto& entry) { return inputOf(entry.second).channels.count == 0; });
        for (auto& [key, rounding] : m_roundings) {
            if (key.second && rounding.firstHalf.count > 0)
                rounding.divisors = divisorsFor(key.first, rounding);
            rounding.finder = RangeFinder(rounding.channels.whole(rounding.divisors));
        }
        calibration.watch([&](TensorId tensor, const Array& values) {
            for (auto& [key, rounding] : roundingsOf(tensor))
                rounding.finder.add(values, rounding.divisors);
        });
        for (auto& [key, rounding] : m_roundings)
            rounding.grid = rounding.finder.bestGrid();
        for (auto& [key, rounding] : m_roundings)
            if (const auto source = m_roundings.find({sourceOf(key.first), false});
                source != m_roundings.end() && m_results.contains(source->first.first) && rounding.divisors.empty())
                rounding.grid = source->second.grid;
        for (auto& [op, product] : m_products)
            roundWeights(op, product);
    }

    bool changes(OpId op) const override { return m_products.contains(op); }

    void convert(ModelEdit& edit, const std::set<OpId>& kept) const override {
        const Model& model = *m_model;
        std::map<Key, TensorId> made;
        const auto readRounded = [&](Port reader, const Key& key) {
            if (!made.contains(key))
                made[key] = addRounding(edit, reader.op, key);
            edit.setOperand(reader.op, reader.index, made[key]);
        };
        std::set<TensorId> results;
        std::set<TensorId> images; // that convolutions read or give
        for (const auto& [op, product] : m_products) {
            if (kept.contains(op))
                continue;
            readRounded({op, 0}, product.input);
            addWeights(edit, op, product);
            if (product.result)
                results.insert(product.result);
            if (!product.input.second)
                images.insert({product.input.first, product.result});
        }
        // A sum of two such images then runs on integers too.
        for (const TensorId image : images | std::views::filter([](TensorId tensor) { return bool(tensor); }))
            for (const Port reader : model[image].readers) {
                const Op& op = model[reader.op];
                const bool addsImages = op.is(Trait::Additive) && op.operands.size() == 2 &&
                                        op.operand(1 - reader.index) && images.contains(op.operand(1 - reader.index));
                if (!kept.contains(reader.op) && op.graph == model.mainGraph &&
                    !(changes(reader.op) && reader.index == 0) && (results.contains(image) || addsImages))
                    readRounded(reader, {image, false});
            }
    }

private:
    using Key = std::pair<TensorId, bool>; // and whether its channels are last, as a product's are

    struct Rounding {
        ChannelRanges channels;
        ChannelRanges firstHalf;
        std::vector<float> divisors; // by channel, where outliers move into the weights
        RangeFinder finder;
        Grid grid;
    };
    struct Product {
        Key input;
        TensorId result; // that is rounded, behind a convolution's activation
        Port bias;       // its own, or that of the Add behind it
        std::optional<WeightedProduct> matrix;
        Stored weights;
        Array steps;
        Array correctedBias;
    };

    std::ranges::subrange<std::map<Key, Rounding>::iterator> roundingsOf(TensorId tensor) {
        return {m_roundings.lower_bound({tensor, false}), m_roundings.upper_bound({tensor, true})};
    }
    const Rounding& inputOf(const Product& product) const { return m_roundings.at(product.input); }

    OpId soleReaderOf(TensorId tensor) const {
        const std::vector<Port>& readers = (*m_model)[tensor].readers;
        return readers.size() == 1 && !isOutput(*m_model, tensor) &&
                       (*m_model)[readers[0].op].graph == m_model->mainGraph
                   ? readers[0].op
                   : OpId{};
    }

    // Before ops that only pick among its values, which stay on their grid.
    TensorId sourceOf(TensorId tensor) const {
        const Model& model = *m_model;
        while (model[tensor].producer.op &&
               (model[model[tensor].producer.op].is(Trait::Rearranges) || match({model}, "MaxPool"_pattern, tensor)))
            tensor = model[model[tensor].producer.op].operand(0);
        return tensor;
    }

    void findProduct(OpId id) {
        const Model& model = *m_model;
        const Op& op = model[id];
        Product product{.matrix = WeightedProduct::of(model, id)};
        const Stored weights = op.is("Conv") || product.matrix ? literalValue(model, op.operand(1)) : nullptr;
        if (!weights || weights->type() != ElementType::Float32 || weights->size() == 0 || !op.result(0) ||
            !std::ranges::all_of(orFail(weights->load()).values<float>(),
                                 [](float weight) { return std::isfinite(weight); }))
            return;
        product.input = {op.operand(0), product.matrix.has_value()};
        const int64_t outputs = weights->shape()[product.matrix && !product.matrix->isTransposed ? 1 : 0];
        const auto isBias = [&](Port port) {
            const Stored bias = literalValue(model, model[port.op].operand(port.index));
            return bias && bias->shape() == Shape{outputs};
        };
        const OpId next = soleReaderOf(op.result(0));
        if (!op.is("MatMul") && (!op.operand(2) || isBias({id, 2})))
            product.bias = {id, 2};
        else if (const Port other{next, next && model[next].operand(0) == op.result(0) ? 1 : 0};
                 product.matrix && next && model[next].is("Add") && isBias(other))
            product.bias = other;
        if (!product.matrix) {
            product.result = next && match({model}, "Relu|Clip"_pattern, next) ? model[next].result(0) : op.result(0);
            product.result = isOutput(model, product.result) ? TensorId{} : product.result;
        }
        m_roundings[product.input];
        if (product.result)
            m_roundings[{*m_results.insert(product.result).first, false}];
        m_products[id] = std::move(product);
    }

    // A row for each output, whose terms are in the order in which runtimes sum them: the channels last.
    Array rowsOf(OpId op, const Product& product) const {
        const Array stored = orFail(literalValue(*m_model, (*m_model)[op].operand(1))->load());
        return transposed(stored, orderOfRows(product, stored.rank())).copy();
    }

    static Shape orderOfRows(const Product& product, int64_t rank) {
        Shape order(std::from_range, std::views::iota(int64_t{0}, rank));
        std::ranges::rotate(order.begin() + (product.matrix && !product.matrix->isTransposed ? 0 : 1),
                            order.begin() + (product.matrix && !product.matrix->isTransposed ? 1 : 2), order.end());
        return order;
    }

    // The noise in the results of all products that read the tensor, if its channels were so divided.
    static double noiseWith(std::span<const Array> matrices, const ChannelRanges& channels,
                            std::span<const float> divisors) {
        const auto [low, high] = channels.whole(divisors);
        const double step = (double{high} - low) / 255;
        double energy = 0;
        for (size_t channel = 0; channel < divisors.size(); ++channel)
            energy += channels.meanSquare(static_cast<int64_t>(channel)) / divisors[channel] / divisors[channel];
        double noise = 0;
        std::vector<float> scaled(divisors.size());
        for (const Array& matrix : matrices)
            for (const auto row : matrix.values<float>() | std::views::chunk(divisors.size())) {
                std::ranges::transform(row, divisors, scaled.begin(), std::multiplies());
                noise += std::pow(stepOfWeights(scaled, true), 2) * energy +
                         step * step * std::inner_product(scaled.begin(), scaled.end(), scaled.begin(), 0.0F);
            }
        return noise;
    }

    // As in SmoothQuant, but only channels that stand out are shrunk, by the power that leaves the least noise. Half
    // of the examples pick those channels and all judge them, or chance would pass for outliers.
    std::vector<float> divisorsFor(TensorId tensor, const Rounding& rounding) const {
        const ChannelRanges& channels = rounding.channels;
        constexpr double kWorthAnOp = 0.7;
        std::vector<Array> matrices;
        for (const Port reader : (*m_model)[tensor].readers)
            if (reader.index == 0 && changes(reader.op) && m_products.at(reader.op).matrix)
                matrices.push_back(rowsOf(reader.op, m_products.at(reader.op)));
        std::vector<float> reach;
        for (const auto [low, high] : std::views::zip(rounding.firstHalf.low, rounding.firstHalf.high))
            reach.push_back(std::max(-low, high));
        std::vector<float> sorted = reach;
        std::ranges::sort(sorted);
        const float usual = std::max({sorted[sorted.size() / 2], sorted.back() * 1e-6F, 1e-30F});
        std::vector<float> best;
        std::vector<float> divisors(reach.size(), 1);
        double least = kWorthAnOp * noiseWith(matrices, channels, divisors);
        for (const float power : {0.4F, 0.6F, 0.8F, 1.0F}) {
            for (auto&& [divisor, own] : std::views::zip(divisors, reach))
                divisor = std::pow(std::max(own / usual, 1.0F), power);
            if (const double noise = noiseWith(matrices, channels, divisors); noise < least)
                std::tie(least, best) = std::pair(noise, divisors);
        }
        return best;
    }

    // The bias takes up the mean of what rounding the weights changes.
    void roundWeights(OpId id, Product& product) const {
        constexpr float kMostBiasSteps = 1 << 30;
        const Model& model = *m_model;
        const Rounding& input = inputOf(product);
        Array rows = rowsOf(id, product);
        const int64_t outputs = rows.shape().front();
        const int64_t channels = rows.shape().back();
        const int64_t groups = model[id].integer("group", 1);
        const TensorId bias = product.bias.op ? model[product.bias.op].operand(product.bias.index) : TensorId{};
        product.correctedBias =
            bias ? orFail(literalValue(model, bias)->load()).copy() : Array::zeros(ElementType::Float32, {outputs});
        product.steps = Array(ElementType::Float32, {outputs});
        for (int64_t output = 0; output < outputs; ++output) {
            const std::span row =
                rows.writable<float>().subspan(output * (rows.size() / outputs), rows.size() / outputs);
            for (auto&& [weight, divisor] : std::views::zip(row, input.divisors))
                weight *= divisor;
            float& shift = product.correctedBias.writable<float>()[output];
            const float step = std::max({stepOfWeights(row, channels > 1 || groups == 1),
                                         std::abs(shift) / input.grid.step / kMostBiasSteps, 1e-20F});
            product.steps.writable<float>()[output] = step;
            for (auto&& [term, weight] : std::views::enumerate(row)) {
                const int64_t channel = output / (outputs / groups) * channels + term % channels;
                const float rounded = std::nearbyint(weight / step);
                const double mean =
                    input.channels.mean(channel) / (input.divisors.empty() ? 1 : input.divisors[channel]);
                shift += static_cast<float>((weight - rounded * step) * mean);
                weight = rounded;
            }
        }
        Shape back(rows.rank());
        for (const auto [place, axis] : std::views::enumerate(orderOfRows(product, rows.rank())))
            back[axis] = place;
        product.weights = store(transposed(rows.as(ElementType::Int8), back));
    }

    TensorId addRounding(ModelEdit& edit, OpId reader, const Key& key) const {
        const Rounding& rounding = m_roundings.at(key);
        GraphBuilder builder(edit, {.graph = m_model->mainGraph, .stem = (*m_model)[key.first].name, .beside = reader});
        TensorId source = key.first;
        if (!rounding.divisors.empty()) {
            const std::vector factors(std::from_range,
                                      rounding.divisors | std::views::transform([](float each) { return 1 / each; }));
            source = builder.addOp("Mul", {source, builder.addConstant("smoothing", Array::list(factors))});
        }
        const TensorId step = builder.addConstant("scale", Array::scalar(rounding.grid.step));
        const TensorId zero =
            builder.addConstant("zero_point", Array::scalar(static_cast<uint8_t>(rounding.grid.zero)));
        return builder.addOp("DequantizeLinear", {builder.addOp("QuantizeLinear", {source, step, zero}), step, zero});
    }

    void addWeights(ModelEdit& edit, OpId op, const Product& product) const {
        const std::string& name = (*m_model)[(*m_model)[op].operand(1)].name;
        GraphBuilder builder(edit, {.graph = m_model->mainGraph, .stem = name, .beside = op});
        const auto restored = [&](const char* ending, const Stored& whole, const Array& steps, int64_t axis) {
            return builder.addOp("DequantizeLinear",
                                 {edit.addWeights(m_model->mainGraph, edit.uniqueTensorName(name + ending), whole),
                                  builder.addConstant("scale", steps),
                                  builder.addConstant("zero_point", Array::zeros(whole->type(), steps.shape()))},
                                 {{"axis", axis}});
        };
        edit.setOperand(op, 1, restored(".int8", product.weights, product.steps, orderOfRows(product, 2).front()));
        if (product.bias.op == op) {
            Array steps = product.steps.copy();
            Array bias = product.correctedBias.copy();
            for (auto&& [step, shift] : std::views::zip(steps.writable<float>(), bias.writable<float>())) {
                step = std::max(step * inputOf(product).grid.step, std::numeric_limits<float>::min());
                shift = std::nearbyint(shift / step);
            }
            edit.setOperand(op, 2, restored(".bias", store(bias.as(ElementType::Int32)), steps, 0));
        } else if (product.bias.op) {
            edit.setOperand(product.bias.op, product.bias.index, builder.addConstant("bias", product.correctedBias));
        }
    }

    Snapshot m_model;
    std::map<Key, Rounding> m_roundings;
    std::set<TensorId> m_results;
    std::map<OpId, Product> m_products;
};

} // namespace

std::unique_ptr<Converter> int8Converter(const Calibration& calibration) {
    return std::make_unique<Int8Converter>(calibration);
}

} // namespace tensorloom
