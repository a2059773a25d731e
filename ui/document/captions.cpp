#include "ui/document/captions.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

constexpr int kLongestValue = 22;

QString portName(const std::vector<PortSchema>* ports, int index) {
    if (!ports || ports->empty())
        return QString::number(index);
    const int last = static_cast<int>(ports->size()) - 1;
    if (index >= last && ports->back().arity == PortSchema::Arity::Variadic)
        return qs(text("{} {}", ports->back().name, index - last));
    return index <= last ? qs((*ports)[index].name) : QString::number(index);
}

// Small constants show their elements, and all else its shape.
QString valueSummary(const Model& model, TensorId tensor) {
    constexpr int kMostShown = 6;
    const Stored data = literalValue(model, tensor);
    if (!data)
        return "?";
    const bool isLearned = isParameter(model, tensor) || annotationsOf(model[tensor]).initialiser;
    if (data->size() <= kMostShown && data->shape().size() <= (isLearned ? 0 : 1) && data->load())
        if (const QString elements = qs(typedText(*data->load())); elements.size() <= kLongestValue)
            return data->shape().empty() ? "= " + elements : elements;
    return qs(shapeText(data->shape()));
}

// A call has the weights of a whole layer, which are listed inside its function.
void summariseRows(const Model& model, const layout::Box& box, Caption& caption) {
    constexpr size_t kMostRows = 4;
    if (box.rows.size() <= kMostRows || !calledFunction(model, model[box.op]))
        return;
    caption.rows = {{"weights", qs(counted(std::ssize(box.rows), "tensor"))}};
}

QString gradientMarksOf(const Model& model, const Op& op) {
    QStringList marks;
    for (const TensorId result : op.results) {
        if (!result || !model[result].annotations)
            continue;
        if (model[result].annotations->isLoss)
            marks << "loss";
        if (model[result].annotations->stopsGradient)
            marks << "stops gradient";
    }
    if (annotationsOf(op).recomputes == true)
        marks << "recomputed";
    return marks.join(", ");
}

Caption opCaption(const ShapeReport& report, const layout::Box& box) {
    const Model& model = *report.model;
    const Op& op = model[box.op];
    Caption caption{.title = qs(titleOf(op)), .note = qs(op.name), .family = familyOf(op)};
    if (caption.note.contains('/')) // an exporter's path: its last module says the most
        caption.note = calledFunction(model, op) ? caption.note.section('/', -1) : caption.note.section('/', -2, -2);
    if (caption.note.compare(qs(op.type), Qt::CaseInsensitive) == 0 || caption.note.startsWith("node_"))
        caption.note.clear();
    if (calledFunction(model, op) || !bodiesOf(op).empty())
        caption.note = caption.note.isEmpty() ? "open ›" : caption.note + " ›";
    if (annotationsOf(op).bypass) {
        caption.isBypassed = !isIdentity(op);
        caption.note = caption.isBypassed ? "bypassed" : "bypass";
    }
    for (const layout::Row& row : box.rows)
        caption.rows.emplace_back(operandName(model, {box.op, row.operand}),
                                  isLiteral(model, row.tensor)
                                      ? valueSummary(model, row.tensor)
                                      : qs(dimsText(report.shapes.type(row.tensor).dims.value_or(Dims(1)))));
    summariseRows(model, box, caption);
    if (const QString marks = gradientMarksOf(model, op); !marks.isEmpty())
        caption.rows.emplace_back(marks, QString());
    if (isConstantOp(op) && op.result(0))
        caption.rows.emplace_back("value", valueSummary(model, op.result(0)));
    return caption;
}

Caption layerCaption(const LayerBox& layer) {
    return {
        .title = qs(layer.title), .note = qs(layer.quantisation), .summary = qs(layer.summary), .family = layer.family};
}

Caption groupCaption(const layout::Group& group) {
    Caption caption = group.layer ? layerCaption(*group.layer) : Caption{.title = qs(group.name)};
    caption.isMany = group.kind != layout::GroupKind::Layer;
    if (group.kind == layout::GroupKind::Stack)
        caption.note = qs(text("× {}", group.count));
    else if (caption.isMany || !group.layer->def->recognise)
        caption.note = qs(counted(group.size(), "op"));
    return caption;
}

