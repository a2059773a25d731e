// Each frame is laid out by itself, innermost first, and then stands in the level around it as one node. So no
// frame can enclose a foreign box, and equal blocks are laid out once. A wire is cut into one edge for each level
// that it runs through:
//
//       .- frame ------.
//       |   [ a ]      |     a to an exit, inside the first frame
//       '-----o--------'
//             |              frame to frame, in the level around both
//       .-----o--------.
//       |   [ b ]      |     an entry to b
//       '--------------'

#include "engine/layout/level.h"
#include "engine/layout/sketch.h"

#include <ranges>
#include <unordered_map>

namespace tensorloom::layout {

struct LevelCache {
    std::unordered_map<std::string, std::shared_ptr<const LevelLayout>> byKey;
};

namespace {

constexpr int kGateWeight = 1000; // so that a frame's main path runs from an entry to an exit

// Level 0 is the whole graph, and level n + 1 the inside of frame n.
class Arrangement {
public:
    Arrangement(Sketch& sketch, const Options& options)
        : m_sketch(sketch), m_diagram(sketch.diagram), m_options(options), m_parts(m_diagram.frames.size() + 1) {}

    bool arrange() {
        addNodes();
        for (size_t wire = 0; wire < m_diagram.wires.size(); ++wire) {
            m_firstPiece.push_back(m_pieces.size());
            if (!m_sketch.closesCycle[wire])
                addEdges(m_diagram.wires[wire]);
        }
        m_firstPiece.push_back(m_pieces.size());
        for (const auto& [upper, lower] : m_sketch.stubbed)
            keepAbove(upper, lower);
        if (!layOutLevels())
            return false;
        placeFrames();
        placeBoxes();
        joinPieces();
        return true;
    }

private:
    // A node of one level.
    struct NodeRef {
        int level = 0;
        int node = -1;
        int pin = 0;
    };
    struct Piece {
        int level = 0;
        int edge = 0;
    };
    // Where the wires of one pin cross a frame.
    struct Gate {
        int node = 0;   // inside
        int pin = 0;    // of the frame, outside
        Piece approach; // the edge that leads to it
    };
    struct Part {
        Level level;
        NodeRef frame; // its node in the level around it
        int depth = 0;
        std::vector<int> entries;
        std::vector<int> exits;
        std::map<std::pair<int, int>, Gate> gates; // by the box and pin that the wires leave
        std::shared_ptr<const LevelLayout> layout;
        Point origin;
    };

    NodeRef addNode(int level, Node node) {
        std::vector<Node>& nodes = m_parts[level].level.nodes;
        nodes.push_back(std::move(node));
        return {level, static_cast<int>(nodes.size()) - 1};
    }

    Piece addEdge(NodeRef from, NodeRef to, bool isDrawn = true) {
        std::vector<Edge>& edges = m_parts[from.level].level.edges;
        edges.push_back({from.node, from.pin, to.node, to.pin, isDrawn});
        return {from.level, static_cast<int>(edges.size()) - 1};
    }

    void addNodes() {
        std::vector<bool> isWired(m_diagram.boxes.size());
        for (const Wire& wire : m_diagram.wires)
            isWired[wire.from.box] = isWired[wire.to.box] = true;
        for (size_t frame = 0; frame < m_diagram.frames.size(); ++frame) {
            const Frame& outline = m_diagram.frames[frame];
            Part& part = m_parts[frame + 1];
            part.level.isFramed = true;
            part.depth = outline.depth + 1;
            part.frame = addNode(m_sketch.frameParents[frame] + 1,
                                 {.pins = Node::Pins::Fixed, .weight = m_diagram.groups.all[outline.group].size()});
        }
        for (size_t index = 0; index < m_diagram.boxes.size(); ++index) {
            const Box& box = m_diagram.boxes[index];
            const bool isGroup = box.kind == BoxKind::Group;
            const bool isAside = box.kind == BoxKind::Stub || box.kind == BoxKind::Weights;
            // A loose box that the user has placed must not push others about.
            if (m_sketch.positions[index] && !isWired[index] && m_sketch.boxFrames[index] < 0) {
                m_boxNodes.emplace_back();
                continue;
            }
            m_boxNodes.push_back(
                addNode(m_sketch.boxFrames[index] + 1, {.size = {box.rect.width, box.rect.height},
                                                        .pins = isGroup ? Node::Pins::AnyOrder : Node::Pins::InOrder,
                                                        .inputs = std::vector<double>(box.inputs.size()),
                                                        .outputs = std::vector<double>(box.outputs.size()),
                                                        .weight = isGroup   ? m_diagram.groups.all[box.group].size()
                                                                  : isAside ? 0
                                                                            : 1,
                                                        .labelWidth = box.labelWidth}));
        }
    }

    // The gate of `level` for the wires from `source`, and whether it is new.
    std::pair<Gate*, bool> gateOf(int level, WireEnd source, Node::Role role) {
        Part& part = m_parts[level];
        const auto [gate, isNew] = part.gates.try_emplace({source.box, source.pin});
        if (isNew) {
            const bool isEntry = role == Node::Role::Entry;
            std::vector<int>& gates = isEntry ? part.entries : part.exits;
            Node node{.role = role, .weight = kGateWeight};
            (isEntry ? node.outputs : node.inputs).push_back(0);
            gate->second = {addNode(level, std::move(node)).node, static_cast<int>(gates.size())};
            gates.push_back(gate->second.node);
        }
        return {&gate->second, isNew};
    }

    int commonLevel(int first, int second) const {
        while (first != second) {
            int& deeper = m_parts[first].depth > m_parts[second].depth ? first : second;
            deeper = m_parts[deeper].frame.level;
        }
        return first;
    }

