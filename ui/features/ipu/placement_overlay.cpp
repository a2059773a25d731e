#include "ui/features/ipu/placement_overlay.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

namespace tensorloom::ui {
namespace {

constexpr size_t kMostKeys = 4; // more would cover the graph, whose ops name their IPU anyway

Overlay::OpMark markOf(const std::set<int>& ipus) {
    if (ipus.empty())
        return {};
    if (ipus.size() == 1)
        return {qs(text("IPU {}", *ipus.begin())), categoryColour(*ipus.begin())};
    return {qs(text("IPUs {}–{}", *ipus.begin(), *ipus.rbegin())), theme().muted};
}

} // namespace

Overlay placementOverlay(const std::shared_ptr<const ipu::Report>& report) {
    Overlay overlay;
    if (report->ipus.size() > 1) {
        overlay.title = report->ipus.size() <= kMostKeys ? "By IPU, with estimated copies" : "";
        std::vector<Overlay::OpMark> marks;
        for (int index = 0; index < std::ssize(report->ipus); ++index)
            marks.push_back(markOf({index}));
        if (marks.size() <= kMostKeys)
            for (const Overlay::OpMark& mark : marks)
                overlay.legend.push_back({mark.tint, mark.label});
        for (const auto& [op, index] : report->ipuOf)
            overlay.ops[op] = marks[index];
        overlay.markOfGroup = [report](std::span<const OpId> ops) {
            std::set<int> ipus;
            for (const OpId op : ops)
                if (const auto found = report->ipuOf.find(op); found != report->ipuOf.end())
                    ipus.insert(found->second);
            return markOf(ipus);
        };
    }
    for (const ipu::Crossing& crossing : report->crossings) {
        if (!crossing.tensor)
            continue;
        Overlay::TensorMark& mark = overlay.tensors[crossing.tensor];
        mark.label += qs(mark.label.isEmpty() ? text("{} → IPU {}", bytesText(crossing.bytes), crossing.to)
                                              : text(", {}", crossing.to));
        mark.tint = categoryColour(crossing.to);
    }
    for (const Diagnostic& problem : report->unsupported)
        overlay.ops[problem.op] = {"not on an IPU", theme().error};
    return overlay;
}

} // namespace tensorloom::ui
