#include "ui/workbench/feature.h"

#include "ui/features/shrink/shrink_panel.h"
#include "ui/workbench/document_view.h"
#include "ui/workbench/workbench.h"

namespace tensorloom::ui {
namespace {

constexpr Action kShrink[] = {
    {"run.shrink", "-Shrink the Model…", "",
     "Quantise to int8 or 4 bits, or convert to float16, and see what that costs", Needs::Document,
     [](Workbench& w) { w.current()->showPanel("Shrink"); }},
    {"run.shrink_now", "-Shrink as Set", "", "Convert with the examples and the format that are chosen",
     Needs::Document,
     [](Workbench& w) {
         w.current()->showPanel("Shrink");
         w.current()->panel<ShrinkPanel>("Shrink").shrink();
     }},
};

} // namespace

Feature shrinkFeature() {
    return {Workspace::Run,
            {kShrink},
            {{"Shrink", "Smaller formats, and the error that each layer adds", Panel::Place::Job, 6,
              [](DocumentView& view) -> QWidget* { return new ShrinkPanel(view.document()); }}}};
}

} // namespace tensorloom::ui
