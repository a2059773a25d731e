// Lessons on graphs so small that their numbers stand on the wires.

#include "engine/edits/properties.h"
#include "engine/edits/signature.h"
#include "engine/examples/lessons.h"
#include "engine/graph/queries.h"
#include "engine/lessons/lesson_edits.h"
#include "engine/onnx/model_file.h"
#include "engine/training/setup_edits.h"

namespace tensorloom {
namespace {

using enum LessonCheck::Kind;

TensorId named(const Snapshot& model, std::string_view name) {
    return findTensor(*model, model->mainGraph, name);
}

Snapshot withValues(std::string_view graph, std::initializer_list<std::pair<const char*, const char*>> values) {
    Snapshot model = orFail(parseModel(graph));
    for (const auto& [input, typed] : values)
        model = orFail(setFixedValue(model, named(model, input), typed));
    return model;
}

} // namespace

Snapshot shapesLesson() {
    const Snapshot model = withValues(
        R"(
        shapes (float[4,3] marks, float[3] bonus, float[4] attendance) => (float[4,3] result) {
            [add_bonus] raised = Add(marks, bonus)
            [weigh] result = Mul(raised, attendance)
        })",
        {{"marks", "[[1, 2, 3], [4, 5, 6], [7, 8, 9], [2, 4, 6]]"}, {"bonus", "0, 0, 1"}, {"attendance", "0.5"}});
    const std::vector<LessonStep> steps = {
        {.title = "Tensors have shapes",
         .words = "A tensor is a block of numbers, and its shape lists the size of each axis. Here, marks holds the "
                  "marks of 4 students in 3 tests, so its shape is 4×3.\n\nClick the box of marks.",
         .highlights = {"marks"},
         .check = {Selected, "marks"},
         .afterword = "The inspector on the right now shows its shape and its element type."},
        {.title = "Broadcasting",
         .words = "The bonus has one number for each test, yet Add takes it together with the whole table. It lines "
                  "the shapes up from the right, and repeats the bonus along the axis that it lacks.\n\nHow many "
                  "additions does that make?",
         .highlights = {"add_bonus", "bonus"},
         .check = {Answer, "", "12"},
         .afterword = "One for each element of the result. The bonus is never copied; it is only read 4 times."},
        {.title = "When it fails",
         .words = "Two sizes fit if they are equal, or if one of them is 1. Attendance has one number for each "
                  "student, but from the right its 4 meets the 3 tests, so Mul is red.\n\nSelect attendance, and "
                  "change its shape in the inspector so that it is a column.",
         .highlights = {"attendance"},
         .panel = "Inspector",
         .check = {Sound},
         .afterword = "As 4×1, its 4 meets the students, and its 1 stretches over the tests."},
        {.title = "Both can stretch",
         .words = "Which shape do you get from adding a 4×1 column and a 1×5 row?",
         .check = {Answer, "", "4, 5"},
         .afterword = "Nine numbers have become twenty. A stray axis of 1 can cost much memory, and raises no error."},
        {.title = "Turn the table",
         .words = "Select the Mul, press Shift+Enter and type Transpose. Guess the new shape before you look at the "
                  "wire.",
         .highlights = {"weigh"},
         .check = {Found, "type:Transpose shape:3,4"},
         .afterword = "Shapes follow each edit at once; nothing had to run."},
        {.title = "See the numbers",
         .words = "Select the Add and press V to compute its result. Which column got the bonus?",
         .highlights = {"add_bonus"},
         .panel = "Values",
         .check = {Seen, "raised"},
         .afterword = "The last one, in every row."},
    };
    return orFail(setLesson(model, {"Shapes and broadcasting", steps}));
}

