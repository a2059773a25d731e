#include "ui/features/train/data_overview.h"

#include "engine/training/picture_data.h"
#include "ui/kit/controls.h"

#include <QPainter>

#include <algorithm>
#include <cmath>

namespace tensorloom::ui {
namespace {

using Row = DataOverview::Row;
using Use = DataSource::Use;

constexpr size_t kMostRowsShown = 200;
constexpr size_t kBins = 24;

std::vector<double> asShares(std::vector<double> counts) {
    const double most = std::max(1.0, std::ranges::max(counts));
    for (double& count : counts)
        count /= most;
    return counts;
}

Row rowOfColumn(const std::string& name, std::vector<float> values, const std::vector<std::string>& words) {
    const auto gaps = static_cast<int64_t>(std::erase_if(values, [](float value) { return std::isnan(value); }));
    if (values.empty())
        return {name, "empty"};
    const auto [low, high] = std::ranges::minmax(values);
    std::vector<double> counts(words.empty() ? kBins : std::clamp<size_t>(words.size(), 2, kBins));
    for (const double value : values)
        if (const double place =
                words.empty() ? (value - low) / std::max<double>(double{high} - low, 1e-30) * (kBins - 1e-6) : value;
            place < static_cast<double>(counts.size()))
            ++counts[static_cast<size_t>(place)];
    return {.name = name,
            .contents = (words.empty() ? text("{:g} to {:g}", low, high) : listed(words, "and", 4)) +
                        (gaps > 0 ? "; " + counted(gaps, "gap") : ""),
            .bars = asShares(counts),
            .holdsWords = !words.empty()};
}

std::string fateOf(const Preparation::Column& planned) {
    if (planned.use == Use::LeftOut)
        return planned.why;
    if (planned.use == Use::Encoded)
        return counted(std::ssize(planned.made.categories), "input") +
               (planned.gaps > 0 ? "; a gap sets none" : " of 0 or 1");
    std::vector<std::string> steps;
    if (planned.use == Use::Standardised)
        steps.push_back(text("(x − {:.4g}) / {:.3g}", planned.made.mean, planned.made.deviation));
    if (planned.gaps > 0)
        steps.push_back(planned.use == Use::Standardised ? "gaps filled in"
                                                         : text("gaps become {:.4g}", planned.made.fill));
    return joined(steps, "; ");
}

void listColumns(const Model& model, const DataSet& data, DataOverview& overview) {
    const Preparation plan = prepare(model, data, splitOf(data, trainingSetupOf(model)).first);
    overview.rows.push_back(rowOfColumn(data.targetName, data.targets.toVector<float>(), data.classNames));
    for (const std::string& name : data.rowNumbers)
        overview.rows.push_back({.name = name, .fate = "left out: it numbers the rows"});
    for (size_t column = 0; column < std::min(data.columns.size(), kMostRowsShown); ++column) {
        Row& row = overview.rows.emplace_back(
            rowOfColumn(data.columns[column].name, valuesOf(data, column), data.columns[column].words));
        row.use = plan.columns[column].use;
        row.fate = fateOf(plan.columns[column]);
    }
    if (data.columns.size() > kMostRowsShown)
        overview.rows.push_back(
            {text("and {} more", withSeparators(static_cast<int64_t>(data.columns.size() - kMostRowsShown)))});
    overview.notes =
        (plan.isPlain ? "" : "Means, deviations and categories come from the training rows alone. ") + data.remarks;
}

QImage stripOf(const DataSet& data, std::span<const int64_t> examples, const TrainingSetup& setup) {
    constexpr int kSide = 32;
    Array batch = picturesOf(data, examples, setup.data.side);
    if (setup.augmentation != TrainingSetup::Augmentation::None)
        batch = augmentedPictures(batch, setup.augmentation == TrainingSetup::Augmentation::ShiftsAndFlips,
                                  examples.front());
    QImage strip(static_cast<int>(examples.size()) * (kSide + 2), kSide, QImage::Format_ARGB32);
    strip.fill(Qt::transparent);
    QPainter painter(&strip);
    for (int place = 0; place < std::ssize(examples); ++place)
        painter.drawImage(QRect(place * (kSide + 2), 0, kSide, kSide), pictureIn(batch, place));
    return strip;
}

// Tokens are listed with the commonest first.
void listClasses(const Model& model, const DataSet& data, DataOverview& overview) {
    constexpr size_t kPicturesShown = 8;
    struct Class {
        int64_t target = 0;
        int64_t count = 0;
        Shape examples;
    };
    std::map<int64_t, Class> byTarget;
    for (const auto [example, target] : std::views::enumerate(data.targets.toVector<int64_t>())) {
        Class& own = byTarget.try_emplace(target, target).first->second;
        if (++own.count <= kPicturesShown)
            own.examples.push_back(example);
    }
    std::vector<Class> classes(std::from_range, byTarget | std::views::values);
    const auto most = static_cast<double>(std::ranges::max(classes, {}, &Class::count).count);
    if (data.isText)
        std::ranges::stable_sort(classes, std::greater(), &Class::count);
    for (const Class& each : classes | std::views::take(kMostRowsShown))
        overview.rows.push_back({.name = data.isText               ? visibleToken(data.classNames[each.target])
                                         : data.classNames.empty() ? std::to_string(each.target)
                                                                   : data.classNames[each.target],
                                 .contents = counted(each.count, data.isText ? "time" : "example"),
                                 .bars = {static_cast<double>(each.count) / most},
                                 .fate = data.isText ? text("token {}", each.target) : "",
                                 .pictures = isPicture(overview.form.example)
                                                 ? stripOf(data, each.examples, trainingSetupOf(model))
                                                 : QImage()});
    if (data.isText)
        overview.notes = "The model learns to predict each next token. The end of the text is held out.";
}

} // namespace

DataOverview overviewOf(const Model& model, const std::shared_ptr<const DataSet>& data) {
    DataOverview overview{data, formOf(model, *data)};
    if (!data->columns.empty())
        listColumns(model, *data, overview);
    else if (hasClasses(*data))
        listClasses(model, *data, overview);
    else
        overview.rows = {
            rowOfColumn("targets", data->targets.toVector<float>(), {}),
            rowOfColumn("inputs",
                        data->inputs.part(0, {std::min<int64_t>(data->inputs.size(), 1 << 20)}).toVector<float>(), {})};
    return overview;
}

QImage pictureIn(const Array& batch, int64_t index) {
    const int64_t size = batch.size() / batch.shape()[0];
    const std::vector<float> values = batch.part(index * size, {size}).toVector<float>();
    const auto [low, high] = std::ranges::minmax(values);
    const int height = static_cast<int>(batch.shape()[2]);
    const int width = static_cast<int>(batch.shape()[3]);
    const auto level = [&](int64_t channel, int at) {
        const float share =
            (values[channel % batch.shape()[1] * height * width + at] - low) / std::max(high - low, 1e-9F);
        return share > 0 ? static_cast<int>(255 * std::min(share, 1.0F)) : 0;
    };
    QImage picture(width, height, QImage::Format_RGB32);
    for (int at = 0; at < width * height; ++at)
        picture.setPixel(at % width, at / width, qRgb(level(0, at), level(1, at), level(2, at)));
    return picture;
}

} // namespace tensorloom::ui
