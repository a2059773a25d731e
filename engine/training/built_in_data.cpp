#include "engine/training/archives.h"
#include "engine/training/csv.h"
#include "engine/training/data_set.h"
#include "engine/training/text_data.h"

#include <cmath>
#include <numbers>
#include <random>

namespace tensorloom {
namespace {

constexpr int64_t kPoints = 500;

// Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak; see data/README.md.
constexpr unsigned char kDigits[] = {
#include "digits.csv.gz.inc"
};

struct Point {
    double x;
    double y;
};

// Two classes in turn. The standard library's distributions differ between makers, so `draw` is our own, from -1 to 1.
DataSet points(Point (*place)(bool isSecond, const std::function<double()>& draw)) {
    std::mt19937 generator(1);
    const auto draw = [&] { return std::ldexp(static_cast<double>(generator()), -31) - 1; };
    std::vector<double> coordinates;
    std::vector<int64_t> classes;
    for (int64_t index = 0; index < kPoints; ++index) {
        const Point point = place(index % 2 == 1, draw);
        coordinates.insert(coordinates.end(), {point.x, point.y});
        classes.push_back(index % 2);
    }
    return {Array::of({kPoints, 2}, coordinates).as(ElementType::Float32), Array::list(classes)};
}

Point onXor(bool isSecond, const std::function<double()>& draw) {
    const auto offAxis = [](double value) { return value * 0.9 + std::copysign(0.1, value); };
    const double x = offAxis(draw());
    return {x, std::copysign(offAxis(draw()), isSecond ? -x : x)};
}

Point onCircles(bool isSecond, const std::function<double()>& draw) {
    const double angle = draw() * std::numbers::pi;
    const double radius = (isSecond ? 0.8 : 0.28) + 0.18 * draw();
    return {radius * std::cos(angle), radius * std::sin(angle)};
}

Point onSpirals(bool isSecond, const std::function<double()>& draw) {
    const double along = std::sqrt((draw() + 1) / 2);
    const double angle = (3 * along + (isSecond ? 1 : 0)) * std::numbers::pi;
    const double radius = 0.1 + 0.85 * along + 0.04 * draw();
    return {radius * std::cos(angle), radius * std::sin(angle)};
}

DataSet digits(const DataSource&) {
    constexpr float kDarkest = 16;
    DataSet data = readCsv(gunzip({reinterpret_cast<const char*>(kDigits), sizeof kDigits}), {});
    for (float& pixel : data.inputs.writable<float>())
        pixel /= kDarkest;
    return {data.inputs.reshaped({data.size(), 1, 8, 8}), data.targets};
}

// The end of each tale repeats its start, so a model has to look back to get it right.
DataSet tales(const DataSource& source) {
    constexpr int kTales = 1500;
    std::mt19937 generator(1);
    const auto anyOf = [&](std::initializer_list<const char*> words) {
        return words.begin()[generator() % words.size()];
    };
    std::string all;
    for (int tale = 0; tale < kTales; ++tale) {
        const char* who = anyOf({"fox", "owl", "hare", "bear", "crow", "mole", "wolf", "toad"});
        const char* how = anyOf({"found", "hid", "lost", "took"});
        const char* what = anyOf({"key", "plum", "ring", "drum", "boat", "lamp"});
        all +=
            text("The {0} {1} a {2}, and the {2} made the {0} {3}.\n", who, how, what, anyOf({"glad", "proud", "sad"}));
    }
    return readTextData(all, source.tokens);
}

} // namespace

std::span<const BuiltInData> builtInData() {
    static constexpr BuiltInData kAll[] = {
        {"xor", "Points in the plane, in classes that take opposite corners",
         [](const DataSource&) { return points(onXor); }},
        {"circles", "Points in the plane: a disc inside a ring", [](const DataSource&) { return points(onCircles); }},
        {"spirals", "Points in the plane, on two spirals that wind around each other",
         [](const DataSource&) { return points(onSpirals); }},
        {"digits", "Handwritten digits of 8×8 pixels, collected by E. Alpaydin and C. Kaynak (UCI)", digits},
        {"tales", "Generated one-line tales, for a small language model", tales},
    };
    return kAll;
}

bool isBuiltInData(std::string_view name) {
    return std::ranges::contains(builtInData(), lowerCase(name), &BuiltInData::name);
}

} // namespace tensorloom
