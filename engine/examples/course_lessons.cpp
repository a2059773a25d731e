// Lessons in which two runs are compared.

#include "engine/examples/lessons.h"
#include "engine/examples/sketch.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {
namespace {

using enum LessonCheck::Kind;

Snapshot courseLesson(const Snapshot& model, const TrainingSetup& setup, std::string title,
                      std::vector<LessonStep> steps) {
    for (LessonStep& step : steps)
        step.isMarkdown = true;
    return orFail(setLesson(orFail(setTrainingSetup(model, setup)), {std::move(title), std::move(steps)}));
}

} // namespace

Snapshot overfittingLesson() {
    Sketch sketch;
    TensorId x = sketch.input("pixels", "N, 64");
    for (const std::string name : {"wide1", "wide2"})
        x = sketch.op("Relu", name + ".relu", {sketch.op("Dense", name, {x}, {{"width", "256"}})});
    const Snapshot model = sketch.finish("scores", sketch.op("Dense", "decide", {x}, {{"width", "10"}}));
    return courseLesson(
        model, {.data = {"digits"}, .rate = 0.01, .epochs = 40, .validation = 0.97}, "Overfitting",
        {{.title = "Few examples",
          .words = "This network has 85,002 parameters, and only 54 digits to learn from. All the others are **held "
                   "out**: they judge it, and it never trains on them.\n\nPress F6, and watch both curves of the loss.",
          .highlights = {"wide1", "wide2"},
          .panel = "Training",
          .check = {Runs},
          .afterword = "It has every training digit right. The held-out loss fell at first, and then rose."},
         {.title = "Which one counts?",
          .words = "The network is to read digits that nobody has written yet. Which loss tells how well it will do "
                   "that: *training* or *held out*?",
          .panel = "Training",
          .check = {Answer, "", "held out | held-out | the held-out loss"},
          .afterword = "The training loss also falls when the examples are merely learned by heart.",
          .hint = "Which digits are as new to the network as tomorrow's?"},
         {.title = "Stop in time",
          .words = "Set the **patience** to 3, and press F6. The run then ends after three epochs without a better "
                   "held-out loss, and keeps its best weights.",
          .panel = "Training",
          .check = {Runs, "", "2"},
          .afterword = "Compare the two losses in the list of runs.",
          .hint = "It is in the settings, left of the curves."},
         {.title = "The real cure",
          .words = "Nothing helps like more examples. Set **held out** to 20%, and get 95% right.",
          .panel = "Training",
          .check = {Accuracy, "", "95"},
          .afterword = "The same network now has too much to learn by heart, so it learns the rule.",
          .hint = "Scroll down in the settings. If it falls short, lower the learning rate to 0.003."}});
}

Snapshot normalisationLesson() {
    Sketch sketch;
    TensorId x = sketch.op("Mul", "brighten", {sketch.input("pixels", "N, 64")}, {{"1", "4095"}});
    x = sketch.op("Tanh", "bend", {sketch.op("Dense", "hidden", {x}, {{"width", "32"}})});
    const Snapshot model = sketch.finish("scores", sketch.op("Dense", "decide", {x}, {{"width", "10"}}));
    return courseLesson(
        model, {.data = {"digits"}, .epochs = 10}, "Normalisation",
        {{.title = "Large numbers",
          .words =
              "These pixels run from 0 to 4,095, as a scanner might give them.\n\nPress F6, and note the accuracy.",
          .highlights = {"brighten"},
          .panel = "Training",
          .check = {Runs},
          .afterword = "A network of this size should do much better."},
         {.title = "A flat bend",
          .words = "The sums that reach the Tanh are in the thousands, and its slope is\n\n$$\\tanh'(x) = 1 - "
                   "\\tanh^2(x)$$\n\nWhat is that slope at $x = 1000$, as a whole number?",
          .highlights = {"bend"},
          .check = {Answer, "", "0"},
          .afterword = "So hardly any gradient gets back to the first layer.",
          .hint = "$\\tanh(1000)$ is as good as 1."},
         {.title = "Normalise",
          .words = "A layer norm brings each example's numbers to a mean of 0 and a deviation of 1:\n\n$$y = \\frac{x "
                   "- \\mu}{\\sqrt{\\sigma^2 + \\epsilon}} \\cdot \\gamma + \\beta$$\n\nSelect the first dense layer, "
                   "press Shift+Enter and type LayerNorm.",
          .highlights = {"hidden"},
          .check = {Found, "pattern:LayerNormalization|BatchNormalization|RMSNormalization > Tanh"},
          .afterword = "$\\gamma$ and $\\beta$ are learned, so the network can still choose another scale."},
         {.title = "Train again",
          .words = "Press F6, and get 92% right.",
          .panel = "Training",
          .check = {Accuracy, "", "92"},
          .afterword = "The Data page standardises a table's columns for the same reason.",
          .hint = "The norm has to stand before the Tanh."}});
}

