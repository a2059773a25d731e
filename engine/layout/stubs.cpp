#include "engine/layout/level.h"
#include "engine/layout/sketch.h"

namespace tensorloom::layout {
namespace {

constexpr size_t kManyReaders = 8;
constexpr size_t kMostNeighbours = 32; // readers directly below a tensor
constexpr int kNearRows = 3;
// A wire costs a vertex in each row that it passes. Where all of them fit the budget, only endless ones are cut.
constexpr int kLongWire = 40;
constexpr int kEndlessWire = 250;
constexpr int64_t kPassingBudget = 20'000;

// The wires to replace, listed by the pin that they leave.
std::vector<std::vector<int>> wiresToCut(const Sketch& sketch) {
    const std::vector<Wire>& wires = sketch.diagram.wires;
    std::vector<Edge> edges;
    std::vector<int> sorted;
    for (int index = 0; index < std::ssize(wires); ++index) {
        if (!sketch.closesCycle[index]) {
            edges.push_back({.from = wires[index].from.box, .to = wires[index].to.box});
            sorted.push_back(index);
        }
    }
    const std::vector<int> rows = rankNodes(static_cast<int>(sketch.diagram.boxes.size()), edges);
    const auto lengthOf = [&](int wire) { return rows[wires[wire].to.box] - rows[wires[wire].from.box]; };
    const auto pinOf = [&](int wire) { return std::pair(wires[wire].from.box, wires[wire].from.pin); };
    std::ranges::stable_sort(sorted, {}, pinOf);

    int64_t passings = 0;
    for (const int wire : sorted)
        passings += lengthOf(wire) > kLongWire ? lengthOf(wire) : 0;
    const int longest = passings <= kPassingBudget ? kEndlessWire : kLongWire;

    std::vector<std::vector<int>> cuts;
    for (auto first = sorted.begin(), last = first; first != sorted.end(); first = last) {
        last = std::find_if(first, sorted.end(), [&](int wire) { return pinOf(wire) != pinOf(*first); });
        const auto readers = static_cast<size_t>(last - first);
        std::vector<int> cut;
        size_t kept = 0;
        for (const int wire : std::span(first, last)) {
            const bool isNear = lengthOf(wire) <= kNearRows &&
                                sketch.boxFrames[wires[wire].from.box] == sketch.boxFrames[wires[wire].to.box];
            if (readers > kManyReaders ? !isNear || kept == kMostNeighbours : lengthOf(wire) > longest)
                cut.push_back(wire);
            else
                ++kept;
        }
        if (!cut.empty())
            cuts.push_back(std::move(cut));
    }
    return cuts;
}

} // namespace

void addStubs(Sketch& sketch) {
    std::vector<Wire>& wires = sketch.diagram.wires;
    for (const std::vector<int>& cut : wiresToCut(sketch)) {
        const TensorId tensor = wires[cut[0]].tensor;
        const WireEnd source = wires[cut[0]].from;
        const int outlet = sketch.addBox({.kind = BoxKind::Stub, .tensor = tensor, .inputs = {{tensor}}},
                                         sketch.boxFrames[source.box]);
        sketch.addWire({tensor, source, {outlet, 0}});
        for (const int wire : cut) {
            const int reader = wires[wire].to.box;
            wires[wire].from = {sketch.addBox({.kind = BoxKind::Stub, .tensor = tensor, .outputs = {{tensor}}},
                                              sketch.boxFrames[reader]),
                                0};
            sketch.stubbed.emplace_back(source.box, reader);
        }
    }
}

} // namespace tensorloom::layout
