#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

struct RunRequest {
    Values given;                 // any tensors of the main graph; an inner one cuts off what lies upstream
    std::vector<TensorId> wanted; // the graph's outputs where empty
};

class RunResult {
public:
    RunResult(std::shared_ptr<const Program> program, Values values);

    // Fails with "released" or "not computed" for a tensor that was not wanted.
    Result<Value> value(TensorId tensor) const;
    const Program& program() const { return *m_program; }

private:
    std::shared_ptr<const Program> m_program;
    Values m_values;
};

// Runs one snapshot, and plans again only when the request's tensors or sizes change. One thread at a time.
class Session {
public:
    // Without a policy, it takes the one that is saved in the model.
    Session(Snapshot model, const Backend& backend, std::optional<Policy> policy = {});
    // Its runs follow `plan`, which must be of this snapshot. See followPlan().
    Session(Snapshot model, const Backend& backend, std::shared_ptr<const Plan> plan);

    // These inputs will change size from run to run, as the symbols in their types do. One plan then serves them all,
    // and only the ops that those sizes reach work out their shapes in each run.
    void leaveOpen(std::map<TensorId, ValueType> types) { m_openTypes = std::move(types); }

    Result<RunResult> run(const RunRequest& request, const RunControl& control = {});

private:
    void prepare(const Values& given, const std::vector<TensorId>& wanted, const std::stop_token& stop);
    bool isPreparedFor(const Values& given, const std::vector<TensorId>& wanted) const;

    Snapshot m_model;
    const Backend* m_backend;
    Policy m_policy;
    std::shared_ptr<const Plan> m_followed;
    std::map<TensorId, ValueType> m_openTypes;
    std::shared_ptr<const Program> m_program;
    std::unique_ptr<Executable> m_executable;
};

} // namespace tensorloom