void addShapeRow(const Scene& scene, const layout::Box& box, Caption& caption) {
    if (!box.outputs.empty())
        caption.rows.emplace_back(QString(), TypeLabel::onWire(scene, box.outputs.front().tensor).joinedText());
}

// Of a folded layer, the first op with a problem.
std::optional<Part> troubledPartOf(const Scene& scene, const layout::Group& group) {
    if (group.kind == layout::GroupKind::Layer && !scene.report->problemByPart.empty())
        for (const OpId op : scene.layers->opsOf(*group.layer))
            if (scene.report->problemOf(Part::of(op)))
                return Part::of(op);
    return std::nullopt;
}

double widthOf(const QString& words, const QFontMetricsF& metrics, QHash<QString, double>& known) {
    double& width = known[words];
    if (width == 0)
        width = metrics.horizontalAdvance(words);
    return width;
}

} // namespace

std::optional<Part> partOf(const Model& model, const layout::Box& box) {
    switch (box.kind) {
    case layout::BoxKind::Group: return {};
    case layout::BoxKind::Op: return Part::of(box.op);
    case layout::BoxKind::Output: return Part::output(box.tensor);
    default: return model.tensors.find(box.tensor) ? std::optional(Part::source(box.tensor)) : std::nullopt;
    }
}

Caption captionOf(const Scene& scene, const layout::Box& box, const layout::Group* group) {
    const ShapeReport& report = *scene.report;
    const Model& model = *report.model;
    const std::optional<Part> part = partOf(model, box);
    if (!part) {
        Caption caption = group ? groupCaption(*group) : Caption{};
        if (const std::optional<Part> troubled = group ? troubledPartOf(scene, *group) : std::nullopt) {
            caption.problem = report.problemOf(*troubled);
            caption.fix = report.fixOf(*troubled);
        }
        if (scene.runsAcross && group && !(group->layer && group->layer->def == &kPlumbing))
            addShapeRow(scene, box, caption);
        if (!scene.insetsOf(box).empty())
            caption.note = std::exchange(caption.summary, {});
        return caption;
    }
    Caption caption = box.layer                                   ? layerCaption(*box.layer)
                      : box.op && box.kind == layout::BoxKind::Op ? opCaption(report, box)
                                                                  : Caption{.title = qs(model[box.tensor].name)};
    if (scene.runsAcross && box.op)
        addShapeRow(scene, box, caption);
    if (!scene.insetsOf(box).empty())
        caption.rows.clear();
    if (!box.bundle.empty())
        caption = {.title = qs(layout::titleOfBundle(model, box.bundle)), .isMany = true};
    if (box.kind == layout::BoxKind::Weights && !box.bundle.empty()) {
        caption = {.title = "Unused weights", .note = qs(text("× {}", box.bundle.size())), .family = OpFamily::Source};
    } else if (box.kind == layout::BoxKind::Weights) {
        caption.family = OpFamily::Source;
        caption.rows.emplace_back(isParameter(model, box.tensor) ? "parameter" : "constant",
                                  valueSummary(model, box.tensor));
    }
    if ((scene.drawsTensors || scene.runsAcross) &&
        (box.kind == layout::BoxKind::Tensor || box.kind == layout::BoxKind::Input))
        caption.note =
            (scene.drawsTensors ? TypeLabel::of(report.shapes.type(box.tensor)) : TypeLabel::onWire(scene, box.tensor))
                .joinedText();
    caption.problem = report.problemOf(*part);
    caption.fix = report.fixOf(*part);
    return caption;
}

QString operandName(const Model& model, Port operand) {
    if (const Function* function = calledFunction(model, model[operand.op]);
        function && operand.index < model[function->graph].inputs.size())
        return qs(model[model[function->graph].inputs[operand.index].tensor].name);
    const OpSchema* schema = schemaOf(model, operand.op);
    return portName(schema ? &schema->operands : nullptr, operand.index);
}

