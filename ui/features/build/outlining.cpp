#include "ui/features/build/outlining.h"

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
    if (document.apply({"make_function_of_all", repeats.instances(block), block.name}))
        document.reveal(document.selection());
}

void outlineAllRepeats(Document& document) {
    if (const Scene* scene = document.analysis().scene().get();
        scene && scene->report->model == document.snapshot() && scene->repeats->blocks.empty())
        return document.refuse({.message = "No repeat here passes the threshold."});
    document.applySlowly({"outline", document.graph(), document.perspective().leastSaving});
}

} // namespace tensorloom::ui
