// Writes one class for all blocks of a form. What differs between them becomes the parameters of its constructor.

#include "engine/targets/pytorch/forward_method.h"

#include <algorithm>

namespace tensorloom::pytorch {
namespace {

using Arguments = std::vector<Member::Argument>;

struct Class {
    std::string name;
    std::vector<const Block*> instances;
    std::vector<std::string> memberNames;
    std::vector<std::string> expressions; // for each argument of its layers, at any depth: a number or a parameter
    std::vector<size_t> parameters;       // the first of those arguments that each parameter stands for
};

// Each once, in the order of their first use.
std::vector<size_t> membersOf(const Block& block) {
    std::vector<size_t> members;
    for (const Statement& line : block.lines)
        for (const size_t member : membersIn(line.code))
            if (!std::ranges::contains(members, member))
                members.push_back(member);
    return members;
}

// "Transformer block", of "Transformer block 3".
std::string wordsOf(const std::string& title) {
    std::string words = title.substr(0, title.find_first_of("0123456789"));
    return identifierFor(words, "block");
}

std::string classNameFor(const std::string& title) {
    std::string name;
    for (bool startsWord = true; const char letter : wordsOf(title)) {
        if (letter != '_')
            name += startsWord && letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
        startsWord = letter == '_';
    }
    return identifierFor(name, "Block");
}

// Those that occur twice are numbered from 1.
void numberRepeats(std::vector<std::string>& names) {
    std::map<std::string, int> counts;
    for (const std::string& name : names)
        ++counts[name];
    std::map<std::string, int> given;
    for (std::string& name : names)
        if (counts[name] > 1) {
            const std::string stem = name;
            while (counts[name = stem + std::to_string(++given[stem])] > 0) {
            }
        }
}

bool isDefault(const Member& layer, const std::string& name, const std::string& value) {
    static const std::map<std::string, std::string> kDefaults{
        {"stride", "1"},         {"padding", "0"},    {"dilation", "1"}, {"groups", "1"},
        {"output_padding", "0"}, {"momentum", "0.1"}, {"eps", "1e-05"}};
    return layer.type != "nn.RMSNorm" && kDefaults.contains(name) && kDefaults.at(name) == value;
}

class ClassWriter {
public:
    explicit ClassWriter(const Program& program) : m_program(program) {}

    Listing run(const Block& whole) {
        enrol(whole);
        for (Class* each : m_order) {
            findParameters(*each);
            nameMembers(*each);
        }
        addState(whole, "");
        for (const Class* each : m_order)
            m_listing.classes += "\n\n" + sourceOf(*each);
        return std::move(m_listing);
    }

private:
    // Inner classes first.
    void enrol(const Block& block) {
        for (const size_t member : membersOf(block))
            for (const std::shared_ptr<Block>& inner : m_program.members[member].blocks)
                enrol(*inner);
        Class& own = m_classes[block.form];
        own.instances.push_back(&block);
        if (own.instances.size() > 1)
            return;
        const std::string wanted = block.form.empty() ? block.title : classNameFor(block.title);
        own.name = wanted;
        for (int number = 2; !m_classNames.insert(own.name).second; ++number)
            own.name = wanted + std::to_string(number);
        m_order.push_back(&own);
    }

    Arguments argumentsIn(const Block& block) const {
        Arguments all;
        for (const size_t member : membersOf(block)) {
            all.append_range(m_program.members[member].arguments);
            for (const std::shared_ptr<Block>& inner : m_program.members[member].blocks)
                all.append_range(argumentsIn(*inner));
        }
        return all;
    }

    void findParameters(Class& each) const {
        const Arguments first = argumentsIn(*each.instances.front());
        std::vector<std::vector<std::string>> columns(first.size());
        for (const Block* instance : each.instances)
            for (const auto& [column, argument] : std::views::zip(columns, argumentsIn(*instance)))
                column.push_back(argument.value);
        std::vector<std::string> names;
        for (const auto& [place, column] : std::views::enumerate(columns))
            if (std::ranges::count(column, column.front()) < std::ssize(column) &&
                std::ranges::find(columns, column) - columns.begin() == place) {
                each.parameters.push_back(place);
                names.push_back(first[place].name);
            }
        if (const auto last = std::ranges::find_last(names, "outputs"); !last.empty())
            std::ranges::replace(names.begin(), last.begin(), "outputs", "hidden");
        numberRepeats(names);
        for (const std::vector<std::string>& column : columns) {
            const auto parameter =
                std::ranges::find(each.parameters, column, [&](size_t place) -> const auto& { return columns[place]; });
            each.expressions.push_back(parameter == each.parameters.end() ? column.front()
                                                                          : names[parameter - each.parameters.begin()]);
        }
    }

    void nameMembers(Class& each) const {
        for (const size_t index : membersOf(*each.instances.front())) {
            const Member& member = m_program.members[index];
            each.memberNames.push_back(member.kind == Member::Kind::List
                                           ? "blocks"
                                           : identifierFor(member.blocks.empty()
                                                               ? member.stem
                                                               : lowerCase(wordsOf(member.blocks.front()->title)),
                                                           "layer"));
        }
        numberRepeats(each.memberNames);
    }