QString resultName(const Model& model, Port result) {
    if (const Function* function = calledFunction(model, model[result.op]);
        function && result.index < model[function->graph].outputs.size())
        return qs(model[model[function->graph].outputs[result.index].tensor].name);
    const OpSchema* schema = schemaOf(model, result.op);
    return portName(schema ? &schema->results : nullptr, result.index);
}

TypeLabel TypeLabel::of(const ValueType& type) {
    if (!type.isTensor() || !type.dims || type.dims->empty())
        return {qs(type.text())};
    TypeLabel label{qs(shortNameOf(type.element))};
    for (const Dim& dim : *type.dims) {
        const QString size = qs(dim.text());
        label.sizes << (dim.isKnown() && !dim.number() && !dim.symbolName() ? "(" + size + ")" : size);
    }
    return label;
}

TypeLabel TypeLabel::onWire(const Scene& scene, TensorId tensor) {
    const ShapeReport& report = *scene.report;
    ValueType type = report.shapes.type(tensor);
    if (!type.isKnown() && !type.dims)
        return {};
    for (Dim& size : type.dims && !scene.showsFormulas ? std::span(*type.dims) : std::span<Dim>()) {
        const Dim value = size.substitute(report.sizes.values);
        size = value.number() || value.symbolName() ? value : Dim();
    }
    TypeLabel label = of(type);
    if (type.element == ElementType::Float32 && !label.sizes.isEmpty() && !(*report.model)[tensor].isInput)
        label.prefix.clear();
    return label;
}

QString TypeLabel::joinedText() const {
    return (prefix + " " + sizes.join("×")).trimmed();
}

int TypeLabel::axisAt(int character) const {
    character -= prefix.isEmpty() ? 0 : static_cast<int>(prefix.size()) + 1;
    for (int axis = 0; axis < sizes.size() && character >= 0; ++axis) {
        character -= static_cast<int>(sizes[axis].size()) + 1;
        if (character < 0)
            return axis;
    }
    return -1;
}

double BoxMetrics::titleWidth(const QString& words) const {
    return widthOf(words, titleMetrics, m_titleWidths);
}

double BoxMetrics::plainWidth(const QString& words) const {
    return widthOf(words, plainMetrics, m_plainWidths);
}

layout::Size BoxMetrics::sizeOf(const Caption& caption, const layout::Box& box) const {
    using enum layout::BoxKind;
    const double narrowest = box.kind == Group || box.layer ? 150 : 190;
    constexpr double kWidest = 320;
    if (box.kind == Stub)
        return {std::clamp(plainWidth(caption.title) + 20, 44.0, 160.0), 20};
    if (box.kind == Input || box.kind == Output || box.kind == Tensor)
        return {std::clamp(std::max(plainWidth(caption.title), caption.note.size() * characterWidth()) + 44, 104.0,
                           kWidest),
                caption.note.isEmpty() ? 28.0 : 44.0};
    double width = titleWidth(caption.title) + 4 * kPadding + 4;
    if (box.kind == Group || box.layer)
        width = std::max(width + titleWidth(caption.note) + kPadding, plainWidth(caption.summary) + 2 * kPadding + 22);
    for (const auto& [label, value] : caption.rows)
        width = std::max(width, plainWidth(label) + value.size() * characterWidth() + 3 * kPadding);
    width = std::ceil(std::clamp(width, narrowest, kWidest));
    double height = kHeader + (caption.summary.isEmpty() ? 0 : kRow - 1) +
                    (caption.rows.empty() ? 0 : caption.rows.size() * kRow + 4);
    if (caption.problem)
        height +=
            2 * kPadding - 4 +
            plainMetrics.boundingRect({0, 0, width - 2 * kPadding, 0}, kProblemFlags, qs(caption.problem->message))
                .height();
    return {width, std::ceil(height + (caption.fix ? kButton + 6 : 0))};
}

QRectF BoxMetrics::fixButtonIn(const QRectF& box) {
    return {box.left() + kPadding, box.bottom() - kPadding - kButton, box.width() - 2 * kPadding, kButton};
}

} // namespace tensorloom::ui
