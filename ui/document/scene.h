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

// All that the canvas paints.
struct Scene {
    std::shared_ptr<const ShapeReport> report;
    std::shared_ptr<const Repeats> repeats;
    std::shared_ptr<const layout::Diagram> diagram;
    ModuleTree modules;
    Overview overview;
    std::vector<NoteBox> notes;
    layout::Rect bounds; // of the diagram and the notes
    bool drawsTensors = false;
    int leastSaving = 1;

    const Model& model() const;
};

// Incomplete once a stop is requested.
Scene makeScene(const std::shared_ptr<const ShapeReport>& report, const Perspective& perspective, const Scene* previous,
                const std::stop_token& stop);

} // namespace tensorloom::ui
