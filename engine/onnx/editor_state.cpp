#include "engine/onnx/editor_state.h"

#include "engine/graph/annotations.h"
#include "engine/graph/ipu_settings.h"
#include "engine/graph/lesson.h"
#include "engine/graph/queries.h"
#include "engine/graph/training_setup.h"
#include "engine/onnx/state_keys.h"
#include "engine/onnx/view_state.h"

#include <nlohmann/json.hpp>

namespace tensorloom {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;

// An enumerator is stored by its name, and the first is not stored. An unknown name reads as the first.
template <class Enum, size_t Count>
void namedField(auto&& field, const char* key, Enum& value, const std::string_view (&names)[Count]) {
    std::optional<std::string> name;
    if (value != Enum{})
        name = names[std::to_underlying(value)];
    field(key, name);
    const auto* found = std::ranges::find(names, name.value_or(""));
    value = found == std::end(names) ? Enum{} : static_cast<Enum>(found - names);
}

// Each kind of annotation lists its fields once, for both directions: `field(key, member)`.
void eachField(OpAnnotations& op, auto&& field) {
    field("position", op.position);
    field("follows", op.follows);
    field("priority", op.priority);
    field("phase", op.phase);
    field("stage", op.stage);
    field("pinned", op.isPinned);
    field("tags", op.tags);
    field("bypass", op.bypass);
    field("origin", op.origin);
    field("recomputes", op.recomputes);
    field("ipu", op.placement);
    namedField(field, "role", op.role, kOpRoleNames);
}

void eachField(CallOrigin& origin, auto&& field) {
    field("tensors", origin.tensors);
    field("ops", origin.ops);
    field("rules", origin.rules);
}

void eachField(CallOrigin::FormerOp& op, auto&& field) {
    field("name", op.name);
    field("tags", op.tags);
    field("priority", op.priority);
    field("position", op.position);
}

void eachField(CallOrigin::FormerRule& rule, auto&& field) {
    field("earlier", rule.earlier);
    field("later", rule.later);
    field("tied", rule.isTied);
}

void eachField(TensorAnnotations& tensor, auto&& field) {
    field("source_position", tensor.sourcePosition);
    field("output_position", tensor.outputPosition);
    field("trainable", tensor.trainable);
    field("tags", tensor.tags);
    field("initialiser", tensor.initialiser);
    field("fixed_value", tensor.fixedValue);
    field("loss", tensor.isLoss);
    field("stops_gradient", tensor.stopsGradient);
    field("labels", tensor.labels);
}

void eachField(Initialiser& initialiser, auto&& field) {
    namedField(field, "kind", initialiser.kind, Initialiser::kNames);
    field("seed", initialiser.seed);
    field("value", initialiser.value);
}

void eachField(Note& note, auto&& field) {
    field("text", note.text);
    field("x", note.position.x);
    field("y", note.position.y);
}

void eachField(ModelAnnotations& model, auto&& field) {
    field("symbols", model.symbols);
    field("training", model.training);
    field("ipu", model.ipu);
    field("lesson", model.lesson);
}

void eachField(Lesson& lesson, auto&& field) {
    field("title", lesson.title);
    field("steps", lesson.steps);
}

void eachField(LessonStep& step, auto&& field) {
    field("title", step.title);
    field("text", step.words);
    field("highlights", step.highlights);
    field("panel", step.panel);
    field("backward", step.showsBackward);
    namedField(field, "check", step.check.kind, LessonCheck::kNames);
    field("subject", step.check.subject);
    field("value", step.check.value);
    field("afterword", step.afterword);
}

void eachField(TrainingSetup& setup, auto&& field) {
    field("data", setup.data.name);
    field("targets", setup.data.targets);
    namedField(field, "loss", setup.loss, TrainingSetup::kLossNames);
    namedField(field, "optimiser", setup.optimiser, TrainingSetup::kOptimiserNames);
    field("rate", setup.rate);
    field("momentum", setup.momentum);
    field("weight_decay", setup.weightDecay);
    field("batch", setup.batch);
    field("epochs", setup.epochs);
    field("validation", setup.validation);
    field("seed", setup.seed);
    field("memory_budget", setup.memoryBudget);
}

void eachField(IpuPlacement& placement, auto&& field) {
    field("number", placement.ipu);
    field("memory_proportion", placement.memoryProportion);
    field("half_partials", placement.hasHalfPartials);
}

void eachField(IpuSettings& settings, auto&& field) {
    namedField(field, "chip", settings.chip, IpuSettings::kChipNames);
    field("ipus", settings.ipus);
    field("training", settings.isTraining);
    field("memory_proportion", settings.memoryProportion);
    namedField(field, "partials", settings.partials, kPartialsNames);
    field("float16", settings.storesFloat16);
    field("stochastic_rounding", settings.roundsStochastically);
    field("outlining", settings.outlines);
    namedField(field, "sharding", settings.sharding, IpuSettings::kShardingNames);
    namedField(field, "execution", settings.execution, IpuSettings::kExecutionNames);
    field("phases", settings.phases);
    field("replicas", settings.replicas);
    field("micro_batches", settings.microBatches);
    field("batch_serialisation", settings.batchSerialisation);
    field("weight_groups", settings.weightGroups);
    namedField(field, "recomputing", settings.recomputing, IpuSettings::kRecomputingNames);
    field("offload_optimiser", settings.offloadsOptimiser);
}

void eachField(Position& position, auto&& field) {
    field("x", position.x);
    field("y", position.y);
}

void eachField(SymbolSettings& symbol, auto&& field) {
    field("min", symbol.range.low);
    field("max", symbol.range.high);
    field("value", symbol.value);
}

template <class T>
concept Record = requires(T record) { eachField(record, [](const char*, auto&) {}); };
template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Shared = requires(T value) { value.use_count(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = std::ranges::range<T> && !Map<T> && !std::is_same_v<T, std::string>;

// Null for what is absent or empty.
template <class T>
Json toJson(const T& value) {
    Json json;
    if constexpr (Record<T>) {
        T record = value; // eachField() serves reading too, so it cannot take a constant
        eachField(record, [&](const char* key, const auto& member) {
            if (Json encoded = toJson(member); !encoded.is_null())
                json[key] = std::move(encoded);
        });
    } else if constexpr (Optional<T> || Shared<T>) {
        json = value ? toJson(*value) : Json{};
    } else if constexpr (Map<T>) {
        for (const auto& [key, item] : value)
            json[key] = toJson(item);
    } else if constexpr (List<T>) {
        for (const auto& item : value)
            json.push_back(toJson(item));
    } else {
        json = value;
    }
    return json;
}

template <class T>
void fromJson(const Json& json, T& value) {
    if constexpr (Record<T>) {
        eachField(value, [&](const char* key, auto& member) {
            if (json.contains(key))
                fromJson(json[key], member);
        });
    } else if constexpr (Optional<T>) {
        fromJson(json, value.emplace());
    } else if constexpr (Shared<T>) {
        std::remove_const_t<typename T::element_type> record;
        fromJson(json, record);
        value = std::make_shared<typename T::element_type>(std::move(record));
    } else if constexpr (Map<T>) {
        for (const auto& [key, item] : json.items())
            fromJson(item, value[key]);
    } else if constexpr (List<T>) {
        for (const Json& item : json)
            fromJson(item, value.emplace_back());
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
