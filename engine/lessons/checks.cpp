#include "engine/lessons/checks.h"

#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/search/search.h"
#include "engine/shapes/inference.h"

#include <charconv>

namespace tensorloom {
namespace {

// Nothing unless the words are only numbers, with commas, brackets or × between them.
std::optional<std::vector<double>> numbersIn(std::string words) {
    for (const auto& [mark, plain] : {std::pair<std::string_view, const char*>{"×", " "}, {"−", "-"}})
        for (size_t at = words.find(mark); at != std::string::npos; at = words.find(mark, at))
            words.replace(at, mark.size(), plain);
    std::vector<double> numbers;
    for (const char *at = words.data(), *end = at + words.size(); at < end;) {
        if (std::string_view(" ,;xX*[]()+").contains(*at)) {
            ++at;
            continue;
        }
        const auto [next, error] = std::from_chars(at, end, numbers.emplace_back());
        if (error != std::errc{})
            return std::nullopt;
        at = next;
    }
    return numbers.empty() ? std::nullopt : std::optional(numbers);
}

// A whole number must be hit; any other may be rounded to three digits.
bool areAlike(const std::vector<double>& given, const std::vector<double>& right) {
    return std::ranges::equal(given, right, [](double a, double b) {
        return b == std::round(b) ? a == b : std::abs(a - b) <= 0.005 * std::abs(b);
    });
}

std::string squeezed(std::string_view words) {
    std::string letters = lowerCase(words);
    std::erase(letters, ' ');
    return letters;
}

// Without the quotes around it, and the marks that end a sentence.
std::string bare(std::string_view words) {
    constexpr std::string_view kMarks = " \t.!?\"'";
    words = words.substr(0, words.find_last_not_of(kMarks) + 1);
    return std::string(words.substr(std::min(words.find_first_not_of(" \t\"'"), words.size())));
}

// Words may be followed by a reason, as in "No, it is not linear".
bool isSameAnswer(const std::string& typed, std::string_view right) {
    const std::string given = bare(typed);
    const auto numbers = numbersIn(std::string(right));
    if (!numbers)
        return squeezed(given) == squeezed(bare(right)) ||
               (!given.empty() && squeezed(bare(given.substr(0, given.find_first_of(",.;:!")))) == squeezed(right));
    std::vector<std::string> readings(3, given);
    if (numbers->size() == 1) { // then a comma marks decimals or thousands
        std::ranges::replace(readings[1], ',', '.');
        std::erase(readings[2], ',');
    }
    return std::ranges::any_of(readings, [&](const std::string& reading) {
        return areAlike(numbersIn(reading).value_or(std::vector<double>()), *numbers);
    });
}

double numberOf(const LessonCheck& check, std::optional<double> whereEmpty) {
    if (check.value.empty() && whereEmpty)
        return *whereEmpty;
    const auto numbers = numbersIn(check.value);
    if (!numbers || numbers->size() != 1)
        fail("The check needs a number, and '{}' is none.", check.value);
    return numbers->front();
}

Parts subjectsOf(const LessonCheck& check, const StudentWork& work) {
    if (check.subject.empty())
        fail("The check needs a name, or a search.");
    return orFail(partsNamed(work.model, check.subject, work.shapes));
}

Verdict judgeAnswer(const LessonCheck& check, const StudentWork& work) {
    if (squeezed(check.value).empty())
        fail("The check needs the right answer.");
    if (squeezed(work.answer).empty())
        return {};
    for (const auto right : std::views::split(check.value, '|'))
        if (isSameAnswer(work.answer, std::string_view(right)))
            return {true};
    return {false, "That is not it. Try again."};
}

Verdict judgeSelected(const LessonCheck& check, const StudentWork& work) {
    const Parts wanted = subjectsOf(check, work);
    const auto isWanted = [&](const Part& part) {
        return wanted.contains(part) ||
               (part.tensor && exists(work.model, part) && wanted.contains(originOf(work.model, part.tensor)));
    };
    if (work.selection.empty())
        return {};
    if (std::ranges::all_of(work.selection, isWanted))
        return {true};
    return {false, "Something else is selected."};
}

Verdict judgeSound(const LessonCheck&, const StudentWork& work) {
    if (!work.shapes)
        return {};
    if (work.shapes->firstError())
        return {false, "The graph has a problem. Select the red box to read about it."};
    return {true};
}

Verdict judgeFound(const LessonCheck& check, const StudentWork& work) {
    const double fewest = numberOf(check, 1);
    return static_cast<double>(subjectsOf(check, work).size()) >= fewest ? judgeSound(check, work) : Verdict{};
}

template <bool IsGradient>
Verdict judgeSeen(const LessonCheck& check, const StudentWork& work) {
    const auto right =
        check.value.empty() ? std::vector<double>() : readArray(check.value, ElementType::Float64).toVector<double>();
    Verdict verdict;
    for (const Part& part : subjectsOf(check, work)) {
        const TensorId tensor = tensorOf(work.model, part);
        const std::optional<Array> seen = tensor && work.seen ? work.seen(tensor, IsGradient) : std::nullopt;
        if (!seen)
            continue;
        const auto isClose = [](double a, double b) { return std::abs(a - b) <= 1e-4 + 1e-3 * std::abs(b); };
        if (right.empty() || (seen->size() == std::ssize(right) && seen->type() != ElementType::String &&
                              std::ranges::equal(seen->toVector<double>(), right, isClose)))
            return {true};
        verdict.hint =
            text("{}'{}' is not yet what it should be.", IsGradient ? "The gradient of " : "", work.model[tensor].name);
    }
    return verdict;
}

Verdict judgeAccuracy(const LessonCheck& check, const StudentWork& work) {
    const double percent = numberOf(check, 0);
    if (!work.accuracy)
        return {};
    return {100 * *work.accuracy >= percent,
            text("{:.1f}% are right; the goal is {}%.", 100 * *work.accuracy, percent)};
}

Verdict judgePeak(const LessonCheck& check, const StudentWork& work) {
    const double kibibytes = numberOf(check, std::nullopt);
    if (!work.peakBytes)
        return {};
    return {static_cast<double>(*work.peakBytes) <= 1024 * kibibytes,
            text("The peak is {}.", bytesText(*work.peakBytes))};
}

Verdict judgeCalls(const LessonCheck& check, const StudentWork& work) {
    const auto isCall = [&](OpId op) { return calledFunction(work.model, work.model[op]) != nullptr; };
    return {static_cast<double>(std::ranges::count_if(work.model.main().ops, isCall)) >= numberOf(check, 1)};
}

Verdict judgeRuns(const LessonCheck& check, const StudentWork& work) {
    return {static_cast<double>(annotationsOf(work.model).runs.size()) >= numberOf(check, 1)};
}

constexpr CheckKind kKinds[] = {
    {"Nothing", "", "", "The student only reads.",
     [](const LessonCheck&, const StudentWork&) { return Verdict{true}; }},
    {"An answer is typed", "", "Right answer", "Words, a number or a shape. Put | between answers that are all right.",
     judgeAnswer},
    {"Something is selected", "Name or search", "", "All that the student selects must be among these.", judgeSelected},
    {"The graph has…", "Name or search", "At least (1)",
     "Such as type:Conv shape:?,8,6,6 or pattern:Conv > Relu. The graph must also have no errors.", judgeFound},
    {"The graph has no errors", "", "", "For a graph that the student has to mend.", judgeSound},
    {"A value has been shown", "Name or search", "Equal to (any)", "By a run, a preview or the debugger.",
     judgeSeen<false>},
    {"A gradient has been shown", "Name or search", "Equal to (any)", "By the debugger, on its way back.",
     judgeSeen<true>},
    {"The backward pass is on", "", "", "On the wires and in the timeline.",
     [](const LessonCheck&, const StudentWork& work) { return Verdict{work.isBackwardShown}; }},
    {"Training has ended", "", "Least % right (0)", "On the held-out examples, once the run has ended or is paused.",
     judgeAccuracy},
    {"The peak is low enough", "", "At most KiB", "Of the schedule, with the backward pass where the step shows it.",
     judgePeak},
    {"Functions are called", "", "At least (1)", "Counts the calls in the main graph.", judgeCalls},
    {"It fits on the IPUs", "", "", "By the IPU panel's estimate.",
     [](const LessonCheck&, const StudentWork& work) { return Verdict{work.fitsOnIpus == true}; }},
    {"Runs are kept", "", "At least (1)", "Counts the runs of training that the document has.", judgeRuns},
};
static_assert(std::size(kKinds) == std::size(LessonCheck::kNames));

} // namespace

std::span<const CheckKind> checkKinds() {
    return kKinds;
}

Result<Verdict> judge(const LessonCheck& check, const StudentWork& work) {
    return attempt([&] { return kKinds[std::to_underlying(check.kind)].judge(check, work); });
}

} // namespace tensorloom
