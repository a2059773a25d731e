#pragma once

// Makes a command's record from a plain function, whose parameters' types say how its arguments are read.

#include "engine/commands/edit.h"

#include <map>
#include <set>
#include <tuple>

namespace tensorloom {

// Some fields of a record. One that is blank goes back to its default, and the others stay as they are.
template <class Record>
using Changes = std::function<Record(Record)>;

template <class T>
concept ChangesLike = requires { typename T::result_type; };

// One use of a command. Its readers throw Error, and refuse whatever the model does not have.
class Command::Call {
public:
    Call(Snapshot model, std::span<const Argument> arguments, EditOptions& options)
        : m_model(std::move(model)), m_arguments(arguments), m_options(options) {}

    const Snapshot& model() const { return m_model; }

    // The shapes and the stop token are the call's own; any other parameter takes the next argument.
    template <class Parameter>
    decltype(auto) next() {
        using T = std::remove_cvref_t<Parameter>;
        if constexpr (std::is_same_v<T, Shapes>) {
            return shapes();
        } else if constexpr (std::is_same_v<T, std::stop_token>) {
            return T(m_options.stop);
        } else if constexpr (std::is_same_v<T, PaletteEntry>) {
            return entryNamed(take());
        } else if constexpr (std::is_same_v<T, std::string_view>) {
            return taken<std::string>();
        } else if constexpr (requires { T::extent; }) {
            return taken<std::vector<typename T::value_type>>();
        } else {
            return taken<T>();
        }
    }

    static const Argument::Record& fieldsOf(const Argument& given);
    void read(const Argument& given, bool& value);
    void read(const Argument& given, int64_t& value);
    void read(const Argument& given, double& value);
    void read(const Argument& given, std::string& value);
    void read(const Argument& given, ElementType& value);
    void read(const Argument& given, Part& value);
    void read(const Argument& given, OpId& value);
    void read(const Argument& given, TensorId& value);
    void read(const Argument& given, GraphId& value); // the main graph where none is given
    void read(const Argument& given, Port& value);
    void read(const Argument& given, Socket& value);
    void read(const Argument& given, Snapshot& value); // or the path of a file
    void read(const Argument& given, Stored& value);   // likewise

