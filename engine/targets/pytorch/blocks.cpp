// Gathers statements into blocks, one for each larger layer, and the blocks of a stack into a list.

#include "engine/graph/queries.h"
#include "engine/targets/pytorch/program.h"

#include <algorithm>

namespace tensorloom::pytorch {
namespace {

constexpr size_t kFewestInAClass = 4;

using Lines = std::vector<Statement>;

class BlockGatherer {
public:
    explicit BlockGatherer(Program& program) : m_program(program) {
        for (const Statement& statement : program.statements) {
            m_byOp[statement.op].push_back(statement);
            for (const TensorId value : valuesIn(statement.code))
                m_lastReader[value] = statement.op;
        }
        for (const TensorId output : program.outputs)
            m_lastReader[output] = {};
        for (const auto [place, op] : std::views::enumerate(program.tree.order))
            m_places[op] = place;
    }

    Block whole() {
        Block block{.title = "Model",
                    .lines = linesOf(m_program.tree.top, 0, std::ssize(m_program.tree.order)),
                    .outputs = m_program.outputs};
        for (const Declaration& input : fedInputs(m_program.model))
            block.inputs.push_back(input.tensor);
        findSymbols(block);
        if (!block.givenSymbols.empty())
            fail("No input tells the size '{}'.", block.givenSymbols.front());
        return block;
    }

private:
    Lines linesOf(std::span<const int> boxes, int64_t begin, int64_t end) {
        Lines lines;
        const auto takeUpTo = [&](int64_t place) {
            for (; begin < place; ++begin)
                lines.append_range(m_byOp[m_program.tree.order[begin]]);
        };
        for (const int index : boxes) {
            const LayerBox& box = m_program.tree.boxes[index];
            takeUpTo(box.begin);
            lines.append_range(linesOf(box));
            begin = box.end;
        }
        takeUpTo(end);
        return lines;
    }

    Lines linesOf(const LayerBox& box) {
        Lines lines = linesOf(box.children, box.begin, box.end);
        if (box.def == &kStack)
            return asList(lines, box);
        const LayerBox* parent = m_program.tree.parentOf(box);
        const bool isRepeated = parent && parent->def == &kStack;
        const bool holdsLayers =
            std::ranges::any_of(lines, [](const Statement& line) { return !membersIn(line.code).empty(); });
        const bool isAll = box.size() == std::ssize(m_program.tree.order);
        const bool isAround = box.def == &kPlumbing || box.def == &kOps ||
                              (box.children.empty() && box.weights.size() < 2 && !isRepeated);
        return holdsLayers && !isAll && !isAround && lines.size() >= (isRepeated ? 2 : kFewestInAClass)
                   ? Lines{callOf(std::move(lines), box)}
                   : lines;
    }

    bool isReadAfter(TensorId value, int64_t end) const {
        const auto reader = m_lastReader.find(value);
        return reader != m_lastReader.end() && (!reader->second || m_places.at(reader->second) >= end);
    }

    Statement callOf(Lines lines, const LayerBox& box) {
        const auto block = std::make_shared<Block>(Block{box.title, std::move(lines)});
        std::set<TensorId> known;
        for (const Statement& line : block->lines) {
            for (const TensorId value : valuesIn(line.code))
                if (known.insert(value).second)
                    block->inputs.push_back(value);
            known.insert_range(line.results);
            std::ranges::copy_if(line.results, std::back_inserter(block->outputs),
                                 [&](TensorId result) { return result && isReadAfter(result, box.end); });
        }
        // What flows through comes first.
        const auto isBeside = [&](TensorId value) {
            return value != inputOf(m_program.model, m_program.tree, box) &&
                   value != outputOf(m_program.model, m_program.tree, box);
        };
        std::ranges::stable_partition(block->inputs, std::not_fn(isBeside));
        std::ranges::stable_partition(block->outputs, std::not_fn(isBeside));
        findSymbols(*block);
        block->form = formOf(*block);
        m_program.members.push_back({.kind = Member::Kind::Block, .blocks = {block}});
        std::vector<std::string> arguments;
        for (const TensorId input : block->inputs)
            arguments.push_back(markOf(input));
        arguments.append_range(block->givenSymbols);
        return {.op = block->lines.back().op,
                .results = block->outputs,
                .code = markOfMember(m_program.members.size() - 1) + "(" + joined(arguments) + ")",
                .symbols = {block->givenSymbols.begin(), block->givenSymbols.end()}};
    }

