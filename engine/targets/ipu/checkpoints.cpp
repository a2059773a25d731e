#include "engine/targets/ipu/checkpoints.h"

#include "engine/graph/model_edit.h"
#include "engine/ops/op_def.h"

#include <cmath>

namespace tensorloom::ipu {
namespace {

using Recomputing = IpuSettings::Recomputing;

// By place in `forward`, the part that it lies in. A part ends with its stage or its IPU; for standard
// recomputation also once in each of about √n intervals, where the fewest bytes are live.
std::vector<int> partsOf(const DeviceProgram& program, std::span<const size_t> forward) {
    std::vector<bool> endsPart(forward.size());
    if (program.settings.recomputing == Recomputing::Standard) {
        const std::vector<int64_t> live = forwardLiveBytes(program);
        const auto length = static_cast<size_t>(std::ceil(std::sqrt(2 * forward.size())));
        for (size_t first = length / 2; first + length <= forward.size(); first += length) {
            const auto interval = forward.subspan(first, length);
            const auto least = std::ranges::min_element(interval, {}, [&](size_t task) { return live[task]; });
            endsPart[first + (least - interval.begin())] = true;
        }
    }
    std::vector<int> parts(forward.size());
    for (size_t place = 1; place < forward.size(); ++place) {
        const Task& before = program.tasks[forward[place - 1]];
        const Task& task = program.tasks[forward[place]];
        parts[place] =
            parts[place - 1] + (endsPart[place - 1] || before.stage != task.stage || before.ipu != task.ipu ? 1 : 0);
    }
    return parts;
}

// What another part reads is kept, and so is the last part, whose backward pass follows at once.
std::map<OpId, bool> marksByPart(const DeviceProgram& program, std::span<const size_t> forward) {
    const std::vector<int> parts = partsOf(program, forward);
    std::map<OpId, bool> marks;
    std::map<OpId, int> partOf;
    for (const auto [index, part] : std::views::zip(forward, parts)) {
        const Task& task = program.tasks[index];
        partOf[task.op] = part;
        if (part < parts.back())
            marks[task.op] = true;
        for (const TensorId read : task.reads)
            if (const auto maker = partOf.find((*program.model)[read].producer.op);
                maker != partOf.end() && maker->second < part)
                marks[maker->first] = false;
    }
    return marks;
}

} // namespace

Snapshot markCheckpoints(const DeviceProgram& program) {
    if (!program.settings.isTraining || program.settings.recomputing == Recomputing::None)
        return program.model;
    std::vector<size_t> forward;
    std::map<OpId, bool> marks;
    for (const auto& [index, task] : std::views::enumerate(program.tasks)) {
        if (task.role != OpRole::Forward || !task.isOnDevice())
            continue;
        forward.push_back(index);
        if (familyOf((*program.model)[task.op]) == OpFamily::Normalisation)
            marks[task.op] = true;
    }
    if (program.settings.recomputing != Recomputing::Norms)
        marks = marksByPart(program, forward);
    if (marks.empty())
        return program.model;
    ModelEdit edit(program.model);
    for (const auto& [op, recomputes] : marks)
        annotate(edit.change(op),
                 [&](OpAnnotations& notes) { notes.recomputes = notes.recomputes.value_or(recomputes); });
    return edit.finish();
}

} // namespace tensorloom::ipu
