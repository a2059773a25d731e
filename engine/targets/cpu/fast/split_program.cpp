#include "engine/targets/cpu/fast/split_program.h"

#include "engine/graph/queries.h"
#include "engine/runtime/profile.h"

#include <set>

namespace tensorloom::cpu {
namespace {

// Planning again for each size takes about as long as this many ops of that kind gain.
constexpr int kFewestHeavyOps = 4;
// Each split adds to them, so this bounds how often the rest is split again.
constexpr int kMostHandedOver = 256;

enum class Stage { Constant, First, Rest };

} // namespace

std::unique_ptr<SplitProgram> SplitProgram::of(const Program& program, const Backend& backend) {
    const Model& model = *program.model;
    const auto isSized = [&](TensorId tensor) { return !tensor || program.shapes.type(tensor).shape().has_value(); };
    std::vector<Stage> stages(model.tensors.capacity());
    for (const TensorId tensor : program.given)
        stages[tensor.index] = Stage::First;
    std::vector<TensorId> needed = program.wanted;
    int heavyOps = 0;
    for (const OpId id : program.plan.order) {
        const std::vector<TensorId> reads = readsOf(model, id);
        Stage stage = Stage::Constant;
        for (const TensorId tensor : reads)
            stage = std::max(stage, isSized(tensor) ? stages[tensor.index] : Stage::Rest);
        for (const TensorId tensor : model[id].results)
            if (tensor && !std::ranges::contains(program.given, tensor))
                stages[tensor.index] = stage == Stage::Constant && !isSized(tensor) ? Stage::First : stage;
        if (stage != Stage::Rest)
            continue;
        needed.append_range(reads);
        heavyOps += (model[id].is(Trait::Product) || model[id].is(Trait::Convolves)) && !isSized(model[id].result(0));
    }
    const auto isInner = [&](TensorId tensor) { return bool(model[tensor].producer.op); };
    if (heavyOps < kFewestHeavyOps || !program.openTypes.empty() ||
        std::ranges::count_if(program.given, isInner) > kMostHandedOver)
        return nullptr;

    // What inference can tell is made again in the second part, since it knows only the type of what is handed over.
    std::set<TensorId> seen(program.given.begin(), program.given.end());
    std::vector<TensorId> between;
    while (!needed.empty()) {
        const TensorId tensor = needed.back();
        needed.pop_back();
        if (stages[tensor.index] != Stage::First || !seen.insert(tensor).second)
            continue;
        const Facts& facts = program.shapes[tensor];
        const auto isNumber = [](const Dim& element) { return element.number().has_value(); };
        if (facts.constant || (facts.elements && std::ranges::all_of(facts.elements->numerators, isNumber)))
            needed.append_range(readsOf(model, model[tensor].producer.op));
        else
            between.push_back(tensor);
    }
    const auto gainsASize = [&](TensorId tensor) { return !isSized(tensor) && program.shapes.type(tensor).isTensor(); };
    return std::ranges::any_of(between, gainsASize) ? std::make_unique<SplitProgram>(program, between, backend)
                                                    : nullptr;
}

SplitProgram::SplitProgram(const Program& program, std::vector<TensorId> between, const Backend& backend)
    : m_program(program), m_between(std::move(between)), m_first(program.model, backend, Policy::File),
      m_rest(program.model, backend, Policy::File) {}

Result<Values> SplitProgram::run(const Values& given, const RunControl& control) {
    return attempt([&] {
        const RunResult first = orFail(m_first.run({given, m_between}, control));
        const Profile earlier = control.profile ? *control.profile : Profile{};
        RunRequest request{given, m_program.wanted};
        for (const TensorId tensor : m_between)
            request.given[tensor] = orFail(first.value(tensor));
        const RunResult rest = orFail(m_rest.run(request, control));
        if (Profile* profile = control.profile) {
            for (ProfileStep& step : profile->steps)
                step.start += earlier.seconds();
            profile->steps.insert_range(profile->steps.begin(), earlier.steps);
            profile->packedBytes += earlier.packedBytes;
        }
        Values values;
        for (const TensorId tensor : m_program.wanted)
            values[tensor] = orFail(rest.value(tensor));
        return values;
    });
}

} // namespace tensorloom::cpu
