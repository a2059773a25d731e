#include "engine/export/plain_figures.h"

#include "engine/graph/queries.h"
#include "engine/layout/layout.h"
#include "engine/shapes/symbols.h"

#include <unicode/unistr.h>

namespace tensorloom {
namespace {

constexpr double kLetterWidth = 7.4;
constexpr int kMostLetters = 44;

// Valid, cut to length, and never markup.
std::string svgText(const std::string& plain) {
    icu::UnicodeString letters = icu::UnicodeString::fromUTF8(plain);
    if (letters.countChar32() > kMostLetters)
        letters.replace(0, letters.moveIndex32(letters.length(), 1 - kMostLetters), u'…');
    std::string valid;
    std::string escaped;
    for (const char byte : letters.toUTF8String(valid))
        escaped += byte == '<'                              ? "&lt;"
                   : byte == '>'                            ? "&gt;"
                   : byte == '&'                            ? "&amp;"
                   : static_cast<unsigned char>(byte) < ' ' ? " "
                                                            : std::string(1, byte);
    return escaped;
}

double widthOfWords(const std::string& plain) {
    return kLetterWidth * std::min(icu::UnicodeString::fromUTF8(plain).countChar32(), kMostLetters);
}

std::string svgAround(const layout::Rect& bounds, const std::string& body) {
    return text(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="{:.0f} {:.0f} {:.0f} {:.0f}" width="{:.0f}" )"
                R"(style="max-width: 100%" font-family="system-ui, sans-serif" font-size="12" fill="currentColor">)"
                "\n{}</svg>\n",
                bounds.x, bounds.y, bounds.width, bounds.height, bounds.width, body);
}

std::string svgBox(const layout::Rect& rect, double radius, std::string_view colour, double opacity) {
    return text(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="{}" stroke="{}" fill="{}" fill-opacity="{}"/>)",
        rect.x, rect.y, rect.width, rect.height, radius, colour, colour, opacity);
}

std::string svgWords(layout::Point at, const std::string& plain, std::string_view attributes = {}) {
    return text("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", at.x, at.y, attributes, svgText(plain));
}

// A title, and what stands under it.
std::array<std::string, 2> wordsOf(const Model& model, const layout::Box& box, const layout::Group* group) {
    const LayerBox* layer = group ? group->layer : box.layer;
    if (group && group->kind == layout::GroupKind::Stack)
        return {text("{} × {}", layer ? layer->title : group->name, group->count), layer ? layer->summary : ""};
    if (layer)
        return {layer->title + (layer->quantisation.empty() ? "" : " · " + layer->quantisation), layer->summary};
    if (group)
        return {group->name, counted(group->size(), "op")};
    if (box.op)
        return {titleOf(model[box.op]), model[box.op].name};
    return {box.bundle.size() > 1 ? layout::titleOfBundle(model, box.bundle) : model[box.tensor].name, ""};
}

} // namespace

