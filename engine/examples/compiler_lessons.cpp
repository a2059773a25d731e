// Lessons on what a compiler decides: order, recomputation and outlining.

#include "engine/examples/lessons.h"
#include "engine/examples/sketch.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/onnx/model_file.h"
#include "engine/schedule/rules.h"

namespace tensorloom {

Snapshot orderLesson() {
    using enum LessonCheck::Kind;
    const Snapshot branches = orFail(parseModel(R"(
        branches (float[512,1] column, float[1,512] row) => (float[1,1] total) {
            [sums] a = Add(column, row)
            [differences] b = Sub(column, row)
            [products] c = Mul(column, row)
            [largest] d = Max(column, row)
            [mean_sum] mean_a = ReduceMean(a)
            [mean_difference] mean_b = ReduceMean(b)
            [mean_product] mean_c = ReduceMean(c)
            [mean_largest] mean_d = ReduceMean(d)
            [join] total = Sum(mean_a, mean_b, mean_c, mean_d)
        })"));
    const Snapshot model = setPolicy(branches, Policy::File);
    const std::vector<LessonStep> steps = {
        {.title = "Lifetimes",
         .words = "Each branch widens two small inputs to a table of 1 MiB, and then reduces it to one number. In the "
                  "timeline, a bar runs from the op that makes a tensor to the last op that reads it.\n\nHow many of "
                  "the tables are alive at the peak?",
         .highlights = {"sums", "differences", "products", "largest"},
         .panel = "Schedule",
         .check = {Answer, "", "4 | four | all"},
         .afterword = "This order makes all four before it reduces any."},
        {.title = "Free one early",
         .words = "The wires fix only part of the order. Select the marked ReduceMean, and press Alt+Left to run it a "
                  "step earlier. You can also drag it along the timeline.",
         .highlights = {"mean_sum"},
         .panel = "Schedule",
         .check = {Peak, "", "3100"},
         .afterword = "The first table is gone before the fourth is made, so the two can share their memory."},
        {.title = "The best order",
         .words = "Get the peak down to about 1 MiB: by hand, or with Ctrl+M, which searches for the best order.",
         .panel = "Schedule",
         .check = {Peak, "", "1100"},
         .afterword = "One branch at a time: the same work and the same result, in a quarter of the memory."},
        {.title = "The limit",
         .words = "Could any order of these ops take less than 1 MiB? Answer yes or no.",
         .panel = "Schedule",
         .check = {Answer, "", "no | n"},
         .afterword = "Each table has to exist at some step. An order that meets such a lower bound is optimal."},
    };
    return orFail(setLesson(model, {"Order and memory", steps}));
}

Snapshot recomputationLesson() {
    using enum LessonCheck::Kind;
    Sketch sketch;
    TensorId x = sketch.input("examples", "4096, 8");
    for (const std::string block : {"1", "2", "3", "4"}) {
        x = sketch.op("Tanh", "bend" + block, {sketch.op("Dense", "widen" + block, {x}, {{"width", "64"}})});
        x = sketch.op("Dense", "narrow" + block, {x}, {{"width", "8"}});
    }
    const std::vector<LessonStep> steps = {
        {.title = "Training needs more",
         .words = "Four blocks each widen a batch to 1 MiB, bend it and narrow it again. Going forwards, only one wide "
                  "tensor is alive at a time.\n\nPress Ctrl+Shift+B to add the backward pass to the timeline.",
         .panel = "Schedule",
         .showsBackward = false,
         .check = {Backward},
         .afterword = "The memory now climbs until the loss, and falls on the way back."},
        {.title = "Who waits longest?",
         .words = "A Tanh's gradient is computed from its result, so that result has to wait. The backward pass visits "
                  "the blocks in reverse.\n\nOf which block, from 1 to 4, does it wait longest?",
         .panel = "Schedule",
         .showsBackward = true,
         .check = {Answer, "", "1 | one | first | bend1"},
         .afterword = "First made, last used."},
        {.title = "Make it again",
         .words = "A result can be dropped, and computed again when it is needed. Select both marked ops with "
                  "Shift+click, and choose Recompute for the Backward Pass in the Train menu.",
         .highlights = {"widen1", "bend1"},
         .panel = "Schedule",
         .showsBackward = true,
         .check = {Peak, "", "5120"},
         .afterword = "Its long bar has become two short ones. The timeline says how much work that adds."},
        {.title = "To a budget",
         .words = "Let the editor choose. In the Training panel's settings, set the memory to 4 MiB; or mark more "
                  "blocks yourself.",
         .panel = "Training",
         .showsBackward = true,
         .check = {Peak, "", "4096"},
         .afterword = "The gradients are the same as before. This trade is how large models fit in memory."},
    };
    return orFail(setLesson(sketch.finish("outputs", x), {"Recomputation", steps}));
}

Snapshot outliningLesson(const Snapshot& residualNetwork) {
    using enum LessonCheck::Kind;
    const std::vector<LessonStep> steps = {
        {.title = "Networks repeat themselves",
         .words = "The Repeats panel lists runs of ops that have the same types, settings and wiring; their weights "
                  "may differ.\n\nHow often does the marked block occur?",
         .highlights = {"block1.conv", "block1.relu", "block1.add"},
         .panel = "Repeats",
         .check = {Answer, "", "3 | three"},
         .afterword = "A large model may have a hundred instances of a block of fifty ops."},
        {.title = "Store it once",
         .words = "Outlining moves the block into a function, and puts a call in the place of each instance. Press "
                  "Outline All.",
         .panel = "Repeats",
         .check = {Calls, "", "3"},
         .afterword = "The results are as before, as each call passes its own weights. A chip such as the IPU now "
                      "needs the block's code only once."},
        {.title = "Edit it once",
         .words = "Select a call and press Enter to go inside. Select the Relu, press R and type Gelu. U takes you "
                  "out again.",
         .check = {Found, "type:Gelu"},
         .afterword = "That one edit has changed all three blocks."},
        {.title = "And back",
         .words = "Inlining is the reverse. Choose Inline All in the Function menu, and count the Gelu ops.",
         .check = {Found, "type:Gelu", "3"},
         .afterword =
             "Three. Inlined ops can be ordered and fused freely, where a call is compact but runs as a whole."},
    };
    return orFail(setLesson(residualNetwork, {"Outlining", steps}));
}

} // namespace tensorloom
