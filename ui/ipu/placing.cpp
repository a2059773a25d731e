#include "ui/ipu/placing.h"

#include "engine/graph/queries.h"
#include "engine/targets/ipu/placement.h"
#include "ui/canvas/canvas.h"
#include "ui/panels/inspector/sheet.h"
#include "ui/panels/inspector/typed_number.h"
#include "ui/widgets/search_popup.h"

#include <ranges>

namespace tensorloom::ui {
namespace {

// "automatic", each IPU of a replica, and one more while the machine has room for it.
QStringList placesIn(const Model& model) {
    const IpuSettings settings = ipuSettingsOf(model);
    QStringList places{"automatic"};
    for (int index = 0; index < settings.ipusPerReplica(); ++index)
        places << qs(text("IPU {}", index));
    if (settings.ipus + settings.replicas <= IpuSettings::kMostIpus)
        places << qs(text("IPU {} (new)", settings.ipusPerReplica()));
    return places;
}

bool place(Document& document, const std::vector<OpId>& ops, qsizetype choice) {
    return document.applyToLooks("Place on IPU", [&](const Snapshot& model) {
        return ipu::placeOnIpu(model, ops, choice > 0 ? std::optional(static_cast<int>(choice - 1)) : std::nullopt);
    });
}

// Nothing where the ops differ.
template <class Value>
std::optional<Value> sharedBy(const Model& model, const std::vector<OpId>& ops, Value IpuPlacement::* member) {
    const Value first = placementOf(model[ops.front()]).*member;
    if (!std::ranges::all_of(ops, [&](OpId op) { return placementOf(model[op]).*member == first; }))
        return std::nullopt;
    return std::make_optional<Value>(first);
}

void describePlans(Sheet& sheet, const std::vector<OpId>& products) {
    static const QStringList kPartials{"as set for all", "float32", "float16"};
    const auto share = sharedBy(sheet.model, products, &IpuPlacement::memoryProportion);
    sheet
        .editable(
            Field::Kind::Text, "own proportion", share && *share ? text("{}", **share) : "",
            "The available-memory proportion: how much of a tile this product's temporaries may take, from 0 to 1",
            [products](const Snapshot& model, const std::string& typed) {
                return ipu::setMemoryProportion(model, products, numberIn<double>(typed));
            })
        .placeholder = share ? QString::number(ipuSettingsOf(sheet.model).memoryProportion) : "several";

    const auto isHalf = sharedBy(sheet.model, products, &IpuPlacement::hasHalfPartials);
    Field& partials = sheet.editable(
        Field::Kind::Choice, "own partial sums", isHalf ? kPartials[*isHalf ? 1 + int{**isHalf} : 0].toStdString() : "",
        "The type in which this product sums float16 operands",
        [products](const Snapshot& model, const std::string& title) {
            const qsizetype index = kPartials.indexOf(qs(title));
            return ipu::setPartials(model, products,
                                    index > 0 ? std::optional(static_cast<Partials>(index - 1)) : std::nullopt);
        });
    partials.items = kPartials;
    partials.placeholder = "several";
}

} // namespace

void describePlacement(Sheet& sheet, const std::vector<OpId>& ops) {
    if (ops.empty())
        return;
    const QStringList places = placesIn(sheet.model);
    const auto shared = sharedBy(sheet.model, ops, &IpuPlacement::ipu);
    sheet.heading("On IPUs");
    sheet.add({Field::Kind::Choice, "runs on", shared ? places.value(shared->value_or(-1) + 1) : "",
               "The IPU of a replica that holds the weights and does the work",
               [&document = sheet.document, ops, places](const std::string& title) {
                   place(document, ops, places.indexOf(qs(title)));
               },
               "several", places});
    const auto isProduct = [&](OpId op) {
        return std::ranges::any_of(std::array{"MatMul", "Gemm", "Conv", "ConvTranspose"},
                                   [&](const char* type) { return sheet.model[op].is(type); });
    };
    if (const std::vector<OpId> products(std::from_range, ops | std::views::filter(isProduct)); !products.empty())
        describePlans(sheet, products);
}

void askForIpu(Canvas& canvas, const std::function<void()>& onPlaced) {
    Document& document = canvas.document();
    const std::vector<OpId> ops = opsAmong(document.selection());
    const auto search = [&document, ops, onPlaced, places = placesIn(document.model())](const QString& query) {
        std::vector<Match> matches;
        for (qsizetype index = 0; index < places.size(); ++index)
            if (places[index].contains(query, Qt::CaseInsensitive))
                matches.push_back({.title = places[index],
                                   .detail = index == 0 ? "Leave it to the sharding" : "",
                                   .choose = [&document, ops, onPlaced, index] {
                                       if (place(document, ops, index))
                                           onPlaced();
                                   }});
        return matches;
    };
    SearchPopup::open(&canvas, {(canvas.width() - SearchPopup::kSize.width()) / 2, 6},
                      qs(text("Place {} on…", counted(std::ssize(ops), "op"))), "Type the IPU's number", search);
}

} // namespace tensorloom::ui
