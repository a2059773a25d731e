// Lessons that end with a trained network.

#include "engine/examples/lessons.h"
#include "engine/examples/sketch.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {

Snapshot xorLesson() {
    using enum LessonCheck::Kind;
    Sketch sketch;
    const TensorId hidden = sketch.op("Dense", "hidden", {sketch.input("point", "N, 2")}, {{"width", "8"}});
    const Snapshot model = sketch.finish("scores", sketch.op("Dense", "decide", {hidden}, {{"width", "2"}}));
    const std::vector<LessonStep> steps = {
        {.title = "Two dense layers",
         .words = "Each example is a point in the plane, and its class is whether its two coordinates have the same "
                  "sign. The network gives a score to each class.\n\nPress F6 to train it, and watch the boundary.",
         .highlights = {"hidden", "decide"},
         .panel = "Training",
         .check = {Accuracy},
         .afterword = "The boundary is a straight line, and no line can part these four corners."},
        {.title = "Would more help?",
         .words = "A dense layer multiplies by a matrix and adds a bias. Two of them in a row multiply by the product "
                  "of their matrices.\n\nWould ten such layers give a curved boundary? Answer yes or no.",
         .panel = "Training",
         .check = {Answer, "", "no | n"},
         .afterword = "However many there are, they equal one."},
        {.title = "Add a bend",
         .words = "Select the first layer, press Shift+Enter and type Tanh. It goes between the two, and bends each of "
                  "the 8 hidden numbers.",
         .highlights = {"hidden"},
         .check = {Found, "pattern:Gemm > Tanh|Relu|Sigmoid|Gelu|LeakyRelu > Gemm"},
         .afterword = "Each hidden unit now draws a soft line of its own, and the last layer combines them."},
        {.title = "Train again",
         .words = "Press F6, and get at least 95% of the held-out points right.",
         .panel = "Training",
         .check = {Accuracy, "", "95"},
         .afterword = "Try fewer hidden units, or the spirals in the list of data sets."},
    };
    return orFail(setLesson(orFail(setTrainingSetup(model, {.data = {"xor"}, .rate = 0.02})), {"XOR", steps}));
}

Snapshot cnnLesson() {
    using enum LessonCheck::Kind;
    Sketch sketch;
    const TensorId edges = sketch.op("Conv", "filters", {sketch.input("digit", "N, 1, 8, 8")}, {{"width", "4"}});
    const Snapshot model = sketch.finish("scores", edges);
    const std::vector<LessonStep> steps = {
        {.title = "Filters",
         .words = "The input is N grey pictures of 8×8 pixels. A convolution slides filters of 3×3 over them, and each "
                  "filter makes a map of 6×6.\n\nSelect the Conv, and give it 16 filters in the inspector.",
         .highlights = {"filters"},
         .panel = "Inspector",
         .check = {Found, "type:Conv shape:?,16,6,6"},
         .afterword = "Its weights were made anew to fit."},
        {.title = "Few weights",
         .words = "A filter uses the same 3×3 weights and one bias at every place in the picture.\n\nHow many "
                  "parameters do the 16 filters have?",
         .highlights = {"filters"},
         .check = {Answer, "", "160"},
         .afterword = "16 × (9 + 1), and no more for a larger picture."},
        {.title = "Bend and shrink",
         .words = "Select the Conv, press Shift+Enter and type Relu. Then add a MaxPool in the same way; it keeps the "
                  "largest of each 2×2 patch.",
         .highlights = {"filters"},
         .check = {Found, "pattern:Conv > Relu > MaxPool"},
         .afterword = "What is left says that a stroke is there, and roughly where."},
        {.title = "Ten scores",
         .words = "After the pool, add “dense 10”. It turns red, because it wants one row for each picture. Accept the "
                  "Flatten that the inspector offers.",
         .highlights = {"type:MaxPool"},
         .panel = "Inspector",
         .check = {Found, "type:Gemm shape:?,10"},
         .afterword = "There is now one score for each digit."},
        {.title = "Train",
         .words = "Press F6. A fifth of the pictures is held out, to judge the network on what it has never seen. Get "
                  "95% of those right; if it falls short, raise the epochs and go on.",
         .panel = "Training",
         .check = {Accuracy, "", "95"},
         .afterword = "Look at its mistakes, or draw a digit of your own."},
        {.title = "What it sees",
         .words = "Draw a digit, or click one of the mistakes, to make it the input. Then select the Conv and press V "
                  "to see its feature maps.",
         .highlights = {"filters"},
         .panel = "Training",
         .check = {Seen, "type:Conv"},
         .afterword = "Nobody told the filters what to look for; the gradients shaped them."},
    };
    return orFail(
        setLesson(orFail(setTrainingSetup(model, {.data = {"digits"}, .rate = 0.01})), {"A first CNN", steps}));
}

} // namespace tensorloom
