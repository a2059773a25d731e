#include "engine/targets/pytorch/forward_method.h"

#include <algorithm>

namespace tensorloom::pytorch {
namespace {

constexpr size_t kLongestLine = 120;
constexpr size_t kLongestNested = 84; // of an expression that others are put into, by an estimate of its names

class ForwardWriter {
public:
    ForwardWriter(const Program& program, const Block& block, const std::map<size_t, std::string>& members)
        : m_program(program), m_block(block), m_members(members), m_lines(block.lines) {
        for (const Statement& statement : program.statements)
            if (const std::vector<TensorId> reads = valuesIn(statement.code); statement.results.size() == 1)
                m_hints[statement.results.front()] = !statement.hint.empty() ? statement.hint
                                                     : reads.size() == 1 && membersIn(statement.code).empty()
                                                         ? m_hints[reads.front()]
                                                         : "";
        m_reserved.insert_range(program.symbolNames | std::views::values);
    }

    std::string run() {
        nest();
        for (const auto& [place, line] : std::views::enumerate(m_lines))
            for (const TensorId value : valuesIn(line.code))
                m_lastRead[value] = place;
        for (const TensorId output : m_block.outputs)
            m_lastRead[output] = std::ssize(m_lines);
        std::vector<std::string> parameters{"self"};
        for (const TensorId input : m_block.inputs)
            parameters.push_back(assign(input, hintOfInput(input)));
        parameters.append_range(m_block.givenSymbols);
        std::string method = pythonLine(1, "def forward(" + joined(parameters) + "):") + measurements();
        for (const auto& [place, line] : std::views::enumerate(m_lines)) {
            if (place + 1 == std::ssize(m_lines) && line.results == m_block.outputs && line.results.size() == 1 &&
                !line.isLoop)
                return method + pythonLine(2, "return " + named(line.code));
            method += line.isLoop ? loop(line, place) : assignment(line, place);
        }
        const std::vector<std::string> results(
            std::from_range,
            m_block.outputs | std::views::transform([&](TensorId output) { return m_names.at(output); }));
        return method + pythonLine(2, joined(results).size() < kLongestNested ? "return " + joined(results)
                                                                              : "return (" + joined(results) + ")");
    }

private:
    // Puts a value that is read once into the line that reads it, unless each of the two has a layer of its own.
    void nest() {
        std::map<TensorId, int> reads;
        for (const Statement& line : m_lines)
            for (const TensorId value : valuesIn(line.code))
                ++reads[value];
        for (const TensorId output : m_block.outputs)
            reads[output] += 2;
        std::map<TensorId, Statement*> waiting;
        for (Statement& line : m_lines) {
            for (const TensorId value : line.isLoop ? std::vector<TensorId>() : valuesIn(line.code))
                if (waiting.contains(value) && tryToNest(*waiting[value], line))
                    waiting[value]->results.clear();
            if (line.results.size() == 1 && !line.isLoop && line.targets.empty() && reads[line.results.front()] == 1)
                waiting[line.results.front()] = &line;
        }
        std::erase_if(m_lines, [](const Statement& line) { return line.results.empty(); });
    }

    bool tryToNest(const Statement& inner, Statement& outer) const {
        const bool innerHasLayer = !membersIn(inner.code).empty();
        const bool isOneLayer = m_program.tree.boxOf(inner.op) == m_program.tree.boxOf(outer.op);
        if (innerHasLayer &&
            ((!isOneLayer && !membersIn(outer.code).empty()) || outer.code.starts_with("F.scaled_dot")))
            return false;
        const std::string both = withMarks(
            outer.code,
            [&](TensorId value, Binding least) {
                return value != inner.results.front() ? markOf(value, least)
                       : inner.binding < least        ? "(" + inner.code + ")"
                                                      : inner.code;
            },
            markOfMember);
        if (withMarks(
                both, [](TensorId, Binding) { return "xy"; },
                [&](size_t member) { return "self." + m_members.at(member); })
                .size() > kLongestNested)
            return false;
        outer.code = both;
        return true;
    }

    std::string hintOfInput(TensorId input) {
        const Tensor* tensor = m_program.model.tensors.find(input);
        if (tensor && tensor->isInput && m_block.form.empty())
            return identifierFor(tensor->name, "x");
        if (input == m_block.inputs.front())
            return "x";
        std::string name = tensor && tensor->isInput ? tensor->name : m_hints[input];
        std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
        return identifierFor(name, "");
    }