    template <class T>
    void read(const Argument& given, T& value) {
        if constexpr (std::is_integral_v<T>) {
            value = static_cast<T>(integerWithin(given, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
        } else if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(placeAmong(given, kNamesOf<T>));
        } else if constexpr (OptionalLike<T>) {
            value.reset();
            if (!isBlank(given))
                read(given, value.emplace());
        } else if constexpr (ChangesLike<T>) {
            value = [this, given](T::result_type record) {
                read(given, record);
                return record;
            };
        } else if constexpr (HasFields<T>) {
            if constexpr (requires { value.path; }) // a source can be given by its path alone
                if (std::holds_alternative<std::string>(given.value))
                    return read(given, value.path);
            for (const auto& [key, item] : fieldsOf(given)) {
                bool isKnown = false;
                eachField(value, [&](const char* name, auto& member) {
                    isKnown = isKnown || key == name;
                    if (key == name && isBlank(item))
                        member = defaultOf<T, std::remove_reference_t<decltype(member)>>(key);
                    else if (key == name)
                        read(item, member);
                });
                if (!isKnown)
                    fail("There is no setting named '{}'.", key);
            }
        } else if constexpr (requires { value.second; }) {
            const Argument::List& both = itemsOf(given, 2);
            read(both[0], value.first);
            read(both[1], value.second);
        } else {
            value.clear();
            using Item = T::value_type;
            // Text in place of a list of ops, tensors or parts is a name or a search.
            constexpr bool kIsPart =
                std::is_same_v<Item, Part> || std::is_same_v<Item, OpId> || std::is_same_v<Item, TensorId>;
            const bool isSearch = kIsPart && std::holds_alternative<std::string>(given.value);
            const Argument list = isSearch ? searchFor(given) : asPairs(given);
            for (const Argument& each : itemsOf(list)) {
                auto item = blankItemOf<T>();
                read(each, item);
                value.insert(value.end(), std::move(item));
            }
            if constexpr (std::is_same_v<T, std::vector<OpId>>) {
                std::set<OpId> seen;
                std::erase_if(value, [&](OpId op) { return !seen.insert(op).second; });
            }
        }
    }

private:
    template <class T>
    T taken() {
        T value{};
        read(take(), value);
        return value;
    }

    const Argument& take();
    const Shapes& shapes();
    const PaletteEntry& entryNamed(const Argument& given);
    int64_t integerWithin(const Argument& given, int64_t least, int64_t most);
    int placeAmong(const Argument& given, std::span<const std::string_view> names);
    static bool isBlank(const Argument& given);
    static const Argument::List& itemsOf(const Argument& given, std::optional<size_t> count = {});
    Argument searchFor(const Argument& query);
    // A record as the list of its keys and values; all else as it is.
    static Argument asPairs(const Argument& given);

    template <class Record, class Member>
    static Member defaultOf(std::string_view key) {
        Record record;
        Member found{};
        eachField(record, [&]<class Field>(const char* name, const Field& field) {
            if constexpr (std::is_same_v<Field, Member>)
                found = key == name ? field : found;
        });
        return found;
    }

    template <class List>
    static auto blankItemOf() {
        if constexpr (MapLike<List>)
            return std::pair<typename List::key_type, typename List::mapped_type>();
        else
            return typename List::value_type();
    }

    Snapshot m_model;
    std::span<const Argument> m_arguments;
    EditOptions& m_options;
};

template <class T>
std::string typeNameOf() {
    using std::is_same_v;
    if constexpr (OptionalLike<T>)
        return "optional " + typeNameOf<typename T::value_type>();
    else if constexpr (std::is_convertible_v<T, std::string_view>)
        return "text";
    else if constexpr (std::ranges::range<T>)
        return "list of " + typeNameOf<std::ranges::range_value_t<T>>();
    else if constexpr (requires(T pair) { pair.second; })
        return typeNameOf<std::remove_const_t<typename T::first_type>>() + " and " +
               typeNameOf<typename T::second_type>();
    else
        return is_same_v<T, bool>           ? "flag"
               : std::is_integral_v<T>      ? "integer"
               : is_same_v<T, double>       ? "number"
               : std::is_enum_v<T>          ? "choice"
               : is_same_v<T, OpId>         ? "op"
               : is_same_v<T, TensorId>     ? "tensor"
               : is_same_v<T, GraphId>      ? "graph"
               : is_same_v<T, Part>         ? "part"
               : is_same_v<T, Port>         ? "operand"
               : is_same_v<T, Socket>       ? "operand or output"
               : is_same_v<T, PaletteEntry> ? "op type"
               : is_same_v<T, Snapshot>     ? "model"
               : is_same_v<T, Stored>       ? "array"
                                            : "settings";
}

inline Made madeOf(Result<Made> made) {
    return orFail(std::move(made));
}

inline Made madeOf(Result<Snapshot> model) {
    return {orFail(std::move(model))};
}

// `names` are those of the parameters that take arguments.
template <class Outcome, class... Parameters>
Command command(std::string_view name, std::string_view title, std::string_view help,
                std::initializer_list<std::string_view> names, Outcome (*run)(const Snapshot&, Parameters...)) {
    Command record{name, title, help};
    [[maybe_unused]] const auto describe = [&]<class T>(std::type_identity<T>) {
        if constexpr (!std::is_same_v<T, Shapes> && !std::is_same_v<T, std::stop_token>)
            record.parameters.push_back({std::vector(names).at(record.parameters.size()), typeNameOf<T>()});
    };
    (describe(std::type_identity<std::remove_cvref_t<Parameters>>()), ...);
    record.run = [run](Command::Call& call) {
        std::tuple<decltype(call.next<Parameters>())...> values{call.next<Parameters>()...};
        return madeOf(std::apply([&](auto&... each) { return run(call.model(), each...); }, values));
    };
    return record;
}

// One function for each file of records.
std::vector<Command> drawingCommands();
std::vector<Command> propertyCommands();
std::vector<Command> rewritingCommands();
std::vector<Command> settingCommands();

} // namespace tensorloom