    // These take their share off the front of `expressions`.
    std::string constructorOf(const Block& block, std::span<const std::string>& expressions) const {
        const Class& made = m_classes.at(block.form);
        std::vector<std::string> given;
        for (const size_t place : made.parameters)
            given.push_back(expressions[place]);
        expressions = expressions.subspan(made.expressions.size());
        return made.name + "(" + joined(given) + ")";
    }

    std::string definitionOf(const Member& member, const std::string& name,
                             std::span<const std::string>& expressions) const {
        std::vector<std::string> given;
        for (const Member::Argument& argument : member.arguments) {
            if (argument.isPositional || !isDefault(member, argument.name, expressions.front()))
                given.push_back((argument.isPositional ? "" : argument.name + "=") + expressions.front());
            expressions = expressions.subspan(1);
        }
        for (const std::shared_ptr<Block>& block : member.blocks)
            given.push_back(constructorOf(*block, expressions));
        switch (member.kind) {
        case Member::Kind::Parameter: return text("self.{} = nn.Parameter(torch.zeros({}))", name, given.front());
        case Member::Kind::Buffer:
            return text("self.register_buffer(\"{}\", torch.zeros({}{}))", name, given.front(), member.type);
        case Member::Kind::Block: return text("self.{} = {}", name, given.front());
        case Member::Kind::List:
            return std::ranges::count(given, given.front()) == std::ssize(given)
                       ? text("self.{} = nn.ModuleList({} for _ in range({}))", name, given.front(), given.size())
                       : text("self.{} = nn.ModuleList([{}])", name, joined(given));
        default: return text("self.{} = {}({})", name, member.type, joined(given));
        }
    }

    std::string sourceOf(const Class& each) const {
        const Block& block = *each.instances.front();
        std::vector<std::string> parameters{"self"};
        for (const size_t place : each.parameters)
            parameters.push_back(each.expressions[place]);
        std::string source = text("class {}(nn.Module):\n", each.name) +
                             pythonLine(1, "def __init__(" + joined(parameters) + "):") +
                             pythonLine(2, "super().__init__()");
        std::span<const std::string> expressions = each.expressions;
        std::map<size_t, std::string> names;
        for (const auto& [member, name] : std::views::zip(membersOf(block), each.memberNames))
            source += pythonLine(2, definitionOf(m_program.members[member], names[member] = name, expressions));
        return source + (block.form.empty() ? m_ties : "") + "\n" + forwardMethodOf(m_program, block, names);
    }

    // A tensor that two layers read is one parameter, and so is a last layer's copy of the embedding.
    void addState(const Member& member, const std::string& path) {
        for (const Member::State& state : member.state) {
            const std::string key = state.name.empty() ? path : path + "." + state.name;
            const bool mayBeTied = m_program.learned.contains(state.source) && member.type != "nn.LSTM" &&
                                   member.type != "nn.GRU" && member.type != "nn.RNN";
            const auto isSame = [&](const auto& earlier) {
                const bool mayBeCopy =
                    member.type == "nn.Linear" && m_embeddings.contains(earlier.first) && state.name == "weight" &&
                    m_program.shapes.type(state.source).bytes() == m_program.shapes.type(earlier.second.source).bytes();
                return (earlier.second.source == state.source || mayBeCopy) &&
                       earlier.second.elements() == state.elements();
            };
            if (const auto first = mayBeTied ? std::ranges::find_if(m_listing.state, isSame) : m_listing.state.end();
                first != m_listing.state.end())
                m_ties += pythonLine(2, text("self.{} = self.{}", attributeOf(key), attributeOf(first->first)));
            else
                m_listing.state.emplace_back(key, state);
            if (member.type == "nn.Embedding")
                m_embeddings.insert(key);
        }
        for (const auto& [place, block] : std::views::enumerate(member.blocks))
            addState(*block, member.kind == Member::Kind::List ? text("{}.{}.", path, place) : path + ".");
    }

    void addState(const Block& block, const std::string& prefix) {
        for (const auto& [member, name] : std::views::zip(membersOf(block), m_classes.at(block.form).memberNames))
            addState(m_program.members[member], prefix + name);
    }

    // "blocks[0].weight", of "blocks.0.weight".
    static std::string attributeOf(const std::string& key) {
        std::string code;
        for (const std::string& part : splitAt(key, '.'))
            code += numberFrom<int>(part) ? "[" + part + "]" : code.empty() ? part : "." + part;
        return code;
    }

    const Program& m_program;
    std::map<std::string, Class> m_classes; // by form
    std::vector<Class*> m_order;
    std::set<std::string> m_classNames;
    std::set<std::string> m_embeddings;
    std::string m_ties;
    Listing m_listing;
};

} // namespace

Listing listingOf(const Program& program, const Block& whole) {
    return ClassWriter(program).run(whole);
}

} // namespace tensorloom::pytorch