Snapshot backpropagationLesson() {
    Snapshot model = withValues(R"(
        line (float x, float y) => (float loss) <float w = {0.5}, float b = {-0.5}, float two = {2}> {
            [multiply] wx = Mul(w, x)
            [add] z = Add(wx, b)
            [subtract] error = Sub(z, y)
            [square] loss = Pow(error, two)
        })",
                                {{"x", "2"}, {"y", "1"}});
    for (const char* parameter : {"w", "b"})
        model = orFail(setTrainable(model, named(model, parameter), true));
    model = orFail(markLoss(model, named(model, "loss"), true));
    model = orFail(setTrainingSetup(model, {.optimiser = TrainingSetup::Optimiser::Sgd, .rate = 0.05, .momentum = 0}));
    const std::vector<LessonStep> steps = {
        {.title = "Forwards",
         .words = "This graph predicts z = w·x + b, and its loss is (z − y)².\n\nx = 2, w = 0.5, b = −0.5, "
                  "y = 1.\n\nPress F10 to run one op at a time, until the loss stands on its wire. Shift+F10 steps "
                  "back.",
         .panel = "Debug",
         .check = {Seen, "loss", "0.25"},
         .afterword = "The prediction is 0.5 too low, and the loss is 0.25."},
        {.title = "The question",
         .words = "How would the loss change if w or b did? A tensor's gradient is that rate of change. One pass from "
                  "the loss back to the inputs finds them all.\n\nPress Ctrl+Shift+B to turn the backward pass on.",
         .highlights = {"w", "b"},
         .panel = "Debug",
         .check = {Backward},
         .afterword = "Gradients will appear on the same wires as the values."},
        {.title = "Guess first",
         .words = "The gradient of the loss by itself is 1. Each op multiplies what arrives by its own slope. The "
                  "slope of error² is 2·error, and that of z − y is 1.\n\nWhat is the gradient of z?",
         .highlights = {"square", "subtract"},
         .panel = "Debug",
         .showsBackward = true,
         .check = {Answer, "", "-1"},
         .afterword = "1 × 2·(−0.5) × 1. It is negative, so a larger z would lower the loss."},
        {.title = "Backwards",
         .words = "Go on with F10. Each step shows its chain rule with the numbers filled in. Stop when w has its "
                  "gradient.",
         .highlights = {"multiply"},
         .panel = "Debug",
         .showsBackward = true,
         .check = {Gradient, "w", "-2"},
         .afterword = "Add hands −1 to both operands. Mul hands each the gradient times the other: −1 × x = −2."},
        {.title = "Downhill",
         .words = "Gradient descent takes the gradient, times a small rate, off each parameter.\n\nWhat will w be "
                  "after one update at the rate 0.05?",
         .highlights = {"w"},
         .panel = "Debug",
         .showsBackward = true,
         .check = {Answer, "", "0.6"},
         .afterword = "0.5 − 0.05 × (−2). Likewise b goes to −0.45."},
        {.title = "One update",
         .words = "Choose Update Weights Once in the Debug menu, and look at the loss.",
         .highlights = {"square"},
         .panel = "Debug",
         .showsBackward = true,
         .check = {Seen, "loss", "0.0625"},
         .afterword = "The error has halved. At a rate above 0.2, each update would overshoot by more than it gains."},
        {.title = "Where gradients stop",
         .words = "Select the Add, press Shift+Enter and type Relu. Then make b −2 in the inspector, so that the "
                  "Relu's input is negative, and step back to w again.",
         .highlights = {"add"},
         .panel = "Debug",
         .showsBackward = true,
         .check = {Gradient, "w", "0"},
         .afterword = "Below zero a Relu is flat, so nothing upstream of it learns."},
        {.title = "Why values are kept",
         .words = "The timeline shows both passes. A bar is the life of one tensor. The square's rule needs the error, "
                  "so that bar reaches into the backward pass.\n\nIn a large network, such values take most of the "
                  "memory of training.",
         .panel = "Schedule",
         .showsBackward = true},
    };
    return orFail(setLesson(model, {"Backpropagation by hand", steps}));
}

Snapshot attentionLesson() {
    const Snapshot model = withValues(R"(
        attention (float[3,2] queries, float[3,2] keys, float[3,2] values) => (float[3,2] mixed)
        <float sharpness = {0.707}> {
            [turn] columns = Transpose(keys)
            [match] scores = MatMul(queries, columns)
            [scale] scaled = Mul(scores, sharpness)
            [share] shares = Softmax(scaled)
            [mix] mixed = MatMul(shares, values)
        })",
                                      {{"queries", "[[0, 2], [2, 0], [1, 1]]"},
                                       {"keys", "[[1, 0], [0, 1], [-1, -1]]"},
                                       {"values", "[[10, 0], [0, 10], [-10, -10]]"}});
    const std::vector<LessonStep> steps = {
        {.title = "A soft look-up",
         .words = "Three tokens each have a query, a key and a value. A score is the dot product of one query and one "
                  "key, and says how well they match.\n\nThe first query is (0, 2) and the second key is (0, 1). What "
                  "is their score?",
         .highlights = {"queries", "keys"},
         .check = {Answer, "", "2"},
         .afterword = "0·0 + 2·1."},
        {.title = "All pairs at once",
         .words = "One matrix product scores every query against every key. Select it and press V. Row 0, column 1 "
                  "should hold your answer.",
         .highlights = {"match"},
         .panel = "Values",
         .check = {Seen, "scores"},
         .afterword = "Each row belongs to a query, and each column to a key."},
        {.title = "From scores to shares",
         .words = "Softmax makes each row positive, and favours its largest score. Select it and press V.\n\nWhat does "
                  "a row add up to?",
         .highlights = {"share"},
         .panel = "Values",
         .check = {Answer, "", "1"},
         .afterword = "So the last product gives each token a weighted mean of the values."},
        {.title = "Sharpen it",
         .words = "The scores are scaled by 1/√2, as the keys have 2 numbers. Select the Mul, make its constant 10 in "
                  "the inspector, and press F5.",
         .highlights = {"scale"},
         .panel = "Inspector",
         .check = {Seen, "mixed", "[[0, 10], [10, 0], [5, 5]]"},
         .afterword = "Now it is a plain look-up, but for the last query, which matches two keys alike. So sharp a "
                      "softmax has almost no gradient, and that is why the scores are scaled down."},
        {.title = "The price",
         .words = "How many scores would there be for 1,000 tokens?",
         .highlights = {"match", "share"},
         .check = {Answer, "", "1000000 | a million | one million | 1 million"},
         .afterword = "Twice the text takes four times the memory, which is what makes long contexts dear."},
    };
    return orFail(setLesson(model, {"Attention", steps}));
}

} // namespace tensorloom
