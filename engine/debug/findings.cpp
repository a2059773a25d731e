#include "engine/debug/findings.h"

#include <cmath>

namespace tensorloom::debug {
namespace {

constexpr float kLeastScore = 0.5F;
constexpr float kLeastScoreOfYolo = 0.25F;

// An output without its leading sizes of 1, as a table. A list has one column.
struct Candidates {
    int output = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    bool holdsIntegers = false;
    std::vector<float> cells;

    std::span<float> row(int64_t index) { return std::span(cells).subspan(index * columns, columns); }
    void transpose() {
        const std::vector<float> before = cells;
        for (int64_t at = 0; at < rows * columns; ++at)
            cells[at % columns * rows + at / columns] = before[at];
        std::swap(rows, columns);
    }
};

bool areShares(std::span<const float> values) {
    return std::ranges::all_of(values, [](float value) { return value >= 0 && value <= 1; });
}

// Rows start with corners if all of them can; else with a centre and a size. Small numbers are shares already.
std::vector<FoundBox> boxesIn(Candidates& table, PictureSize picture) {
    bool areCorners = true;
    float largest = 0;
    for (int64_t index = 0; index < table.rows; ++index) {
        const std::span row = table.row(index);
        areCorners = areCorners && row[2] >= row[0] && row[3] >= row[1];
        largest = std::max(largest, std::ranges::max(row.first(4)));
    }
    std::vector<FoundBox> boxes(table.rows);
    for (int64_t index = 0; index < table.rows; ++index)
        for (int side = 0; side < 4; ++side) {
            const std::span row = table.row(index);
            const float edge = areCorners ? row[side] : row[side % 2] + row[2 + side % 2] * (side < 2 ? -0.5F : 0.5F);
            const auto whole = static_cast<float>(side % 2 == 0 ? picture.width : picture.height);
            boxes[index].corners[side] = largest > 4 ? edge / whole : edge;
        }
    return boxes;
}

// The first or the last class stands for nothing where most boxes are surely of it.
void scoreByClasses(std::vector<FoundBox>& boxes, Candidates& scores) {
    const bool areLogits = !areShares(scores.cells);
    const bool areAllUnlikely = std::ranges::count_if(std::views::iota(int64_t{0}, scores.rows), [&](int64_t index) {
                                    return std::ranges::max(scores.row(index)) < 0;
                                }) > scores.rows / 2;
    std::vector<int64_t> sure(scores.columns);
    for (int64_t index = 0; index < scores.rows; ++index) {
        const std::span row = scores.row(index);
        const float best = std::ranges::max(row);
        float sum = 0;
        for (float& score : row.first(areLogits ? row.size() : 0)) {
            score = areAllUnlikely ? 1 / (1 + std::exp(-score)) : std::exp(score - best);
            sum += score;
        }
        for (float& score : row.first(areLogits && !areAllUnlikely ? row.size() : 0))
            score /= sum;
        const auto top = std::ranges::max_element(row);
        sure[top - row.begin()] += *top >= kLeastScore ? 1 : 0;
    }
    for (int64_t index = 0; index < scores.rows; ++index) {
        const std::span row = scores.row(index);
        for (const int64_t end : {int64_t{0}, scores.columns - 1})
            if (scores.columns > 1 && sure[end] > scores.rows / 2)
                row[end] = 0;
        boxes[index].kind = std::ranges::max_element(row) - row.begin();
        boxes[index].score = row[boxes[index].kind];
    }
}

// After its box, a row has a score and a class; or a score for each class, which one for any object may lead.
void scoreByOwnRows(std::vector<FoundBox>& boxes, Candidates& table, bool hasObjectScore) {
    const bool namesClass =
        table.columns == 6 && std::ranges::all_of(table.cells | std::views::drop(5) | std::views::stride(6),
                                                  [](float kind) { return kind == std::floor(kind) && kind < 1e6F; });
    for (int64_t index = 0; index < table.rows; ++index) {
        const std::span row = table.row(index);
        const std::span scores = row.subspan(hasObjectScore && table.columns > 5 ? 5 : 4);
        const auto best = std::ranges::max_element(scores);
        boxes[index].kind = namesClass ? static_cast<int64_t>(std::max(row[5], 0.0F)) : best - scores.begin();
        boxes[index].score = namesClass ? row[4] : *best * (scores.size() + 4 < row.size() ? row[4] : 1);
    }
}

float overlapOf(const FoundBox& first, const FoundBox& second) {
    const auto& a = first.corners;
    const auto& b = second.corners;
    const float both = std::max(0.0F, std::min(a[2], b[2]) - std::max(a[0], b[0])) *
                       std::max(0.0F, std::min(a[3], b[3]) - std::max(a[1], b[1]));
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both);
}

std::vector<FoundBox> surestOf(std::vector<FoundBox> boxes, float leastScore) {
    constexpr size_t kMostBoxes = 100;
    std::erase_if(boxes, [&](const FoundBox& box) { return !(box.score >= leastScore); });
    std::ranges::stable_sort(boxes, std::greater(), &FoundBox::score);
    std::vector<FoundBox> kept;
    for (const FoundBox& box : boxes)
        if (kept.size() < kMostBoxes && std::ranges::none_of(kept, [&](const FoundBox& surer) {
                return surer.kind == box.kind && overlapOf(surer, box) > 0.45F;
            }))
            kept.push_back(box);
    return kept;
}

Findings boxesAmong(std::vector<Candidates> tables, PictureSize picture) {
    for (Candidates& places : tables) {
        if (places.columns != 4 || places.holdsIntegers)
            continue;
        const auto withRow = [&](bool holdsIntegers) {
            return std::ranges::find_if(tables, [&](const Candidates& other) {
                return &other != &places && other.rows == places.rows && other.holdsIntegers == holdsIntegers;
            });
        };
        const auto scores = withRow(false);
        const auto kinds = withRow(true);
        if (scores == tables.end())
            continue;
        std::vector<FoundBox> boxes = boxesIn(places, picture);
        scoreByClasses(boxes, *scores);
        for (int64_t index = 0; kinds != tables.end() && index < places.rows; ++index)
            boxes[index].kind = static_cast<int64_t>(kinds->row(index)[0]);
        return {surestOf(std::move(boxes), kLeastScore), {}, (kinds != tables.end() ? kinds : scores)->output};
    }
    for (Candidates& table : tables) {
        const bool isTurned = table.columns > table.rows && table.rows > 4;
        if (isTurned)
            table.transpose();
        if (table.columns < 5 || table.rows < 2 || table.holdsIntegers ||
            !areShares(
                std::vector(std::from_range, table.cells | std::views::drop(4) | std::views::stride(table.columns))))
            continue;
        std::vector<FoundBox> boxes = boxesIn(table, picture);
        scoreByOwnRows(boxes, table, !isTurned);
        return {surestOf(std::move(boxes), kLeastScoreOfYolo), {}, table.output};
    }
    return {};
}

// One plane of scores marks an object. Of several planes, or of whole numbers, the first kind is the background.
std::optional<Array> maskIn(const Array& output, PictureSize picture) {
    constexpr int64_t kMostKinds = 255;
    const Shape& shape = output.shape();
    if (output.rank() < 3 || output.rank() > 4 || (output.rank() == 4 && shape[1] > kMostKinds))
        return {};
    const int64_t height = shape[output.rank() - 2];
    const int64_t width = shape.back();
    if (8 * height < picture.height || height < 2 || std::abs(height * picture.width / picture.height - width) > 1)
        return {};
    const int64_t planes = output.rank() == 4 ? shape[1] : 1;
    const std::vector<float> scores = output.part(0, {planes * height * width}).toVector<float>();
    const float least = areShares(scores) ? 0.5F : 0;
    Array mask(ElementType::Int32, {height, width});
    for (auto&& [pixel, kind] : std::views::enumerate(mask.writable<int32_t>())) {
        const auto column = scores | std::views::drop(pixel) | std::views::stride(height * width);
        kind = static_cast<int32_t>(planes > 1 ? std::ranges::max_element(column) - column.begin()
                                    : isInteger(output.type())
                                        ? std::clamp<int64_t>(std::llround(scores[pixel]), 0, kMostKinds)
                                        : int64_t{scores[pixel] > least});
        kind = kind == 0 ? -1 : kind;
    }
    return mask;
}

} // namespace

Findings findingsIn(std::span<const Array> outputs, PictureSize picture) {
    std::vector<Candidates> tables;
    for (int index = 0; index < std::ssize(outputs); ++index) {
        const Array& output = outputs[index];
        if ((!isFloat(output.type()) && !isInteger(output.type())) || output.size() == 0 || output.rank() == 0)
            continue;
        if (std::optional<Array> mask = maskIn(output, picture))
            return {{}, std::move(mask), index};
        const Shape& shape = output.shape();
        const bool isBatchOfLists = output.rank() == 2 && shape[0] == 1 && shape[1] != 4;
        const bool isList = output.rank() == 1 || isBatchOfLists;
        const int64_t rows = isList ? shape.back() : shape[output.rank() - 2];
        const int64_t columns = isList ? 1 : shape.back();
        if (output.rank() <= 3)
            tables.push_back(
                {index, rows, columns, isInteger(output.type()), output.part(0, {rows * columns}).toVector<float>()});
    }
    return boxesAmong(std::move(tables), picture);
}

} // namespace tensorloom::debug
