#pragma once

#include "engine/schedule/plan.h"

#include <functional>
#include <map>
#include <memory>
#include <stop_token>

namespace tensorloom {

class RunObserver;
struct Profile;

using Values = std::map<TensorId, Value>;

// What a backend executes: the schedule with its buffer offsets, for one set of sizes.
struct Program {
    Snapshot model;
    Shapes shapes;
    Plan plan;
    std::vector<TensorId> given;
    std::vector<TensorId> wanted;
    std::map<TensorId, ValueType> openTypes; // see Session::leaveOpen()
};

struct RunControl {
    std::stop_token stop;
    std::function<void(int step, int steps)> onStep; // before each step, on the thread that runs
    int threads = 0;                                 // all cores where 0
    uint64_t seed = 0;                               // for random ops that have none of their own
    // After each step of the plan, the most bytes that results and kernels' working arrays held during it. The steps of
    // a body are reported as often as they run.
    std::function<void(int step, int64_t bytes)> onMemory;
    RunObserver* observer = nullptr; // sees every op as it runs, so none is fused
    Profile* profile = nullptr;      // is filled with the time of each step
    double* deviceSeconds =
        nullptr; // is set by a device in another process, to the time without the way there and back
};

// A program made ready for a device. One run at a time.
class Executable {
public:
    virtual ~Executable() = default;
    // Returns the wanted tensors, which stay valid after later runs.
    virtual Result<Values> run(const Values& given, const RunControl& control) = 0;
};

class Backend {
public:
    virtual ~Backend() = default;
    virtual Result<std::unique_ptr<Executable>> compile(std::shared_ptr<const Program> program) const = 0;
};

} // namespace tensorloom