    bool isFree(const std::string& name) const { return !m_holders.contains(name) && !m_reserved.contains(name); }

    std::string assign(TensorId value, const std::string& wanted) {
        std::string name = wanted;
        for (const char* usual : {"x", "y", "z", "u", "w"})
            if (wanted.empty() && (name.empty() || !isFree(name)))
                name = usual;
        for (int number = 2; !isFree(name); ++number)
            name = text("{}{}", wanted.empty() ? "x" : wanted, number);
        m_holders.insert(name);
        return m_names[value] = name;
    }

    void release(const Statement& line, int64_t place) {
        for (const TensorId value : valuesIn(line.code))
            if (m_lastRead[value] == place)
                m_holders.erase(m_names.at(value));
    }

    std::string named(const std::string& code) const {
        return withMarks(
            code, [&](TensorId value, Binding) { return m_names.contains(value) ? m_names.at(value) : "_"; },
            [&](size_t member) { return "self." + m_members.at(member); });
    }

    std::string assignment(const Statement& line, int64_t place) {
        const std::string code = named(line.code);
        release(line, place);
        std::vector<std::string> targets;
        for (const TensorId result : line.results) {
            const bool isOutput = m_block.form.empty() && m_block.outputs.size() > 1 &&
                                  std::ranges::contains(m_block.outputs, result) &&
                                  m_program.model.tensors.find(result);
            targets.push_back(result && m_lastRead.contains(result)
                                  ? assign(result, isOutput ? identifierFor(lowerCase(m_program.model[result].name), "")
                                                            : m_hints[result])
                                  : "_");
        }
        return pythonLine(2, (line.targets.empty() ? joined(targets) : named(line.targets)) + " = " + code);
    }

    std::string loop(const Statement& line, int64_t place) {
        const TensorId carried = valuesIn(line.code).front();
        const std::string first = m_names.at(carried);
        if (m_lastRead[carried] == place && std::ranges::count(valuesIn(line.code), carried) == 1)
            m_holders.erase(first);
        const std::string name = assign(line.results.front(), isFree(first) ? first : "");
        const std::string call = named(line.code);
        const size_t open = call.find('(');
        release(line, place);
        m_holders.insert(name);
        return (name == first ? "" : pythonLine(2, name + " = " + first)) +
               pythonLine(2, "for block in " + call.substr(0, open) + ":") +
               pythonLine(3, text("{0} = block({0}{1}", name, call.substr(open + 1 + first.size())));
    }

    std::string measurements() const {
        std::vector<std::string> names;
        std::vector<std::string> sources;
        for (const auto& [symbol, place] : m_block.measured) {
            names.push_back(symbol);
            sources.push_back(m_names.at(m_block.inputs[place.first]) +
                              (symbol == kDevice ? ".device" : text(".shape[{}]", place.second)));
        }
        std::string lines;
        for (const auto& [some, theirs] : std::views::zip(names | std::views::chunk(2), sources | std::views::chunk(2)))
            lines += pythonLine(2, joined(some) + " = " + joined(theirs));
        return lines;
    }

    const Program& m_program;
    const Block& m_block;
    const std::map<size_t, std::string>& m_members;
    std::vector<Statement> m_lines;
    std::map<TensorId, std::string> m_hints;
    std::map<TensorId, int64_t> m_lastRead;
    std::map<TensorId, std::string> m_names;
    std::set<std::string> m_holders; // names whose values are yet to be read
    std::set<std::string> m_reserved;
};

} // namespace

std::string forwardMethodOf(const Program& program, const Block& block,
                            const std::map<size_t, std::string>& memberNames) {
    return ForwardWriter(program, block, memberNames).run();
}

std::string pythonLine(int indent, const std::string& code) {
    std::string lines;
    std::string line(4 * static_cast<size_t>(indent), ' ');
    size_t lastBreak = 0;
    for (int depth = 0; const char letter : code) {
        depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
        if (letter == ' ' && depth > 0 && line.ends_with(','))
            lastBreak = line.size();
        line += letter;
        if (line.size() > kLongestLine && lastBreak > 0) {
            lines += line.substr(0, lastBreak) + '\n';
            line = std::string(4 * static_cast<size_t>(indent + 2), ' ') + line.substr(std::exchange(lastBreak, 0) + 1);
        }
    }
    return lines + line + '\n';
}

} // namespace tensorloom::pytorch
