#include "engine/edits/properties.h"
#include "engine/examples/lessons.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/targets/ipu/placement.h"

namespace tensorloom {

Snapshot ipuLesson(const Snapshot& residualNetwork) {
    using enum LessonCheck::Kind;
    const Snapshot model =
        orFail(ipu::setIpuSettings(orFail(setSymbol(residualNetwork, "batch", {.value = 2048})), {.isTraining = true}));
    const std::vector<LessonStep> steps = {
        {.title = "Many small memories",
         .words = "This IPU has 1,472 tiles. Each is a processor with 624 KiB, and can read no other memory. The panel "
                  "estimates what each needs to train this network on 2,048 pictures at once.\n\nWhat takes most room "
                  "on the fullest tile?",
         .panel = "IPU",
         .check = {Answer, "", "activations | activation | activations, temporary"},
         .afterword = "The weights are tiny. One tile that is over is enough to fail, whatever room the others have."},
        {.title = "Whose bytes are they?",
         .words = "Every large tensor is spread over the tiles, so each holds a slice of it. Under Activations, click "
                  "stem_out to go to the op that makes it.",
         .panel = "IPU",
         .check = {Selected, "stem"},
         .afterword = "The first result waits for the end of the backward pass. The Memory page shows the pile grow."},
        {.title = "Supersteps",
         .words = "All tiles sync, exchange what they lack, and then compute. Open the Trace page.\n\nWhich of the "
                  "three takes the fewest cycles in the whole run?",
         .panel = "IPU",
         .check = {Answer, "", "sync"},
         .afterword =
             "But each part lasts as long as its slowest tile. Zoom in with the wheel to see the others wait."},
        {.title = "Make it fit",
         .words = "The Remedies page tries each change, and says what it saves and what it costs. Apply some until the "
                  "model fits. Ctrl+Z takes one back.",
         .panel = "IPU",
         .check = {Fits},
         .afterword = "Most remedies pay for room with cycles. Float16 pays with digits instead."},
        {.title = "A pipeline",
         .words = "Choose 2 IPUs and open the Pipeline page. Under Settings, make the execution pipelined. Try 2 "
                  "micro-batches, and then 16.\n\nWith which number are the IPUs busier?",
         .panel = "IPU",
         .check = {Answer, "", "16 | sixteen"},
         .afterword = "IPUs wait while a pipeline fills and drains, and that matters less in a long run."},
    };
    return orFail(setLesson(model, {"Fitting an IPU", steps}));
}

} // namespace tensorloom
