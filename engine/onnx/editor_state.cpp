#include "engine/onnx/editor_state.h"

#include "engine/graph/annotations.h"
#include "engine/graph/fields.h"
#include "engine/graph/queries.h"
#include "engine/onnx/state_keys.h"
#include "engine/onnx/view_state.h"

#include <nlohmann/json.hpp>

namespace tensorloom {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;

// Null for what is absent or empty. An enumerator is stored by its name, and the first is not stored.
template <class T>
Json toJson(const T& value) {
    Json json;
    if constexpr (HasFields<T>) {
        T record = value; // eachField() serves reading too, so it cannot take a constant
        eachField(record, [&](const char* key, const auto& member) {
            if (Json encoded = toJson(member); !encoded.is_null())
                json[key] = std::move(encoded);
        });
    } else if constexpr (OptionalLike<T> || SharedLike<T>) {
        json = value ? toJson(*value) : Json{};
    } else if constexpr (MapLike<T>) {
        for (const auto& [key, item] : value)
            if (Json encoded = toJson(item); !encoded.is_null() || !std::is_enum_v<typename T::mapped_type>)
                json[key] = std::move(encoded);
    } else if constexpr (ListLike<T>) {
        for (const auto& item : value)
            json.push_back(toJson(item));
    } else if constexpr (std::is_enum_v<T>) {
        json = value == T{} ? Json{} : Json(kNamesOf<T>[std::to_underlying(value)]);
    } else {
        json = value;
    }
    return json;
}

template <class T>
void fromJson(const Json& json, T& value) {
    if constexpr (HasFields<T>) {
        eachField(value, [&](const char* key, auto& member) {
            if (json.contains(key))
                fromJson(json[key], member);
        });
    } else if constexpr (OptionalLike<T>) {
        fromJson(json, value.emplace());
    } else if constexpr (SharedLike<T>) {
        std::remove_const_t<typename T::element_type> record;
        fromJson(json, record);
        value = std::make_shared<typename T::element_type>(std::move(record));
    } else if constexpr (MapLike<T>) {
        for (const auto& [key, item] : json.items())
            fromJson(item, value[key]);
    } else if constexpr (ListLike<T>) {
        for (const Json& item : json)
            fromJson(item, value.emplace_back());
    } else if constexpr (std::is_enum_v<T>) {
        const auto found = std::ranges::find(kNamesOf<T>, json.get<std::string>());
        value = found == kNamesOf<T>.end() ? T{} : static_cast<T>(found - kNamesOf<T>.begin());
    } else {
        json.get_to(value);
    }
}

// Unwired outputs have boxes too.
std::vector<TensorId> annotatableTensors(const Model& model, GraphId graph) {
    std::vector<TensorId> tensors = tensorsOf(model, graph);
    for (const Declaration& output : model[graph].outputs)
        if (!isDefined(model[output.tensor]))
            tensors.push_back(output.tensor);
    return tensors;
}

void encodeNotes(const Model& model, GraphId graph, Json& json) {
    for (const Note& note : annotationsOf(model).notes) {
        if (note.graph != graph)
            continue;
        Json encoded = toJson(note);
        for (const OpId op : note.ops)
            if (model.ops.find(op))
                encoded["ops"].push_back(keyOf(model, op));
        if (note.ops.empty() || encoded.contains("ops"))
            json["notes"].push_back(std::move(encoded));
    }
}

// A frame whose ops are all gone becomes a card, so its words are not lost.
void applyNotes(Json& notes, GraphId graph, Model& model) {
    if (notes.empty())
        return;
    std::unordered_map<std::string, OpId> ops;
    for (const OpId op : model[graph].ops)
        ops.emplace(keyOf(model, op), op);
    annotate(model, [&](ModelAnnotations& annotations) {
        for (Json& encoded : notes) {
            Note note{.id = static_cast<int>(annotations.notes.size()), .graph = graph};
            fromJson(encoded, note);
            for (const Json& key : encoded["ops"])
                if (const auto found = ops.find(key.get<std::string>()); found != ops.end())
                    note.ops.push_back(found->second);
            annotations.notes.push_back(std::move(note));
        }
    });
}

Json encodeGraph(const Model& model, GraphId graph) {
    Json json;
    encodeNotes(model, graph, json);
    const auto add = [&](const char* section, const auto& owner, const auto& key) {
        if (Json encoded = owner.annotations ? toJson(*owner.annotations) : Json{}; !encoded.is_null())
            json[section][key()] = std::move(encoded);
    };
    std::vector<OpId> ops = model[graph].ops;
    for (const OpId op : ops)
        add("ops", model[op], [&] { return keyOf(model, op); });
    for (const TensorId tensor : annotatableTensors(model, graph))
        add("tensors", model[tensor], [&] { return keyOf(model[tensor].name); });

    const auto created = [&](OpId op) { return model[op].created; };
    if (!std::ranges::is_sorted(ops, {}, created)) {
        std::ranges::stable_sort(ops, {}, created);
        for (const OpId op : ops)
            json["created"].push_back(keyOf(model, op));
    }
    return json;
}

// Takes what it applies out of `json`.
void applyGraph(Json& json, GraphId graph, Model& model) {
    const auto take = [&](const char* section, const std::string& key, const auto& owner) {
        if (json[section].contains(key)) {
            annotate(owner(), [&](auto& annotations) { fromJson(json[section][key], annotations); });
            json[section].erase(key);
        }
    };
    const std::vector<OpId> ops = model[graph].ops;
    for (const OpId op : ops)
        take("ops", keyOf(model, op), [&]() -> Op& { return model.ops.change(op); });
    for (const TensorId tensor : annotatableTensors(model, graph))
        take("tensors", keyOf(model[tensor].name), [&]() -> Tensor& { return model.tensors.change(tensor); });

    applyNotes(json["notes"], graph, model);

    // Ops that another tool has added count as the newest. Ranks are dealt out anew, so none grows.
    std::unordered_map<std::string, size_t> places;
    for (const Json& key : json["created"])
        places.emplace(key.get<std::string>(), places.size());
    std::vector<std::pair<size_t, OpId>> order;
    for (const OpId op : places.empty() ? std::span<const OpId>{} : ops) {
        const auto found = places.find(keyOf(model, op));
        order.emplace_back(found == places.end() ? places.size() : found->second, op);
    }
    std::ranges::sort(order);
    for (size_t rank = 0; rank < order.size(); ++rank)
        model.ops.change(order[rank].second).created = ops[rank].index;
}

// These name ops, which eachField() cannot.
void encodeOrdering(const Model& model, Json& state) {
    const ModelAnnotations& annotations = annotationsOf(model);
    if (annotations.policy)
        state["policy"] = kPolicyNames[std::to_underlying(*annotations.policy)];
    for (const OrderRule& rule : annotations.orderRules)
        state["order_rules"].push_back(
            {{"earlier", keyOf(model, rule.earlier)}, {"later", keyOf(model, rule.later)}, {"tied", rule.isTied}});
    for (const OpId op : model.main().ops)
        if (const OpId forward = annotationsOf(model[op]).forwardOp; model.ops.find(forward))
            state["forward_ops"][keyOf(model, op)] = keyOf(model, forward);
}

// Returns how many entries name an op that is gone.
int64_t applyOrdering(Json& state, Model& model) {
    std::unordered_map<std::string, OpId> ops;
    if (state.contains("order_rules") || state.contains("forward_ops"))
        for (const OpId op : model.main().ops)
            ops.emplace(keyOf(model, op), op);
    int64_t dropped = 0;
    annotate(model, [&](ModelAnnotations& annotations) {
        const auto* name = std::ranges::find(kPolicyNames, state.value("policy", ""));
        if (name != std::end(kPolicyNames))
            annotations.policy = static_cast<Policy>(name - kPolicyNames);
        for (const Json& saved : state["order_rules"]) {
            const OrderRule rule{ops[saved.value("earlier", "")], ops[saved.value("later", "")],
                                 saved.value("tied", false)};
            if (rule.earlier && rule.later)
                annotations.orderRules.push_back(rule);
            else
                ++dropped;
        }
    });
    for (const auto& [key, saved] : state["forward_ops"].items()) {
        const OpId forward = ops[saved.get<std::string>()];
        if (forward && ops[key])
            annotate(model.ops.change(ops[key]), [&](OpAnnotations& op) { op.forwardOp = forward; });
        else
            ++dropped;
    }
    return dropped;
}

// Discarded where it is not JSON, or nests so deeply that walking it could exhaust the stack.
Json parse(std::string_view json) {
    constexpr int kDeepest = 32;
    bool isTooDeep = false;
    Json parsed = Json::parse(
        json,
        [&](int depth, Json::parse_event_t, Json&) {
            isTooDeep = isTooDeep || depth > kDeepest;
            return !isTooDeep;
        },
        false);
    return isTooDeep ? Json(Json::value_t::discarded) : parsed;
}

bool isLater(const Json& state) {
    return state.contains("version") && state["version"].is_number() && state["version"] > kVersion;
}

Diagnostic notice(std::string message) {
    return {.message = std::move(message), .severity = Severity::Warning};
}

} // namespace