    void findSymbols(Block& block) const {
        std::map<std::string, std::pair<size_t, size_t>> told;
        for (const auto [place, input] : std::views::enumerate(block.inputs)) {
            told.try_emplace(kDevice, place, 0);
            const Dims dims = m_program.shapes.type(input).dims.value_or(Dims{});
            for (const auto& [axis, size] : std::views::enumerate(dims))
                if (const std::optional<std::string> name = size.symbolName())
                    told.try_emplace(m_program.symbolNames.at(*name), place, axis);
        }
        std::set<std::string> symbols;
        for (const Statement& line : block.lines)
            symbols.insert_range(line.symbols);
        for (const std::string& symbol : symbols)
            if (told.contains(symbol))
                block.measured[symbol] = told[symbol];
            else
                block.givenSymbols.push_back(symbol);
    }

    std::string formOf(const Block& block) const {
        std::map<TensorId, size_t> numbers;
        const auto value = [&](TensorId id, Binding = Binding::Any) {
            return text("<{}>", numbers.try_emplace(id, numbers.size()).first->second);
        };
        std::map<size_t, size_t> places;
        const auto member = [&](size_t index) {
            const Member& held = m_program.members[index];
            std::string form = text("<{} {} {}", places.try_emplace(index, places.size()).first->second,
                                    std::to_underlying(held.kind), held.type);
            for (const Member::Argument& argument : held.arguments)
                form += " " + argument.name;
            for (const std::shared_ptr<Block>& inner : held.blocks)
                form += " " + std::to_string(m_forms.try_emplace(inner->form, m_forms.size()).first->second);
            return form + ">";
        };
        std::string form = joined(block.givenSymbols);
        for (const auto& [symbol, place] : block.measured)
            form += text(" {}={}.{}", symbol, place.first, place.second);
        for (const TensorId input : block.inputs)
            form += value(input);
        for (const Statement& line : block.lines) {
            form += "\n" + withMarks(line.code, value, member);
            for (const TensorId result : line.results)
                form += "=" + value(result);
        }
        for (const TensorId output : block.outputs)
            form += value(output);
        return form;
    }

    // Whether `call` goes on from `before`, with the same beside it.
    bool followsOn(const Statement& before, const Statement& call) const {
        const std::vector<TensorId> earlier = valuesIn(before.code);
        const std::vector<TensorId> later = valuesIn(call.code);
        return before.results.size() == 1 && call.results.size() == 1 && !later.empty() &&
               later.front() == before.results.front() && before.symbols == call.symbols &&
               std::ranges::equal(earlier | std::views::drop(1), later | std::views::drop(1)) &&
               !isReadAfter(before.results.front(), m_places.at(call.op) + 1);
    }

    Lines asList(Lines calls, const LayerBox& stack) {
        Member list{.kind = Member::Kind::List};
        for (const Statement& call : calls)
            if (const std::vector<size_t> held = membersIn(call.code); held.size() == 1)
                list.blocks.append_range(m_program.members[held.front()].blocks);
        if (list.blocks.size() != calls.size() || calls.size() != stack.children.size() || calls.size() < 2)
            return calls;
        const bool isChain = std::ranges::all_of(calls | std::views::pairwise, [&](const auto& pair) {
            return followsOn(std::get<0>(pair), std::get<1>(pair));
        });
        m_program.members.push_back(std::move(list));
        for (auto [place, call] : std::views::enumerate(calls))
            call.code = markOfMember(m_program.members.size() - 1) + (isChain ? "" : text("[{}]", place)) +
                        call.code.substr(call.code.find('('));
        if (!isChain)
            return calls;
        return {{.op = calls.back().op,
                 .results = calls.back().results,
                 .code = calls.front().code,
                 .symbols = calls.front().symbols,
                 .isLoop = true}};
    }

    Program& m_program;
    std::map<OpId, Lines> m_byOp;
    std::map<TensorId, OpId> m_lastReader; // nothing for an output
    std::map<OpId, int64_t> m_places;
    mutable std::map<std::string, size_t> m_forms;
};

} // namespace

Block gatherBlocks(Program& program) {
    return BlockGatherer(program).whole();
}

} // namespace tensorloom::pytorch
