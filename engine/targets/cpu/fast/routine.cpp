#include "engine/targets/cpu/fast/routine.h"

#include "engine/base/platform.h"
#include "engine/compute/workers.h"
#include "engine/schedule/arena.h"

#include <chrono>

namespace tensorloom::cpu {
namespace {

using Buffer = Routine::Buffer;
using Clock = std::chrono::steady_clock;

constexpr int64_t kAlignment = 64;
constexpr int64_t kWorthLargePages = 4 << 20;
// A trainer holds the weights of the last step and of the last good one.
constexpr size_t kMostSpares = 3;

void takeOutputMemory(Buffer& buffer) {
    const auto unheld = std::ranges::find(buffer.spares, 1, [](const auto& spare) { return spare.use_count(); });
    if (unheld != buffer.spares.end()) {
        std::shared_ptr(*unheld).reset(); // unlike use_count(), this synchronises with the thread that let go last
        return buffer.hold(*unheld);
    }
    if (buffer.spares.size() == kMostSpares)
        buffer.spares.erase(buffer.spares.begin());
    buffer.hold(buffer.spares.emplace_back(std::make_shared<const Array>(ElementType::UInt8, Shape{buffer.bytes})));
    if (buffer.bytes >= kWorthLargePages)
        preferLargePages(buffer.data, buffer.bytes);
}

void runSteps(Routine& routine, const RunControl& control) {
    const RunControl quiet{.stop = control.stop, .threads = control.threads, .seed = control.seed};
    const Clock::time_point start = Clock::now();
    double seconds = 0;
    for (auto&& [index, step] : std::views::enumerate(routine.steps)) {
        if (control.onStep)
            control.onStep(static_cast<int>(index), static_cast<int>(routine.steps.size()));
        if (control.stop.stop_requested())
            fail("The run was cancelled.");
        for (auto&& [view, pointer] : std::views::zip(step.views, step.pointers))
            pointer = view ? routine.buffers[view.buffer].data + view.offset * bytesOf(view.element) : nullptr;
        step.kernel({step.pointers, quiet});
        if (control.profile) {
            ProfileStep& timed = control.profile->steps[index];
            timed.start = std::exchange(seconds, std::chrono::duration<double>(Clock::now() - start).count());
            timed.seconds = seconds - timed.start;
        }
    }
}

Value wantedValue(const Routine& routine, TensorId tensor) {
    if (const auto output = routine.outputs.find(tensor); output != routine.outputs.end())
        return routine.arrayOf(output->second);
    return routine.memory->detached(routine.slots.values[tensor.index]);
}

// Lets go of all that belongs to one run.
class RunScope {
public:
    RunScope(Routine& routine, const Values& given) : m_routine(routine) {
        for (const auto& [tensor, value] : given)
            routine.slots.values[tensor.index] = value;
    }
    RunScope(const RunScope&) = delete;
    RunScope& operator=(const RunScope&) = delete;
    ~RunScope() {
        for (Buffer& buffer : m_routine.buffers)
            if (buffer.kind == Buffer::Kind::Given || buffer.kind == Buffer::Kind::Output)
                buffer.owner.reset();
        for (const TensorId tensor : m_routine.program.given)
            m_routine.slots.values[tensor.index] = {};
    }

private:
    Routine& m_routine;
};

} // namespace

void Routine::placeBuffers() {
    std::vector<int> blockOf(buffers.size(), -1);
    std::vector<scheduling::Block> blocks;
    for (int index = 0; index < std::ssize(steps); ++index)
        for (const View& view : steps[index].views) {
            if (view && blockOf[view.buffer] < 0) {
                const Buffer& buffer = buffers[view.buffer];
                const int64_t bytes = buffer.kind == Buffer::Kind::Arena ? buffer.bytes : 0;
                blockOf[view.buffer] = bytes > 0 ? static_cast<int>(blocks.size()) : -1;
                if (bytes > 0)
                    blocks.push_back({index, index, (bytes + kAlignment - 1) / kAlignment * kAlignment});
            }
            if (view && blockOf[view.buffer] >= 0)
                blocks[blockOf[view.buffer]].last = index;
        }
    const scheduling::Packing packing = scheduling::packGreedily(blocks);
    if (packing.height > machineMemoryBytes())
        fail("The run needs {}, but this machine has {} of memory.", bytesText(packing.height),
             bytesText(machineMemoryBytes()));
    Plan plan{.arenaBytes = packing.height};
    for (const auto& [buffer, block] : std::views::zip(buffers, blockOf))
        if (block >= 0 && buffer.tensor)
            plan.lifetimes.push_back(
                {.tensor = buffer.tensor, .bytes = buffer.bytes, .offset = packing.offsets[block]});
    memory = std::make_unique<PlannedMemory>(*program.model, plan);
    if (packing.height >= kWorthLargePages)
        preferLargePages(memory->arena().bytes(), packing.height);
    for (auto&& [buffer, block] : std::views::zip(buffers, blockOf))
        if (block >= 0)
            buffer.data = const_cast<std::byte*>(memory->arena().bytes()) + packing.offsets[block];
}

Array Routine::arrayOf(const View& view) const {
    const Buffer& buffer = buffers[view.buffer];
    return {view.element, view.shape, buffer.owner, buffer.data + view.offset * bytesOf(view.element)};
}

Values Routine::run(const Values& given, const RunControl& control) {
    const RunScope scope(*this, given);
    for (Buffer& buffer : buffers) {
        if (buffer.kind == Buffer::Kind::Given)
            buffer.hold(std::make_shared<const Array>(given.at(buffer.tensor).array()));
        if (buffer.kind == Buffer::Kind::Output)
            takeOutputMemory(buffer);
    }
    if (control.profile)
        *control.profile = {steps | std::views::transform(&Step::about) | std::ranges::to<std::vector>(),
                            static_cast<int>(workerCount()), newlyPackedBytes};
    runSteps(*this, control);
    Values values;
    for (const TensorId tensor : program.wanted)
        values[tensor] = wantedValue(*this, tensor);
    return values;
}

} // namespace tensorloom::cpu
