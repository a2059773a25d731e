// Our layout against Graphviz's dot, on the same boxes and wires. dot is given only the wires that we draw, so it
// gains from our stubs too.

#include "engine/layout/layout.h"
#include "tests/benchmarks/models.h"

#include <graphviz/gvc.h>

namespace tensorloom::test {
namespace {

using layout::Point;

struct Drawn {
    TensorId tensor;
    layout::Path path; // cubic pieces
};

struct Segment {
    Point top;
    Point bottom;
    TensorId tensor;
};

std::vector<Segment> flattened(std::span<const Drawn> wires) {
    constexpr int kSteps = 4;
    std::vector<Segment> segments;
    for (const auto& [tensor, path] : wires) {
        for (size_t end = 3; end < path.size(); end += 3) {
            const auto at = [&](double t) {
                const std::array shares{(1 - t) * (1 - t) * (1 - t), 3 * t * (1 - t) * (1 - t), 3 * t * t * (1 - t),
                                        t * t * t};
                Point point;
                for (size_t i = 0; i < shares.size(); ++i)
                    point = {point.x + shares[i] * path[end - 3 + i].x, point.y + shares[i] * path[end - 3 + i].y};
                return point;
            };
            for (int step = 0; step < kSteps; ++step) {
                const Point a = at(static_cast<double>(step) / kSteps);
                const Point b = at(static_cast<double>(step + 1) / kSteps);
                segments.push_back(a.y <= b.y ? Segment{a, b, tensor} : Segment{b, a, tensor});
            }
        }
    }
    return segments;
}

bool cross(const Segment& a, const Segment& b) {
    const auto straddles = [](const Segment& line, const Segment& other) {
        const auto side = [&](Point p) {
            return (line.bottom.x - line.top.x) * (p.y - line.top.y) -
                       (line.bottom.y - line.top.y) * (p.x - line.top.x) >
                   0;
        };
        return side(other.top) != side(other.bottom);
    };
    return a.tensor != b.tensor && straddles(a, b) && straddles(b, a);
}

// The wires of one tensor may run together, and do not count as crossing.
void measure(benchmark::State& state, std::span<const Drawn> wires) {
    std::vector<Segment> segments = flattened(wires);
    std::ranges::sort(segments, {}, [](const Segment& segment) { return segment.top.y; });
    double length = 0;
    int crossings = 0;
    for (auto one = segments.begin(); one != segments.end(); ++one) {
        length += std::hypot(one->bottom.x - one->top.x, one->bottom.y - one->top.y);
        for (auto other = one + 1; other != segments.end() && other->top.y < one->bottom.y; ++other)
            crossings += cross(*one, *other) ? 1 : 0;
    }
    state.counters = {{"crossings", crossings}, {"wire_length", length}};
}

std::shared_ptr<const layout::Diagram> unfolded(const Model& model) {
    return layout::layOut(model, {.folds = {.byDefault = layout::FoldState::Default::Unfolded}});
}

void ours(benchmark::State& state, const Snapshot& model) {
    std::shared_ptr<const layout::Diagram> diagram;
    while (state.KeepRunning())
        diagram = unfolded(*model);
    std::vector<Drawn> wires;
    for (const layout::Wire& wire : diagram->wires)
        wires.push_back({wire.tensor, wire.path});
    measure(state, wires);
}

void dot(benchmark::State& state, const Snapshot& model) {
    constexpr double kPointsPerInch = 72;
    const auto diagram = unfolded(*model);
    std::string source = text("digraph {{ ranksep={}; nodesep={}; node [shape=box, fixedsize=true, label=\"\"];\n",
                              layout::kRowGap / kPointsPerInch, layout::kColumnGap / kPointsPerInch);
    for (const auto& [index, box] : std::views::enumerate(diagram->boxes))
        source += text("{} [width={}, height={}];\n", index, box.rect.width / kPointsPerInch,
                       box.rect.height / kPointsPerInch);
    for (const layout::Wire& wire : diagram->wires)
        source += text("{}:s -> {}:n [arrowhead=none, tensor={}];\n", wire.from.box, wire.to.box, wire.tensor.index);
    const std::unique_ptr<GVC_t, decltype(&gvFreeContext)> context(gvContext(), gvFreeContext);
    const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(agmemread((source + "}").c_str()), agclose);
    while (state.KeepRunning()) {
        gvFreeLayout(context.get(), graph.get());
        if (gvLayout(context.get(), graph.get(), "dot") != 0)
            fail("dot could not lay the graph out.");
    }

    std::vector<Drawn> wires;
    std::string key = "tensor";
    for (Agnode_t* node = agfstnode(graph.get()); node; node = agnxtnode(graph.get(), node)) {
        for (Agedge_t* edge = agfstout(graph.get(), node); edge; edge = agnxtout(graph.get(), edge)) {
            Drawn& wire = wires.emplace_back(TensorId{static_cast<uint32_t>(std::stoul(agget(edge, key.data())))});
            for (size_t i = 0; ED_spl(edge) && i < ED_spl(edge)->list[0].size; ++i)
                wire.path.push_back({ED_spl(edge)->list[0].list[i].x, ED_spl(edge)->list[0].list[i].y});
        }
    }
    gvFreeLayout(context.get(), graph.get());
    measure(state, wires);
}

const bool kRegistered = addBenchmark("layout/ours", {{300, true}, {1000, true}, {50'000, true}}, ours) &&
                         addBenchmark("layout/dot", {{300, true}, {1000, true}}, dot);

} // namespace
} // namespace tensorloom::test
