#include "engine/runtime/session.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/onnx/weight_files.h"
#include "engine/ops/op_view.h"
#include "engine/runtime/inputs.h"
#include "engine/schedule/rules.h"

#include <unordered_set>

namespace tensorloom {
namespace {

std::vector<TensorId> keysOf(const Values& values) {
    return std::views::keys(values) | std::ranges::to<std::vector>();
}

void requireInputs(const Program& program, std::span<const OpId> needed) {
    const Model& model = *program.model;
    std::unordered_set<TensorId> read(program.wanted.begin(), program.wanted.end());
    for (const OpId op : needed)
        for (const TensorId tensor : readsOf(model, op))
            read.insert(tensor);
    std::vector<std::string> missing;
    for (const Declaration& input : fedInputs(model))
        if (read.contains(input.tensor) && !std::ranges::contains(program.given, input.tensor) &&
            !input.type.isOptional)
            missing.push_back("'" + model[input.tensor].name + "'");
    if (!missing.empty())
        fail("No value is given for the {} {}.", missing.size() == 1 ? "input" : "inputs",
             listed(missing, "and", SIZE_MAX));
}

// Refuses now what would otherwise stop the run halfway. A fault inside a body counts only if the body runs.
void requireSoundOps(const Program& program, std::span<const OpId> needed) {
    const Model& model = *program.model;
    const std::unordered_set<OpId> neededOps(needed.begin(), needed.end());
    for (const Diagnostic& problem : program.shapes.problems) {
        const bool isInMainGraph = problem.op && model[problem.op].graph == model.mainGraph;
        const bool matters =
            isInMainGraph ? neededOps.contains(problem.op) && bodiesOf(model[problem.op]).empty()
                          : !problem.tensor || problem.op || std::ranges::contains(program.wanted, problem.tensor);
        if (problem.severity == Severity::Error && matters)
            throw Error(problem);
    }
    OpResolver resolver(model, model.mainGraph);
    for (const OpId op : needed)
        if (const auto known = attempt([&] { resolver.resolve(op).requireKnown(); }); !known)
            throw Error(problemAt(model, op, known.error().message));
}

} // namespace

RunResult::RunResult(std::shared_ptr<const Program> program, Values values)
    : m_program(std::move(program)), m_values(std::move(values)) {}

Result<Value> RunResult::value(TensorId tensor) const {
    if (const auto found = m_values.find(tensor); found != m_values.end())
        return found->second;
    const Model& model = *m_program->model;
    if (!model.tensors.find(tensor))
        return failure("It was not computed: the model that ran has no such tensor.");
    const bool wasComputed = std::ranges::contains(m_program->plan.order, model[tensor].producer.op);
    return std::unexpected(problemAt(model, tensor,
                                     wasComputed ? "It was released after its last reader."
                                                 : "It was not computed, since the run did not need it."));
}

Session::Session(Snapshot model, const Backend& backend, std::optional<Policy> policy)
    : m_model(std::move(model)), m_backend(&backend), m_policy(policy.value_or(policyOf(*m_model))) {}

Session::Session(Snapshot model, const Backend& backend, std::shared_ptr<const Plan> plan)
    : m_model(std::move(model)), m_backend(&backend), m_policy(plan->policy), m_followed(std::move(plan)) {}

Result<RunResult> Session::run(const RunRequest& request, const RunControl& control) {
    return attempt([&] {
        std::vector<TensorId> wanted = request.wanted;
        if (wanted.empty())
            for (const Declaration& output : m_model->main().outputs)
                wanted.push_back(output.tensor);
        if (wanted.empty())
            fail("The model has no outputs, so there is nothing to compute.");
        std::unique_ptr<Executable> former; // its successor takes over the weights that it has packed
        if (!isPreparedFor(request.given, wanted)) {
            former = std::move(m_executable);
            prepare(request.given, wanted, control.stop);
        }
        Result<Values> values = m_executable->run(request.given, control);
        orFail(checkWeightFiles(*m_model));
        return RunResult(m_program, orFail(std::move(values)));
    });
}

bool Session::isPreparedFor(const Values& given, const std::vector<TensorId>& wanted) const {
    return m_executable && m_program->wanted == wanted && m_program->openTypes == m_openTypes &&
           m_program->given == keysOf(given) && std::ranges::all_of(given, [&](const auto& entry) {
               if (m_openTypes.contains(entry.first))
                   return true;
               ValueType planned = m_program->shapes.type(entry.first);
               planned.isOptional = entry.second.kind() == Value::Kind::None;
               return planned == ValueType::of(entry.second);
           });
}

void Session::prepare(const Values& given, const std::vector<TensorId>& wanted, const std::stop_token& stop) {
    const Model& model = *m_model;
    Program program{.model = m_model, .given = keysOf(given), .wanted = wanted, .openTypes = m_openTypes};
    for (const auto* tensors : {&program.given, &program.wanted})
        for (const TensorId tensor : *tensors)
            if (!model.tensors.find(tensor) || model[tensor].graph != model.mainGraph)
                fail("A run can only be given, and asked for, tensors of the main graph.");
    const std::vector<OpId> needed = opsBetween(model, model.mainGraph, program.given, wanted);
    requireInputs(program, needed);

    Values fixed = given;
    std::erase_if(fixed, [&](const auto& entry) { return m_openTypes.contains(entry.first); });
    ShapeOptions options{.bindings = orFail(bindSymbols(model, fixed)), .stop = stop};
    for (const auto& [tensor, value] : given)
        options.given[tensor] = {fixed.contains(tensor) ? ValueType::of(value) : m_openTypes.at(tensor)};
    for (const Declaration& input : model.main().inputs)
        if (input.type.isOptional && given.contains(input.tensor))
            options.given[input.tensor].type.isOptional = true;
    program.shapes = inferShapes(model, options);
    if (stop.stop_requested())
        fail("The run was cancelled.");
    requireSoundOps(program, needed);

    const PlanOptions planning{.policy = m_policy, .given = program.given, .wanted = wanted, .stop = stop};
    program.plan = orFail(m_followed ? followPlan(model, program.shapes, *m_followed, planning)
                                     : planSchedule(model, program.shapes, planning));
    m_program = std::make_shared<const Program>(std::move(program));
    m_executable = orFail(m_backend->compile(m_program));
}

} // namespace tensorloom
