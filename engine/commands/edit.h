#pragma once

// An edit is data: the name of a command, and its arguments. The editor, the command line and the API all change a
// model by handing such data to applyEdits().

#include "engine/edits/building.h"
#include "engine/graph/fields.h"
#include "engine/shapes/inference.h"
#include "engine/training/data_form.h"

#include <stop_token>
#include <variant>

namespace tensorloom {

// An op or a tensor is given as a Part, or by its name. Several can be given by one search. Text serves for a number
// too, and is then read as typed.
struct Argument {
    using List = std::vector<Argument>;
    struct Field;
    using Record = std::vector<Field>;

    std::variant<std::monostate, bool, int64_t, double, std::string, Part, GraphId, Snapshot, Stored, List, Record>
        value;

    bool operator==(const Argument&) const;
};

struct Argument::Field {
    std::string key;
    Argument value;

    bool operator==(const Field&) const = default;
};

// Apart from its class, since it needs a Field to be complete.
inline bool Argument::operator==(const Argument&) const = default;

void eachField(LayerSizes& sizes, auto&& field) {
    field("width", sizes.width);
    field("window", sizes.window);
    field("repeats", sizes.repeats);
}

void eachField(DataForm& form, auto&& field) {
    field("element", form.element);
    field("example", form.example);
    field("given", form.given);
    field("text", form.isText);
    field("outputs", form.outputs);
    field("other_outputs", form.otherOutputs);
}

void eachField(Placement& placement, auto&& field) {
    field("graph", placement.graph);
    field("position", placement.position);
    field("after", placement.after);
    field("before", placement.before);
    eachField(placement.sizes, field);
}

// With its domain, where it has one.
std::string qualifiedNameOf(const PaletteEntry& entry);

template <class T>
Argument toArgument(const T& value) {
    using std::is_same_v;
    if constexpr (is_same_v<T, Argument>) {
        return value;
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return {std::string(value)};
    } else if constexpr (std::is_integral_v<T> && !is_same_v<T, bool>) {
        return {static_cast<int64_t>(value)};
    } else if constexpr (is_same_v<T, OpId>) {
        return value ? Argument{Part::of(value)} : Argument{};
    } else if constexpr (is_same_v<T, TensorId>) {
        return value ? Argument{Part::source(value)} : Argument{};
    } else if constexpr (is_same_v<T, Port>) {
        return toArgument(std::pair(value.op, value.index));
    } else if constexpr (is_same_v<T, Socket>) {
        return value.output ? Argument{Part::output(value.output)} : toArgument(value.operand);
    } else if constexpr (is_same_v<T, PaletteEntry>) {
        return {qualifiedNameOf(value)};
    } else if constexpr (is_same_v<T, ElementType>) {
        return {std::string(nameOf(value))};
    } else if constexpr (std::is_enum_v<T>) {
        return {std::string(kNamesOf<T>[std::to_underlying(value)])};
    } else if constexpr (OptionalLike<T>) {
        return value ? toArgument(*value) : Argument{};
    } else if constexpr (HasFields<T>) {
        Argument::Record fields;
        T record = value;
        eachField(record, [&](const char* key, const auto& member) { fields.emplace_back(key, toArgument(member)); });
        return {std::move(fields)};
    } else if constexpr (requires { value.second; }) {
        return {Argument::List{toArgument(value.first), toArgument(value.second)}};
    } else if constexpr (std::ranges::range<T>) {
        Argument::List items;
        for (const auto& item : value)
            items.push_back(toArgument(item));
        return {std::move(items)};
    } else {
        return {value};
    }
}

// For a command that changes some fields of a record: one field, or those in which two records differ.
template <class T>
Argument oneField(std::string key, const T& value) {
    return {Argument::Record{{std::move(key), toArgument(value)}}};
}

Argument changedFields(const Argument& before, const Argument& after);

struct Edit {
    // Arguments at the end may be left out where the command can do without.
    template <class... Values>
    Edit(std::string_view name, const Values&... values) : command(name), arguments{toArgument(values)...} {}

    // The same with one more argument.
    template <class Value>
    Edit with(const Value& last) const {
        Edit longer = *this;
        longer.arguments.push_back(toArgument(last));
        return longer;
    }

    std::string command;
    std::vector<Argument> arguments;
};

// Edits that have been carried out together, with the model that they started from.
struct DoneEdits {
    Snapshot before;
    std::vector<Edit> edits;
};

struct EditOptions {
    Inferred known; // of any snapshot of the document; it spares inferring all shapes anew
    std::stop_token stop;
};

// Carries out the edits in turn, each followed by what it makes necessary: calls follow their functions, and layers'
// weights their inputs. The parts are those that the last edit to make any has made.
Result<Made> applyEdits(const Snapshot& model, std::span<const Edit> edits, const EditOptions& options = {});
Result<Snapshot> applyEdit(const Snapshot& model, const Edit& edit, const EditOptions& options = {});

// The registry.
struct Command {
    struct Parameter {
        std::string_view name;
        std::string type; // "list of op", "optional number"
    };
    class Call;

    std::string_view name;
    std::string_view title; // of its undo step
    std::string_view help;
    std::vector<Parameter> parameters;
    std::function<Made(Call&)> run; // throws Error
    bool keepsMeaning = false;      // the outputs stay as they were, which proveRewrite() checks

    Command keepingMeaning() && {
        keepsMeaning = true;
        return std::move(*this);
    }
};

std::span<const Command> allCommands();
// Throws Error where there is none of that name.
const Command& commandNamed(std::string_view name);

} // namespace tensorloom
