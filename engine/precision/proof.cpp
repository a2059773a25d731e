#include "engine/precision/proof.h"

#include "engine/graph/model_edit.h"
#include "engine/graph/queries.h"
#include "engine/precision/agreement.h"
#include "engine/shapes/inference.h"
#include "engine/targets/cpu/cpu_backend.h"

#include <random>

namespace tensorloom {
namespace {

// The same model, with its float weights off by a few roundings.
Snapshot shaken(const Snapshot& model) {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> factor(1 - 4e-7F, 1 + 4e-7F);
    ModelEdit edit(model);
    for (const TensorId tensor : model->main().weights) {
        if ((*model)[tensor].data->type() != ElementType::Float32 || !isParameter(*model, tensor))
            continue;
        Array weights = orFail((*model)[tensor].data->load()).copy();
        for (float& weight : weights.writable<float>())
            weight *= factor(random);
        edit.setData(tensor, store(weights));
    }
    return edit.finish();
}

} // namespace

// A Dropout draws only while it trains.
bool drawsRandomNumbers(const Model& model) {
    bool draws = false;
    model.ops.forEach([&](OpId, const Op& op) {
        const Stored trains = op.operand(2) ? constantOf(model, op.operand(2)) : nullptr;
        const bool isOff = op.reads(OperandRole::TrainingSwitch) &&
                           (!op.operand(2) || (trains && orFail(trains->load()).toVector<int64_t>() == Shape{0}));
        draws = draws || (op.is(Trait::Random) && !isOff);
    });
    return draws;
}

double usualDecibelsOf(const Model& model) {
    double decibels = 70;
    const Shapes shapes = inferShapes(model);
    model.tensors.forEach([&](TensorId tensor, const Tensor&) {
        if (const ElementType element = shapes.type(tensor).element; isFloat(element) && bitsOf(element) < 32)
            decibels = 25;
    });
    model.ops.forEach([&](OpId, const Op& op) {
        if (op.is(Trait::Quantises) || op.reads(OperandRole::QuantisedWeights))
            decibels = 15;
    });
    return decibels;
}

Proof proveRewrite(const Snapshot& before, const Snapshot& after, const Bindings& sizes, const std::stop_token& stop) {
    using enum Proof::Verdict;
    constexpr double kMargin = 30;
    const Result<Judge> judge = attempt([&] {
        if (drawsRandomNumbers(*before))
            fail("It draws random numbers.");
        return Judge(before, randomExamples(*before, sizes), stop);
    });
    if (!judge)
        return {NotCompared, "It was not compared with the original. " + judge.error().text()};
    const Result<Proof> proof = attempt([&]() -> Proof {
        const Agreement agreement = judge->agreementOf(after, cpuBackend(), stop);
        const Agreement::Output& worst = agreement.worst();
        const auto floorOfNoise = [&] {
            return std::min(judge->agreementOf(shaken(before), cpuBackend(), stop).worst().noise.sqnr(),
                            judge->agreementOf(before, opByOpBackend(), stop).worst().noise.sqnr());
        };
        if (worst.noise.sqnr() >= usualDecibelsOf(*before) || worst.noise.sqnr() >= floorOfNoise() - kMargin)
            return {Agrees, "It agrees with the original on two random inputs."};
        return {Differs,
                text("It changes the output '{}', by up to {:.3g} on random inputs.", worst.name, worst.noise.largest)};
    });
    if (proof)
        return *proof;
    const bool isAtFault = !stop.stop_requested() && !proof.error().message.contains("memory");
    return {isAtFault ? Differs : NotCompared,
            (isAtFault ? "The original runs, and the result does not. " : "It was not compared with the original. ") +
                proof.error().text()};
}

} // namespace tensorloom
