#include "ui/document/outlining.h"

#include "engine/outline/outlining.h"
#include "ui/document/document.h"

namespace tensorloom::ui {

const Repeat* repeatOfSelection(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    if (!scene || scene->report->model != document.snapshot())
        return nullptr;
    const auto isSelected = [&](OpId op) { return document.selection().contains(Part::of(op)); };
    const auto selected = std::ranges::count_if(scene->repeats->order, isSelected);
    for (const Repeat& block : scene->repeats->blocks) {
        int covered = 0;
        for (int number = 0; number < block.count(); ++number)
            covered += std::ranges::all_of(scene->repeats->instance(block, number), isSelected) ? block.size : 0;
        if (covered == selected && covered > 0)
            return &block;
    }
    return nullptr;
}

void makeFunctionOf(Document& document, const Repeats& repeats, const Repeat& block) {
    const bool isMade = document.applyAndSelect("Make Function", [&](const Snapshot& model) {
        return outlineRepeat(model, repeats, block).transform([](const Outlined& made) {
            return Made{made.model, {Part::of(made.calls.front())}};
        });
    });
    if (isMade)
        document.reveal(document.selection());
}

void outlineAllRepeats(Document& document) {
    document.applySlowly(
        "Outline All Repeats", [graph = document.graph(), leastSaving = document.perspective().leastSaving](
                                   const Snapshot& model, const std::stop_token& stop) {
            const Shapes shapes = inferShapes(*model, {.stop = stop});
            const Repeats repeats =
                findRepeats(*model, graph, {.leastSaving = leastSaving, .shapes = &shapes, .stop = stop});
            return repeats.blocks.empty() ? failure("No repeat here passes the threshold.")
                                          : outlineRepeats(model, repeats, stop);
        });
}

} // namespace tensorloom::ui
