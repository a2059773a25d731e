#include "engine/commands/references.h"

#include "engine/graph/queries.h"
#include "engine/onnx/model_file.h"

#include <absl/strings/escaping.h>

#include <cmath>

namespace tensorloom {
namespace {

using Json = References::Json;

// Exporters count ops and tensors, so such a name may be another's in the next export.
bool isNumbered(std::string_view name) {
    return name.empty() || std::isdigit(static_cast<unsigned char>(name.back())) != 0;
}

template <class T>
Json occurrenceAmong(const std::vector<T>& equals, const T& one) {
    return {std::ranges::find(equals, one) - equals.begin() + 1, equals.size()};
}

// Nothing where their number has changed, since the place then tells nothing.
template <class T>
T atOccurrence(const std::vector<T>& equals, const Json& occurrence) {
    const auto place = occurrence.is_null() ? 1 : occurrence.at(0).get<size_t>();
    const auto count = occurrence.is_null() ? 1 : occurrence.at(1).get<size_t>();
    return equals.size() == count && place >= 1 && place <= count ? equals[place - 1] : T{};
}

Json fieldOf(const Json& json, const char* key) {
    return json.contains(key) ? json[key] : Json();
}

std::vector<OpId> ofType(const Model& model, std::span<const OpId> ops, std::string_view type) {
    return {std::from_range, ops | std::views::filter([&](OpId op) { return model[op].type == type; })};
}

std::string bytesFrom(const Json& base64) {
    std::string bytes;
    if (!absl::Base64Unescape(base64.get<std::string>(), &bytes))
        fail("Its base64 is damaged.");
    return bytes;
}

Json arrayAsJson(const Array& array) {
    Json json{{"$array", nameOf(array.type())}, {"shape", array.shape()}};
    if (array.type() == ElementType::String)
        json["values"] = array.toVector<std::string>();
    else
        json["base64"] =
            absl::Base64Escape({reinterpret_cast<const char*>(array.bytes()), static_cast<size_t>(array.byteSize())});
    return json;
}

Array arrayFrom(const Json& json) {
    const std::optional<ElementType> type = elementTypeNamed(json["$array"].get<std::string>());
    const Shape shape = json.at("shape");
    if (!type)
        fail("{} is no element type.", json["$array"].dump());
    const bool isListed = json.contains("values") || type == ElementType::String;
    const std::string bytes = isListed ? "" : bytesFrom(json.at("base64"));
    if ((isListed ? std::ssize(json.at("values")) : std::ssize(bytes) / bytesOf(*type)) != elementCount(shape))
        fail("Its array has not as many elements as the shape {}.", shapeText(shape));
    if (isListed)
        return type == ElementType::String ? Array::of<std::string>(shape, json["values"])
                                           : Array::of<double>(shape, json["values"]).as(*type);
    Array array(type == ElementType::Bool ? ElementType::UInt8 : *type, shape);
    std::ranges::copy(std::as_bytes(std::span(bytes)).first(array.byteSize()), array.writableBytes());
    return array.as(*type);
}

} // namespace

const LayerTree& References::layers() {
    if (m_layers)
        return *m_layers;
    const LayerTree& tree =
        m_layers.emplace(findLayers(*m_model, m_model->mainGraph, inferShapes(*m_model, {.stop = m_stop}), m_stop));
    if (m_stop.stop_requested())
        fail("It was cancelled.");
    for (const LayerBox& box : tree.boxes)
        if (box.children.empty())
            m_titled[tree.fullTitleOf(box)].push_back(&box);
    return tree;
}

std::vector<const LayerBox*> References::layersTitled(const std::string& title) {
    layers();
    return m_titled[title];
}

Json References::addressOf(const LayerBox& layer) {
    const std::string title = layers().fullTitleOf(layer);
    Json json{{"$layer", title}};
    if (layersTitled(title).size() > 1)
        json["occurrence"] = occurrenceAmong(layersTitled(title), &layer);
    return json;
}

const LayerBox* References::layerAt(const Json& json) {
    return atOccurrence(layersTitled(json.at("$layer")), fieldOf(json, "occurrence"));
}

std::optional<Json> References::asOneLayer(const Argument::List& items) {
    std::vector<OpId> ops;
    for (const Argument& item : items)
        if (const Part* part = std::get_if<Part>(&item.value); part && part->kind == Part::Kind::Op)
            ops.push_back(part->op);
    const LayerBox* layer = ops.size() > 1 && ops.size() == items.size() ? layers().boxOf(ops.front()) : nullptr;
    return layer && layer->children.empty() && std::ranges::equal(layers().opsOf(*layer), ops)
               ? std::optional(addressOf(*layer))
               : std::nullopt;
}

bool References::isPlainName(OpId op) const {
    const Model& model = *m_model;
    const auto isAlike = [&](OpId other) { return model[other].name == model[op].name; };
    return model[op].graph == model.mainGraph && !isNumbered(model[op].name) &&
           std::ranges::count_if(model.main().ops, isAlike) == 1;
}

Json References::jsonOf(OpId id) {
    const Op& op = (*m_model)[id];
    Json json{{"$op", displayName(*m_model, id)}};
    if (isPlainName(id))
        return json;
    const LayerBox* layer = op.graph == m_model->mainGraph ? layers().boxOf(id) : nullptr;
    layer = layer && layer->children.empty() ? layer : nullptr;
    json["type"] = op.type;
    if (layer)
        json["in"] = addressOf(*layer);
    else if (op.graph != m_model->mainGraph)
        json["in"] = jsonOf(op.graph);
    if (const auto equals = ofType(*m_model, layer ? layers().opsOf(*layer) : (*m_model)[op.graph].ops, op.type);
        equals.size() > 1)
        json["occurrence"] = occurrenceAmong(equals, id);
    return json;
}

Json References::jsonOf(TensorId id) {
    const Tensor& tensor = (*m_model)[id];
    Json json{{"$tensor", tensor.name}};
    if (tensor.graph != m_model->mainGraph)
        json["in"] = jsonOf(tensor.graph);
    if (findTensor(*m_model, tensor.graph, tensor.name) == id &&
        (!isNumbered(tensor.name) || tensor.isInput || isOutput(*m_model, id)))
        return json;
    if (tensor.producer.op)
        json.update({{"made_by", jsonOf(tensor.producer.op)}, {"result", tensor.producer.index}});
    else if (!tensor.readers.empty())
        json.update({{"read_by", jsonOf(tensor.readers.front().op)}, {"operand", tensor.readers.front().index}});
    return json;
}

Json References::jsonOf(GraphId graph) {
    const Model& model = *m_model;
    if (!graph || graph == model.mainGraph)
        return {};
    if (const OpId owner = model[graph].owner) {
        const std::vector<GraphId> bodies = bodiesOf(model[owner]);
        return {{"$body", std::ranges::find(bodies, graph) - bodies.begin()}, {"of", jsonOf(owner)}};
    }
    return {{"$function", enclosingFunction(model, graph)->name}};
}

// A name alone stands for it wherever the command would read that name so.
Json References::jsonOf(const Part& part, std::string_view type) {
    switch (part.kind) {
    case Part::Kind::Op:
        return isPlainName(part.op) && !type.contains("tensor") ? Json((*m_model)[part.op].name) : jsonOf(part.op);
    case Part::Kind::Source: {
        const Json json = jsonOf(part.tensor);
        return json.size() == 1 && type.ends_with("tensor") ? json["$tensor"] : json;
    }
    case Part::Kind::Output: return {{"$output", jsonOf(part.tensor)}};
    case Part::Kind::Note: return {{"$note", part.index}};
    default:
        return {{"$wire", jsonOf(part.tensor)}, {"to", part.op ? jsonOf(part.op) : Json()}, {"operand", part.index}};
    }
}

Json References::jsonOf(const Argument& argument, std::string_view type) {
    const auto convert = [&]<class T>(const T& value) -> Json {
        if constexpr (std::is_same_v<T, std::monostate>) {
            return {};
        } else if constexpr (std::is_same_v<T, double>) {
            return std::isfinite(value) ? Json(value) : Json(text("{}", value));
        } else if constexpr (std::is_same_v<T, Part>) {
            return jsonOf(value, type);
        } else if constexpr (std::is_same_v<T, GraphId>) {
            return jsonOf(value);
        } else if constexpr (std::is_same_v<T, Snapshot>) {
            return {{"$model", absl::Base64Escape(orFail(encodeModel(*value)))}};
        } else if constexpr (std::is_same_v<T, Stored>) {
            return arrayAsJson(orFail(value->load()));
        } else if constexpr (std::is_same_v<T, Argument::List>) {
            if (const std::optional<Json> layer = asOneLayer(value))
                return *layer;
            Json items = Json::array();
            for (const Argument& item : value)
                items.push_back(jsonOf(item, type));
            return items;
        } else if constexpr (std::is_same_v<T, Argument::Record>) {
            Json fields = Json::object();
            for (const auto& [key, item] : value)
                fields[key] = jsonOf(item, "tensor or part");
            return fields;
        } else {
            return value;
        }
    };
    return std::visit(convert, argument.value);
}

OpId References::opByPlace(const Json& json, GraphId graph) {
    const bool isInLayer = fieldOf(json, "in").contains("$layer");
    const LayerBox* layer = isInLayer ? layerAt(json["in"]) : nullptr;
    if (isInLayer && !layer)
        return {};
    return atOccurrence(
        ofType(*m_model, layer ? layers().opsOf(*layer) : (*m_model)[graph].ops, json["type"].get<std::string>()),
        fieldOf(json, "occurrence"));
}

// A numbered name is only a reminder. Its op is the one in that place, and none if the place is gone or unsure.
OpId References::opAt(const Json& json) {
    const Model& model = *m_model;
    const std::string name = json.at("$op");
    const Json within = fieldOf(json, "in");
    const GraphId graph = graphAt(within.contains("$layer") ? Json() : within);
    if (json.contains("type")) {
        if (const OpId op = opByPlace(json, graph))
            return op;
        fail("The {} that was '{}' cannot be told: the model has {}.", json["type"].get<std::string>(), name,
             within.contains("$layer") && !layerAt(within)
                 ? counted(std::ssize(layersTitled(within["$layer"])), "layer") + " titled " + within["$layer"].dump()
                 : "another number of such ops in that place");
    }
    const std::vector named(std::from_range, model[graph].ops | std::views::filter([&](OpId op) {
                                                 return displayName(model, op) == name;
                                             }));
    if (named.size() != 1)
        fail("{} named '{}'.", named.empty() ? "No op is" : text("{} ops are", named.size()), name);
    return named.front();
}

TensorId References::tensorAt(const Json& json) {
    const Model& model = *m_model;
    const std::string name = json.at("$tensor");
    const TensorId tensor = json.contains("made_by")   ? model[opAt(json["made_by"])].result(json.at("result"))
                            : json.contains("read_by") ? model[opAt(json["read_by"])].operand(json.at("operand"))
                                                       : findTensor(model, graphAt(fieldOf(json, "in")), name);
    if (!tensor)
        fail("There is no tensor named '{}', or in its place.", name);
    return tensor;
}

GraphId References::graphAt(const Json& json) {
    if (json.is_null())
        return m_model->mainGraph;
    if (json.contains("$body")) {
        const std::vector<GraphId> bodies = bodiesOf((*m_model)[opAt(json.at("of"))]);
        if (json["$body"].get<size_t>() >= bodies.size())
            fail("That op has no such body.");
        return bodies[json["$body"].get<size_t>()];
    }
    const auto function =
        std::ranges::find(m_model->functions, json.at("$function").get<std::string>(), &Function::name);
    if (function == m_model->functions.end())
        fail("No function is named {}.", json["$function"].dump());
    return function->graph;
}

Argument References::referent(const Json& json) {
    if (json.contains("$op"))
        return toArgument(opAt(json));
    if (json.contains("$tensor"))
        return toArgument(tensorAt(json));
    if (json.contains("$output"))
        return {Part::output(tensorAt(json["$output"]))};
    if (json.contains("$wire"))
        return {Part::wire(tensorAt(json["$wire"]),
                           fieldOf(json, "to").is_null() ? Port{} : Port{opAt(json["to"]), json.at("operand")})};
    if (json.contains("$note"))
        return {Part::note(json["$note"])};
    if (json.contains("$body") || json.contains("$function"))
        return {graphAt(json)};
    if (json.contains("$array"))
        return {store(arrayFrom(json))};
    if (json.contains("$model"))
        return {orFail(decodeModel(bytesFrom(json["$model"])))};
    if (json.contains("$layer")) {
        const LayerBox* layer = layerAt(json);
        if (!layer)
            fail("The model has {} titled {}.", counted(std::ssize(layersTitled(json["$layer"])), "layer"),
                 json["$layer"].dump());
        return toArgument(layers().opsOf(*layer));
    }
    const std::string query = json.at("$search");
    const Parts found = orFail(partsNamed(*m_model, query));
    if (found.empty() || found.size() != json.value("count", found.size()))
        fail("'{}' finds {}{}.", query, found.empty() ? "nothing" : std::to_string(found.size()),
             json.contains("count") ? ", and should find " + json["count"].dump() : "");
    return toArgument(found);
}

Argument References::argumentOf(const Json& json) {
    if (json.is_array()) {
        Argument::List items;
        for (const Json& item : json)
            items.push_back(argumentOf(item));
        return {std::move(items)};
    }
    if (json.is_object()) {
        if (std::ranges::any_of(json.get_ref<const Json::object_t&>(),
                                [](const auto& field) { return field.first.starts_with('$'); }))
            return referent(json);
        Argument::Record fields;
        for (const auto& [key, item] : json.items())
            fields.emplace_back(key, argumentOf(item));
        return {std::move(fields)};
    }
    return json.is_boolean()          ? Argument{json.get<bool>()}
           : json.is_number_integer() ? Argument{json.get<int64_t>()}
           : json.is_number()         ? Argument{json.get<double>()}
           : json.is_string()         ? Argument{json.get<std::string>()}
                                      : Argument{};
}

} // namespace tensorloom
