#include "engine/commands/command.h"

#include "engine/edits/fitting.h"
#include "engine/edits/functions.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/onnx/model_file.h"
#include "engine/onnx/value_file.h"

#include <algorithm>
#include <cmath>

namespace tensorloom {
namespace {

template <class T>
const T& expect(const Argument& given, std::string_view what) {
    const T* value = std::get_if<T>(&given.value);
    if (!value)
        fail("The command needs {} there.", what);
    return *value;
}

} // namespace

std::span<const Command> allCommands() {
    static const std::vector<Command> kAll = [] {
        std::vector<Command> all;
        for (const auto family : {drawingCommands, propertyCommands, rewritingCommands, settingCommands})
            all.append_range(family());
        return all;
    }();
    return kAll;
}

const Command& commandNamed(std::string_view name) {
    const auto found = std::ranges::find(allCommands(), name, &Command::name);
    if (found == allCommands().end())
        fail("There is no command named '{}'.", name);
    return *found;
}

Result<Made> applyEdits(const Snapshot& model, std::span<const Edit> edits, const EditOptions& options) {
    return attempt([&] {
        EditOptions shared = options;
        Made all{model};
        for (const Edit& edit : edits) {
            const Command& command = commandNamed(edit.command);
            if (edit.arguments.size() > command.parameters.size())
                fail("The command {} takes {}.", command.name, counted(std::ssize(command.parameters), "argument"));
            Command::Call call(all.model, edit.arguments, shared);
            Made made = command.run(call);
            all.model = orFail(followInputs(orFail(followFunctions(all.model, made.model)), shared.known));
            if (!made.parts.empty())
                all.parts = std::move(made.parts);
            if (!made.news.empty())
                all.news = std::move(made.news);
        }
        return all;
    });
}

Result<Snapshot> applyEdit(const Snapshot& model, const Edit& edit, const EditOptions& options) {
    return applyEdits(model, {&edit, 1}, options).transform([](const Made& made) { return made.model; });
}

Argument changedFields(const Argument& before, const Argument& after) {
    Argument::Record fields = Command::Call::fieldsOf(after);
    std::erase_if(fields,
                  [&](const auto& field) { return std::ranges::contains(Command::Call::fieldsOf(before), field); });
    return {fields};
}

std::string qualifiedNameOf(const PaletteEntry& entry) {
    return entry.domain.empty() ? entry.name : entry.domain + "::" + entry.name;
}

const Argument& Command::Call::take() {
    static const Argument kLeftOut;
    return m_arguments.empty() ? kLeftOut : std::exchange(m_arguments, m_arguments.subspan(1)).front();
}

const Shapes& Command::Call::shapes() {
    if (m_options.known.model != m_model)
        m_options.known = inferredOf(m_model, {.stop = m_options.stop, .earlier = m_options.known});
    return *m_options.known.shapes;
}

const PaletteEntry& Command::Call::entryNamed(const Argument& given) {
    const auto& name = expect<std::string>(given, "the name of an op type");
    for (const PaletteEntry* entry : paletteEntriesOfFunctions(*m_model))
        if (qualifiedNameOf(*entry) == name)
            return *entry;
    for (const PaletteEntry& entry : paletteEntries())
        if (qualifiedNameOf(entry) == name)
            return entry;
    if (const PaletteEntry* entry = findPaletteEntry(name, m_model.get()))
        return *entry;
    fail("No op type or function is named '{}'.", name);
}

Argument Command::Call::searchFor(const Argument& query) {
    const auto& words = std::get<std::string>(query.value);
    const Parts parts = orFail(partsNamed(*m_model, words, &shapes()));
    if (parts.empty())
        fail("Nothing is named or found by '{}'.", words);
    return toArgument(parts);
}

Argument Command::Call::asPairs(const Argument& given) {
    const auto* fields = std::get_if<Argument::Record>(&given.value);
    if (!fields)
        return given;
    Argument::List pairs;
    for (const auto& [key, item] : *fields)
        pairs.push_back(toArgument(std::pair(key, item)));
    return {pairs};
}

bool Command::Call::isBlank(const Argument& given) {
    const auto* words = std::get_if<std::string>(&given.value);
    return given.value.index() == 0 || (words && words->find_first_not_of(" \t") == std::string::npos);
}

const Argument::Record& Command::Call::fieldsOf(const Argument& given) {
    static const Argument::Record kNone;
    return isBlank(given) ? kNone : expect<Argument::Record>(given, "settings");
}

const Argument::List& Command::Call::itemsOf(const Argument& given, std::optional<size_t> count) {
    static const Argument::List kNone;
    const Argument::List& items = isBlank(given) ? kNone : expect<Argument::List>(given, "a list");
    if (items.size() != count.value_or(items.size()))
        fail("The command needs a list of {} there.", *count);
    return items;
}

int64_t Command::Call::integerWithin(const Argument& given, int64_t least, int64_t most) {
    int64_t number = 0;
    read(given, number);
    if (number < least || number > most)
        fail("{} lies outside {} to {}.", number, withSeparators(least), withSeparators(most));
    return number;
}

int Command::Call::placeAmong(const Argument& given, std::span<const std::string_view> names) {
    const auto& name = expect<std::string>(given, "a choice");
    const auto found = std::ranges::find(names, lowerCase(name), lowerCase);
    if (found == names.end())
        fail("'{}' is none of {}.", name, listed(std::vector<std::string>(names.begin(), names.end())));
    return static_cast<int>(found - names.begin());
}

void Command::Call::read(const Argument& given, bool& value) {
    constexpr std::string_view kAnswers[] = {"no", "yes", "false", "true"};
    const bool* flag = std::get_if<bool>(&given.value);
    value = flag ? *flag : !isBlank(given) && placeAmong(given, kAnswers) % 2 == 1;
}

void Command::Call::read(const Argument& given, int64_t& value) {
    constexpr double kLargestExact = 1e15;
    const auto* words = std::get_if<std::string>(&given.value);
    if (double number = 0; words && words->find_first_of(".eE") != std::string::npos &&
                           attempt([&] { read(given, number); }) && number == std::floor(number) &&
                           std::abs(number) < kLargestExact)
        value = static_cast<int64_t>(number);
    else
        value = words ? readInteger(*words) : expect<int64_t>(given, "a whole number");
}

void Command::Call::read(const Argument& given, double& value) {
    if (const auto* words = std::get_if<std::string>(&given.value))
        value = readDouble(*words);
    else if (const auto* whole = std::get_if<int64_t>(&given.value))
        value = static_cast<double>(*whole);
    else
        value = expect<double>(given, "a number");
}

void Command::Call::read(const Argument& given, std::string& value) {
    if (const auto* whole = std::get_if<int64_t>(&given.value))
        value = std::to_string(*whole);
    else if (const auto* number = std::get_if<double>(&given.value))
        value = text("{}", *number);
    else
        value = given.value.index() == 0 ? "" : expect<std::string>(given, "text");
}

void Command::Call::read(const Argument& given, ElementType& value) {
    const auto& name = expect<std::string>(given, "an element type");
    const std::optional<ElementType> type = elementTypeNamed(name);
    if (!type)
        fail("'{}' is no element type.", name);
    value = *type;
}

void Command::Call::read(const Argument& given, Part& value) {
    if (const auto* found = std::get_if<Argument::List>(&given.value)) {
        if (found->size() != 1)
            fail("The command needs one op or tensor there, and is given {}.", found->size());
        return read(found->front(), value);
    }
    const auto* name = std::get_if<std::string>(&given.value);
    const std::optional<Part> part = name ? partNamed(*m_model, *name) : expect<Part>(given, "an op or a tensor");
    if (!part)
        fail("No op or tensor is named '{}'.", *name);
    const auto hasThatName = [&](OpId op) { return (*m_model)[op].name == *name; };
    if (const int64_t count = name ? std::ranges::count_if(m_model->main().ops, hasThatName) : 0; count > 1)
        fail("{} ops are named '{}'.", count, *name);
    if (!exists(*m_model, *part))
        fail("That {} is no longer in the graph.", part->kind == Part::Kind::Op     ? "op"
                                                   : part->kind == Part::Kind::Note ? "note"
                                                                                    : "tensor");
    value = *part;
}

void Command::Call::read(const Argument& given, OpId& value) {
    Part part;
    read(given, part);
    if (part.kind != Part::Kind::Op)
        fail("The command needs an op there.");
    value = part.op;
}

void Command::Call::read(const Argument& given, TensorId& value) {
    const auto* name = std::get_if<std::string>(&given.value);
    Part part;
    if (!name)
        read(given, part);
    value = name ? findTensor(*m_model, m_model->mainGraph, *name) : tensorOf(*m_model, part);
    if (!value)
        fail("There is no tensor {}.", name ? text("named '{}'", *name) : "to go by");
}

void Command::Call::read(const Argument& given, GraphId& value) {
    if (const auto* name = std::get_if<std::string>(&given.value)) {
        const auto function = std::ranges::find(m_model->functions, *name, &Function::name);
        if (function == m_model->functions.end())
            fail("No function is named '{}'.", *name);
        value = function->graph;
        return;
    }
    value = isBlank(given) ? GraphId{} : expect<GraphId>(given, "a graph");
    value = value ? value : m_model->mainGraph;
    if (!m_model->graphs.find(value))
        fail("That graph is no longer in the model.");
}

void Command::Call::read(const Argument& given, Port& value) {
    constexpr int kMostOperands = 1 << 20;
    read(itemsOf(given, 2)[0], value.op);
    value.index = static_cast<int>(integerWithin(itemsOf(given)[1], 0, kMostOperands));
}

void Command::Call::read(const Argument& given, Socket& value) {
    if (std::holds_alternative<Argument::List>(given.value))
        return read(given, value.operand);
    read(given, value.output);
    if (!isOutput(*m_model, value.output))
        fail("'{}' is no output.", (*m_model)[value.output].name);
}

void Command::Call::read(const Argument& given, Snapshot& value) {
    const auto* path = std::get_if<std::string>(&given.value);
    value = path ? orFail(openModel(*path)).model : expect<Snapshot>(given, "a model");
}

void Command::Call::read(const Argument& given, Stored& value) {
    const auto* path = std::get_if<std::string>(&given.value);
    value = path ? store(orFail(readValue(*path)).array()) : expect<Stored>(given, "an array");
}

} // namespace tensorloom