Snapshot residualLesson() {
    constexpr int kBlocks = 8;
    Sketch sketch;
    TensorId x = sketch.op("Dense", "first", {sketch.input("pixels", "N, 64")}, {{"width", "32"}});
    const TensorId shortcut = sketch.input("shortcut", "1");
    for (int block = 1; block <= kBlocks; ++block) {
        const std::string name = text("block{}", block);
        const TensorId change =
            sketch.op("Sigmoid", name + ".bend", {sketch.op("Dense", name + ".dense", {x}, {{"width", "32"}})});
        x = sketch.op("Add", name + ".add", {change, sketch.op("Mul", name + ".skip", {x, shortcut})});
    }
    const Snapshot model =
        orFail(applyEdit(sketch.finish("scores", sketch.op("Dense", "decide", {x}, {{"width", "10"}})),
                         {"set_fixed_value", shortcut, "0"}));
    return courseLesson(
        model, {.data = {"digits"}, .optimiser = TrainingSetup::Optimiser::Sgd, .rate = 0.005, .epochs = 15},
        "Residual connections",
        {{.title = "A deep network",
          .words = "Each of eight blocks computes\n\n$$y = f(x) + s \\cdot x$$\n\nwhere $s$ is the input *shortcut*. "
                   "It is 0, so each block is a plain layer.\n\nPress F6.",
          .highlights = {"shortcut"},
          .panel = "Training",
          .check = {Runs},
          .afterword = "It does no better than guessing."},
         {.title = "Where the gradient goes",
          .words = "Open **Gradients**, under the curves. On its way back, the gradient is multiplied by each block's "
                   "slope, and a Sigmoid's is at most $\\frac{1}{4}$.\n\nWhich layer gets the least: the *first* or "
                   "the *last*?",
          .panel = "Training",
          .check = {Answer, "", "first | the first"},
          .afterword = "So the layer that sees the pixels hardly learns.",
          .hint = "The gradient starts at the loss."},
         {.title = "Open the shortcut",
          .words = "With $s = 1$, a block's slope is\n\n$$\\frac{\\partial y}{\\partial x} = f'(x) + 1$$\n\nSelect the "
                   "input *shortcut*, give it the value 1 in the inspector, and press F6. Get 85% right.",
          .highlights = {"shortcut"},
          .panel = "Inspector",
          .check = {Accuracy, "", "85"},
          .afterword = "The gradient now reaches every layer. ResNets and transformers are built of such blocks.",
          .hint = "The field is called *fixed value*."}});
}

Snapshot headsLesson() {
    Sketch sketch;
    TensorId x = sketch.input("tokens", "N, T", ElementType::Int64);
    for (const char* layer : {"Embedding", "Positions", "Transformer block x2", "LayerNorm", "Dense"})
        x = sketch.layer(layer, x);
    return courseLesson(
        sketch.finish("scores", x),
        {.data = {.name = "tales", .tokens = DataSource::Tokens::Words, .context = 24}, .epochs = 5},
        "A small language model",
        {{.title = "The next word",
          .words = "The text is made of lines such as\n\n> The fox hid a key, and the key made the fox glad.\n\nThe "
                   "model learns to predict each next word. Press F6, and read the samples beside the curve.",
          .panel = "Training",
          .check = {Runs},
          .afterword = "The end of a line now repeats its start. For that, the model has to look back."},
         {.title = "Where it looks",
          .words = "Each head shares its attention among the words so far:\n\n$$\\mathrm{softmax}\\left(\\frac{q "
                   "K^\\top}{\\sqrt{d}}\\right) V$$\n\nType `The owl found a drum, and the` as the prompt, and press "
                   "**Step**. Which word is likeliest next?",
          .panel = "Generate",
          .check = {Answer, "", "drum"},
          .afterword = "Look under the odds: in one of the layers, some heads look straight at it.",
          .hint = "Leave no space at the end of the prompt."},
         {.title = "Cheating",
          .words = "A *causal* mask hides the words that follow. Select the transformer blocks, set **causal** to no, "
                   "and press F6.",
          .highlights = {"type:Softmax"},
          .panel = "Inspector",
          .check = {Runs, "", "2"},
          .afterword = "The loss is far lower, since the answer is in view. The samples are worse, since then there is "
                       "nothing to copy."}});
}

Snapshot quantisationLesson(const Snapshot& perceptron) {
    return courseLesson(
        perceptron, trainingSetupOf(*perceptron), "Quantisation",
        {{.title = "Train it first",
          .words = "Press F6. Each weight of this network is a float32, which takes four bytes.",
          .panel = "Training",
          .check = {Accuracy, "", "90"},
          .afterword = "Now to store each in one byte."},
         {.title = "Steps of a scale",
          .words =
              "A weight $w$ is stored as a whole number from −127 to 127:\n\n$$q = "
              "\\mathrm{round}\\left(\\frac{w}{s}\\right)$$\n\nWith the scale $s = 0.02$, what is $q$ for $w = 0.333$?",
          .highlights = {"hidden1"},
          .check = {Answer, "", "17"},
          .afterword = "It stands for $17 s = 0.34$, which is a little off.",
          .hint = "$0.333 / 0.02 = 16.65$"},
         {.title = "The cost of an outlier",
          .words = "The scale has to reach the largest weight: $s = \\max |w| / 127$.\n\nSuppose that one weight is "
                   "127. What is $q$ for $w = 0.333$ then?",
          .check = {Answer, "", "0"},
          .afterword = "One large weight wipes out the small ones. So each output gets a scale of its own.",
          .hint = "The scale becomes 1."},
         {.title = "Shrink it",
          .words = "Press **Shrink**. It watches some digits go through, to choose the scales.",
          .panel = "Shrink",
          .check = {Found, "type:DequantizeLinear"},
          .afterword = "Compare the size and the accuracy. Undo, and try 4 bits."}});
}

} // namespace tensorloom
