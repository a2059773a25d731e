#pragma once

#include "engine/analysis/shape_report.h"
#include "engine/layout/diagram.h"
#include "engine/outline/modules.h"

#include <QString>

#include <memory>
#include <stop_token>
#include <vector>

namespace tensorloom::ui {

struct Perspective;

// A diagram as flat lists, for painting all of a large one within a frame.
struct Overview {
    // Below these, a tone is an op's family.
    enum Tone : uint8_t { Plain = 64, Repeat, Warning, Error };

    struct Block {
        float left, top, right, bottom;
        uint8_t tone;
    };
    struct Line {
        float fromX, fromY, toX, toY;
    };

    std::vector<Block> boxes; // as in the diagram
    std::vector<Block> frames;
    std::vector<Line> wires;
};

struct NoteBox {
    static constexpr double kPadding = 10;
    static constexpr double kFrameHeader = 18;

    int id = 0;
    QString text;
    layout::Rect rect;
    std::vector<int> boxes; // those inside a frame; none for a card

    bool isFrame() const { return !boxes.empty(); }
    // Where its words are, and where it is grabbed.
    layout::Rect handle() const { return {rect.x, rect.y, rect.width, isFrame() ? kFrameHeader : rect.height}; }
};

struct Scene;

// A body or a function, drawn open within the box of its op.
struct Inset {
    static constexpr double kHeader = 24;

    std::shared_ptr<const Scene> scene;
    QString title;     // empty for an only one
    layout::Rect rect; // from the top-left corner of that box

    // What leads from the inner scene's points to the outer one's.
    layout::Point shiftIn(const layout::Box& box) const;
};

// All that the canvas paints.
struct Scene {
    std::shared_ptr<const ShapeReport> report;
    std::shared_ptr<const Repeats> repeats;
    std::shared_ptr<const LayerTree> layers;
    std::shared_ptr<const layout::Diagram> diagram;
    std::map<OpId, std::vector<Inset>> insets;
    ModuleTree modules;
    Overview overview;
    std::vector<NoteBox> notes;
    layout::Rect bounds; // of the diagram and the notes
    bool drawsTensors = false;
    bool runsAcross = false; // shapes then stand in the boxes
    bool showsFormulas = true;
    int leastSaving = 1;

    const Model& model() const;
    std::span<const Inset> insetsOf(const layout::Box& box) const;
};

// Incomplete once a stop is requested.
Scene makeScene(const std::shared_ptr<const ShapeReport>& report, const Perspective& perspective, const Scene* previous,
                const std::stop_token& stop, int depth = 0);

} // namespace tensorloom::ui