std::string layersAsSvg(const Model& model, const Bindings& sizes) {
    constexpr auto kBlue = "#3d82e0";
    constexpr auto kPurple = "#9168dd";
    constexpr auto kGrey = "#8a95a9";
    const Shapes symbolic = inferShapes(model, {.bindings = sizes});
    const Shapes sized = inferShapes(model, {.bindings = previewSizes(model, symbolic, sizes).values});
    const auto shapeOf = [&](TensorId tensor) {
        const std::string formula =
            symbolic.type(tensor).dims.transform([](const Dims& dims) { return dimsText(dims); }).value_or("");
        return formula.size() <= 28 ? formula : dimsText(sized.type(tensor).dims.value_or(Dims()));
    };
    const Repeats none;
    const auto measure = [&](const layout::Box& box, const layout::Group* group) {
        const auto [title, summary] = wordsOf(model, box, group);
        return layout::Size{std::max({widthOfWords(title) + 28, widthOfWords(summary) * 0.85 + 28, 70.0}),
                            summary.empty() ? 28.0 : 44.0};
    };
    const auto diagram = layout::layOut(
        model, {.layers = std::make_shared<const LayerTree>(findLayers(model, model.mainGraph, symbolic)),
                .repeats = &none,
                .measure = measure,
                .measureLabel = [&](TensorId tensor) { return widthOfWords(shapeOf(tensor)) * 0.85; },
                .room = {1000, 760},
                .prefersLayers = true});
    std::string body;
    for (const layout::Frame& frame : diagram->frames) {
        const layout::Group& group = diagram->groups.all[frame.group];
        body += svgBox(frame.rect, 10, kPurple, 0.07) + svgWords(frame.rect.topLeft() + layout::Point{10, 17},
                                                                 wordsOf(model, {}, &group)[0],
                                                                 text(R"(font-weight="bold" fill="{}")", kPurple));
    }
    for (const layout::Wire& wire : diagram->wires) {
        std::string path;
        for (const auto [index, point] : std::views::enumerate(wire.path))
            path += text("{}{:.1f} {:.1f} ", index == 0 ? "M" : index == 1 ? "C" : "", point.x, point.y);
        body += text(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}"{}/>)", path, kGrey,
                     wire.bundled > 1 ? 3 : 1.4, wire.isQuiet ? R"( stroke-dasharray="2 3")" : "");
        if (!wire.label.isEmpty())
            body += svgWords({wire.label.x, wire.label.centre().y + 4}, shapeOf(wire.tensor),
                             R"(font-size="10" opacity="0.7")");
    }
    for (const layout::Box& box : diagram->boxes) {
        const layout::Group* group = box.group >= 0 ? &diagram->groups.all[box.group] : nullptr;
        const auto [title, summary] = wordsOf(model, box, group);
        const bool isEnd = !group && !box.op;
        const layout::Point middle{box.rect.centre().x, box.rect.y + 18};
        body +=
            svgBox(box.rect, isEnd ? 14 : 6,
                   isEnd                                              ? kBlue
                   : group && group->kind != layout::GroupKind::Layer ? kPurple
                                                                      : kGrey,
                   0.12) +
            svgWords(middle, title, isEnd ? R"(text-anchor="middle")" : R"(text-anchor="middle" font-weight="bold")") +
            svgWords(middle + layout::Point{0, 17}, summary, R"(text-anchor="middle" font-size="11" opacity="0.75")");
    }
    return svgAround(diagram->bounds.grown(12), body);
}

std::string timelineAsSvg(std::span<const TimelineBar> bars, std::span<const int64_t> liveBytes) {
    constexpr layout::Rect kArea{0, 24, 880, 240};
    constexpr size_t kMostBars = 4000;
    const int64_t peak = liveBytes.empty() ? 0 : std::ranges::max(liveBytes);
    int64_t top = std::max<int64_t>(peak, 1);
    for (const TimelineBar& bar : bars)
        top = std::max(top, bar.offset + bar.bytes);
    const auto xOf = [&](int64_t step) {
        return kArea.width * static_cast<double>(step) / static_cast<double>(std::max<size_t>(liveBytes.size(), 1));
    };
    const auto yOf = [&](int64_t bytes) {
        return kArea.bottom() - kArea.height * static_cast<double>(bytes) / static_cast<double>(top);
    };
    std::string body =
        svgWords({0, 14}, text("Peak {}, arena {}", bytesText(peak), bytesText(top)), R"(font-weight="bold")") +
        svgWords({kArea.width, kArea.bottom() + 16}, counted(std::ssize(liveBytes), "step"),
                 R"(text-anchor="end" opacity="0.7")");
    std::vector largest(bars.begin(), bars.end());
    std::ranges::stable_sort(largest, std::greater(), &TimelineBar::bytes);
    for (const TimelineBar& bar : largest | std::views::take(kMostBars))
        body += text("<g><title>{}: {}</title>{}</g>\n", svgText(bar.name), bytesText(bar.bytes),
                     svgBox(layout::Rect::between({xOf(bar.first), yOf(bar.offset)},
                                                  {xOf(bar.last + 1), yOf(bar.offset + bar.bytes)}),
                            1, "#3d82e0", 0.3));
    std::string curve = text("M0 {:.1f}", kArea.bottom());
    for (const auto [step, bytes] : std::views::enumerate(liveBytes))
        curve += text("V{:.1f}H{:.1f}", yOf(bytes), xOf(step + 1));
    return svgAround({-4, 0, kArea.width + 8, kArea.bottom() + 22},
                     body + text(R"(<path d="{}" fill="none" stroke="#e08a1e" stroke-width="1.6"/>)", curve));
}

} // namespace tensorloom