    void addEdges(const Wire& wire) {
        NodeRef from = m_boxNodes[wire.from.box];
        NodeRef to = m_boxNodes[wire.to.box];
        from.pin = wire.from.pin;
        to.pin = wire.to.pin;
        const int common = commonLevel(from.level, to.level);
        while (from.level != common) {
            const auto [gate, isNew] = gateOf(from.level, wire.from, Node::Role::Exit);
            if (isNew)
                gate->approach = addEdge(from, {from.level, gate->node});
            m_pieces.push_back(gate->approach);
            from = m_parts[from.level].frame;
            from.pin = gate->pin;
        }
        std::vector<int> entered;
        for (int level = to.level; level != common; level = m_parts[level].frame.level)
            entered.push_back(level);
        for (const int level : entered | std::views::reverse) {
            const auto [gate, isNew] = gateOf(level, wire.from, Node::Role::Entry);
            if (isNew)
                gate->approach = addEdge(from, {from.level, m_parts[level].frame.node, gate->pin});
            m_pieces.push_back(gate->approach);
            from = {level, gate->node};
        }
        m_pieces.push_back(addEdge(from, to));
    }

    void keepAbove(int upperBox, int lowerBox) {
        NodeRef upper = m_boxNodes[upperBox];
        NodeRef lower = m_boxNodes[lowerBox];
        const int common = commonLevel(upper.level, lower.level);
        for (NodeRef* ref : {&upper, &lower})
            while (ref->level != common)
                *ref = m_parts[ref->level].frame;
        addEdge(upper, lower, false);
    }

    bool layOutLevels() {
        const LevelCache* earlier = m_options.previous ? m_options.previous->levels.get() : nullptr;
        const auto cache = std::make_shared<LevelCache>();
        for (Part& part : m_parts | std::views::reverse) {
            part.level.runsAcross = m_options.runsAcross;
            const auto [entry, isNew] = cache->byKey.try_emplace(keyOf(part.level));
            if (isNew && earlier && earlier->byKey.contains(entry->first))
                entry->second = earlier->byKey.at(entry->first);
            else if (isNew)
                entry->second = std::make_shared<LevelLayout>(layOutLevel(part.level, m_options.stop));
            if (m_options.stop.stop_requested())
                return false;
            part.layout = entry->second;
            if (part.level.isFramed)
                describeFrame(part);
        }
        m_diagram.levels = cache;
        return true;
    }

    void describeFrame(const Part& part) {
        const Rect& bounds = part.layout->bounds;
        Node& node = m_parts[part.frame.level].level.nodes[part.frame.node];
        node.size = {bounds.width, bounds.height};
        for (const int entry : part.entries)
            node.inputs.push_back(part.layout->places[entry].top.x - bounds.centre().x);
        for (const int exit : part.exits)
            node.outputs.push_back(part.layout->places[exit].top.x - bounds.centre().x);
    }

    Point topOf(NodeRef ref) const {
        return m_parts[ref.level].origin + m_parts[ref.level].layout->places[ref.node].top;
    }

    void placeFrames() {
        for (size_t frame = 0; frame < m_diagram.frames.size(); ++frame) {
            Part& part = m_parts[frame + 1];
            const Rect& bounds = part.layout->bounds;
            part.origin = topOf(part.frame) - Point{bounds.centre().x, 0};
            m_diagram.frames[frame].rect = {part.origin.x + bounds.x, part.origin.y, bounds.width, bounds.height};
        }
    }

    void placeBoxes() {
        for (size_t index = 0; index < m_diagram.boxes.size(); ++index) {
            Box& box = m_diagram.boxes[index];
            const NodeRef ref = m_boxNodes[index];
            const LevelLayout::Place* place = ref.node < 0 ? nullptr : &m_parts[ref.level].layout->places[ref.node];
            const Point top = place ? topOf(ref) : Point{};
            box.rect.x = top.x - box.rect.width / 2;
            box.rect.y = top.y;
            const auto placePins = [&](std::vector<Pin>& pins, const std::vector<double>* offsets, double y) {
                const auto count = static_cast<double>(pins.size());
                const double gap = std::min(kPinGap, box.rect.width / (count + 1));
                for (size_t pin = 0; pin < pins.size(); ++pin)
                    pins[pin].at = {
                        top.x + (offsets ? (*offsets)[pin] : (static_cast<double>(pin) - (count - 1) / 2) * gap), y};
            };
            placePins(box.inputs, place ? &place->inputs : nullptr, box.rect.y);
            placePins(box.outputs, place ? &place->outputs : nullptr, box.rect.bottom());
        }
    }

    void joinPieces() {
        for (size_t wire = 0; wire < m_diagram.wires.size(); ++wire) {
            Path& path = m_diagram.wires[wire].path;
            for (size_t index = m_firstPiece[wire]; index < m_firstPiece[wire + 1]; ++index) {
                const Part& part = m_parts[m_pieces[index].level];
                const Path& piece = part.layout->paths[m_pieces[index].edge];
                if (path.empty())
                    path.push_back(part.origin + piece[0]);
                for (size_t point = 3; point < piece.size(); point += 3)
                    extendDown(path, part.origin + piece[point]);
            }
        }
    }

    Sketch& m_sketch;
    Diagram& m_diagram;
    const Options& m_options;
    std::vector<Part> m_parts;
    std::vector<NodeRef> m_boxNodes; // by box
    std::vector<Piece> m_pieces;
    std::vector<size_t> m_firstPiece; // by wire
};

} // namespace

bool arrange(Sketch& sketch, const Options& options) {
    return Arrangement(sketch, options).arrange();
}

} // namespace tensorloom::layout
