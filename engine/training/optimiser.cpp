#include "engine/training/optimiser.h"

#include "engine/autodiff/term.h"

#include <cmath>
#include <numbers>

namespace tensorloom {
namespace {

using namespace autodiff;
using Optimiser = TrainingSetup::Optimiser;

class Updates {
public:
    Updates(Builder& builder, const TrainingSetup& setup, TrainingStep& step)
        : m_builder(builder), m_setup(setup), m_step(step), m_decay(weightDecayOf(setup)) {
        enter("optimiser", {});
        m_rate = state("learning_rate", Array::scalar(static_cast<float>(setup.rate)));
        step.rate = m_rate.id;
        if (setup.optimiser == Optimiser::Sgd)
            return;
        // Both averages start at zero, and these two factors make up for that.
        const Term before = state("steps", Array::scalar(0.0F));
        const Term steps = carry(before, before + 1);
        const Term second = call("Sqrt", {1 - call("Pow", {steps.number(kAdamSecondBeta), steps})});
        m_stride = m_rate * second / (1 - call("Pow", {steps.number(setup.momentum), steps}));
        m_floor = second * kAdamEpsilon;
    }

    // As PyTorch's clip_grad_norm_.
    void clipTo(double most) {
        enter("clipping", {});
        Term squares;
        for (const TensorId parameter : m_step.parameters) {
            const Term gradient{&m_builder, m_step.gradients.of.at(parameter),
                                m_builder.model()[parameter].data->type()};
            const Term sum = call("ReduceSumSquare", {cast(gradient, ElementType::Float32)}, {whole("keepdims", 0)});
            squares = squares ? squares + sum : sum;
        }
        m_clipping = call("Min", {most / (call("Sqrt", {squares}) + 1e-6), squares.number(1)});
    }

    void update(TensorId parameter, TensorId gradientTensor) {
        const Tensor record = m_builder.model()[parameter];
        enter(record.name, record.readers.empty() ? OpId{} : record.readers.front().op);
        const Term stored{&m_builder, parameter, record.data->type()};
        const bool isNarrow = bytesOf(stored.element) < 4;
        const Term weights =
            isNarrow ? state(record.name + ".exact", orFail(record.data->load()).as(ElementType::Float32)) : stored;
        Term gradient = cast({&m_builder, gradientTensor, stored.element}, weights.element);
        if (m_clipping)
            gradient = gradient * cast(m_clipping, weights.element);
        if (m_decay != 0 && m_setup.optimiser != Optimiser::AdamW)
            gradient = gradient + weights * m_decay;
        const auto zeros = [&](const char* role) {
            const auto make = [element = weights.element, shape = record.data->shape()] {
                return Array::zeros(element, shape);
            };
            return state(record.name + role,
                         std::make_shared<const StoredArray>(weights.element, record.data->shape(), make, nullptr, ""));
        };
        const Term next = m_setup.optimiser == Optimiser::Sgd
                              ? descend(weights, gradient, m_setup.momentum == 0 ? Term{} : zeros(".velocity"))
                              : adapt(weights, gradient, zeros(".mean"), zeros(".square"));
        carry(weights, next);
        if (isNarrow)
            carry(stored, cast(next, stored.element));
    }

private:
    // An update runs where its weights are read.
    void enter(const std::string& stem, OpId reader) {
        OpAnnotations marks{.role = OpRole::Update};
        marks.placement = reader ? annotationsOf(m_builder.model()[reader]).placement : nullptr;
        m_builder.site = {m_builder.model().mainGraph, stem + ".update", std::make_shared<const OpAnnotations>(marks)};
    }

    Term state(const std::string& name, const Array& first) { return state(name, store(first)); }

    Term state(const std::string& name, const Stored& first) {
        ModelEdit& edit = m_builder.edit();
        const TensorId tensor = edit.addWeights(edit.model().mainGraph, edit.uniqueTensorName(name), first);
        annotate(edit.change(tensor), [](TensorAnnotations& notes) { notes.trainable = false; });
        return {&m_builder, tensor, first->type()};
    }

    Term carry(const Term& before, const Term& after) {
        m_step.updates.push_back({before.id, after.id});
        return after;
    }

    Term descend(const Term& weights, const Term& gradient, const Term& velocity) {
        const Term direction = velocity ? carry(velocity, velocity * m_setup.momentum + gradient) : gradient;
        return weights - direction * cast(m_rate, weights.element);
    }

    Term adapt(const Term& weights, const Term& gradient, const Term& mean, const Term& square) {
        const auto shared = [&](const Term& factor) { return cast(factor, weights.element); };
        const Term newMean = carry(mean, mean * m_setup.momentum + gradient * (1 - m_setup.momentum));
        const Term newSquare = carry(square, square * kAdamSecondBeta + gradient * gradient * (1 - kAdamSecondBeta));
        const bool shrinks = m_setup.optimiser == Optimiser::AdamW && m_decay != 0;
        return (shrinks ? weights * shared(1 - m_rate * m_decay) : weights) -
               newMean / (call("Sqrt", {newSquare}) + shared(m_floor)) * shared(m_stride);
    }

    Builder& m_builder;
    const TrainingSetup& m_setup;
    TrainingStep& m_step;
    double m_decay;
    Term m_rate;
    Term m_stride;
    Term m_floor;
    Term m_clipping;
};

} // namespace

double weightDecayOf(const TrainingSetup& setup) {
    return setup.weightDecay.value_or(setup.optimiser == Optimiser::AdamW ? 0.01 : 0);
}

double rateAt(const TrainingSetup& setup, int64_t step, int64_t steps) {
    const double done = std::min(1.0, static_cast<double>(step) / static_cast<double>(steps));
    const double shares[] = {1, (1 + std::cos(std::numbers::pi * done)) / 2, 1 - done,
                             done < 0.5    ? 1
                             : done < 0.75 ? 0.1
                                           : 0.01};
    const double warmth =
        static_cast<double>(step + 1) / static_cast<double>(std::max<int64_t>(1, setup.warmUp.value_or(0)));
    return setup.rate * shares[std::to_underlying(setup.schedule)] * std::min(1.0, warmth);
}

void addOptimiser(ModelEdit& edit, const TrainingSetup& setup, TrainingStep& step) {
    const Shapes unknown;
    Builder builder(edit, unknown);
    Updates updates(builder, setup, step);
    if (setup.clip)
        updates.clipTo(*setup.clip);
    // In the order that their gradients arrive.
    std::vector<TensorId> parameters = step.parameters;
    std::ranges::sort(parameters, {}, [&](TensorId parameter) { return step.gradients.of.at(parameter); });
    for (const TensorId parameter : parameters)
        updates.update(parameter, step.gradients.of.at(parameter));
}

} // namespace tensorloom