std::optional<std::string> encodeEditorState(const Model& model) {
    Json state = toJson(annotationsOf(model));
    encodeOrdering(model, state);
    if (Json view = encodeView(model); !view.is_null())
        state["view"] = std::move(view);
    for (const GraphId graph : allGraphs(model))
        if (Json json = encodeGraph(model, graph); !json.is_null())
            state["graphs"][keyOf(model, graph)] = std::move(json);
    if (state.is_null())
        return std::nullopt;
    state["version"] = kVersion;
    return state.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool isFromLaterVersion(std::string_view json) {
    return isLater(parse(json));
}

std::vector<Diagnostic> applyEditorState(std::string_view json, Model& model) {
    Json state = parse(json);
    if (isLater(state))
        return {notice("A later version of Tensorloom saved this file's positions and notes. They are not shown, and "
                       "saving keeps them in place of any that you make here.")};
    try {
        Model annotated = model;
        annotate(annotated, [&](ModelAnnotations& annotations) { fromJson(state, annotations); });
        int64_t dropped = applyOrdering(state, annotated);
        applyView(state["view"], annotated);
        Json& graphs = state["graphs"];
        for (const GraphId graph : allGraphs(model))
            if (const std::string key = keyOf(model, graph); graphs.contains(key))
                applyGraph(graphs[key], graph, annotated);
        for (Json& graph : graphs)
            dropped += static_cast<int64_t>(graph["ops"].size() + graph["tensors"].size());
        model = std::move(annotated);
        if (dropped == 0)
            return {};
        return {
            notice(text("Another tool has changed the graph: what was saved about {} no longer fits, and is dropped.",
                        counted(dropped, "op or tensor", "ops or tensors")))};
    } catch (const Json::exception&) {
        return {notice("The saved positions and notes are damaged, and are dropped. The model itself is whole.")};
    }
}

} // namespace tensorloom
