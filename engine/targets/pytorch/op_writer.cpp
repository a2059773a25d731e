#include "engine/targets/pytorch/op_writer.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

#include <algorithm>
#include <cmath>

namespace tensorloom::pytorch {
namespace {

constexpr int64_t kMostWrittenOut = 8; // elements of a constant

std::string withoutNumber(const std::string& name) {
    return name.substr(0, name.find_last_not_of("0123456789_") + 1);
}

// "query", of /encoder/query/MatMul or encoder.query.weight. Empty where neither tells.
std::string moduleNameIn(const std::string& opName, const std::string& weightsName) {
    for (const auto& [path, separator] : {std::pair{opName, '/'}, {weightsName, '.'}})
        if (const std::vector<std::string> parts = splitAt(path, separator); parts.size() > 1) {
            const std::string& module = parts[parts.size() - 2];
            if (std::string name = withoutNumber(module.substr(module.rfind('.') + 1));
                !name.empty() && !name.contains(':'))
                return name;
        }
    return {};
}

// What the outputs need, and what of that has no translation.
void keepNeeded(Program& program, const std::map<OpId, std::string>& refusals) {
    std::set<TensorId> needed(program.outputs.begin(), program.outputs.end());
    std::vector<Statement> kept;
    for (Statement& statement : program.statements | std::views::reverse) {
        if (std::ranges::none_of(statement.results, [&](TensorId result) { return needed.contains(result); }))
            continue;
        needed.insert_range(valuesIn(statement.code));
        if (refusals.contains(statement.op))
            program.refusals.insert(*refusals.find(statement.op));
        kept.push_back(std::move(statement));
    }
    program.statements.assign_range(kept | std::views::reverse);
}

} // namespace

std::string numberText(double value, ElementType type) {
    if (type == ElementType::Bool)
        return value != 0 ? "True" : "False";
    if (!isFloat(type))
        return text("{:.0f}", value);
    if (!std::isfinite(value))
        return std::isnan(value) ? "torch.nan" : value < 0 ? "-torch.inf" : "torch.inf";
    if (std::abs(value) == std::numeric_limits<float>::max())
        return value < 0 ? "torch.finfo().min" : "torch.finfo().max";
    const std::string digits = text("{}", static_cast<float>(value));
    return digits.contains('.') || digits.contains('e') ? digits : digits + ".0";
}

std::string dtypeOf(ElementType type) {
    using enum ElementType;
    static const std::map<ElementType, std::string> kNames{
        {Float32, "float32"}, {Float64, "float64"}, {Float16, "float16"}, {Int64, "int64"}, {Int32, "int32"},
        {Int16, "int16"},     {Int8, "int8"},       {UInt8, "uint8"},     {Bool, "bool"}};
    if (!kNames.contains(type))
        fail("PyTorch cannot compute with {}.", nameOf(type));
    return "torch." + kNames.at(type);
}

std::string listText(const Shape& values) {
    return joined(values | std::views::transform([](int64_t value) { return std::to_string(value); }) |
                  std::ranges::to<std::vector>());
}

std::string tupleText(const Shape& values) {
    return std::ranges::count(values, values.front()) == std::ssize(values) ? std::to_string(values.front())
                                                                            : "(" + listText(values) + ")";
}

const Dims& OpWriter::dimsOf(TensorId tensor) const {
    const ValueType& type = program.shapes.type(tensor);
    if (!type.isTensor() || !type.dims)
        fail("It needs the axes of its tensors to be known.");
    return *type.dims;
}

Stored OpWriter::constant(TensorId tensor) const {
    return tensor && model.tensors.find(tensor) ? literalValue(model, behind(tensor)) : nullptr;
}

std::optional<Dims> OpWriter::formulasIn(TensorId tensor) const {
    if (const Stored stored = constant(tensor);
        stored && isInteger(stored->type()) && stored->size() <= kSmallTensorElements)
        return toDims(orFail(stored->load()).toVector<int64_t>());
    const auto& elements = program.shapes[tensor].elements;
    return elements && isInteger(elementOf(tensor)) && std::ranges::all_of(elements->numerators, &Dim::isKnown)
               ? std::optional(elements->numerators)
               : std::nullopt;
}

Shape OpWriter::integers(int operand) const {
    const std::optional<Shape> numbers =
        formulasIn(op.operand(operand)).and_then([](const Dims& all) { return toShape(all); });
    if (op.operand(operand) && !numbers)
        fail("Its operand {} has to be constant.", operand + 1);
    return numbers.value_or(Shape{});
}

std::optional<double> OpWriter::numberIn(TensorId tensor) const {
    const Stored stored = constant(tensor);
    return stored && stored->size() == 1 && !program.learned.contains(behind(tensor)) ? onlyNumberIn(*stored)
                                                                                      : std::nullopt;
}

Shape OpWriter::ints(std::string_view attribute, const Shape& fallback) const {
    return op.attribute<Shape>(attribute) ? *op.attribute<Shape>(attribute) : fallback;
}

float OpWriter::real(std::string_view attribute, float fallback) const {
    return op.attribute<float>(attribute) ? *op.attribute<float>(attribute) : fallback;
}

std::string OpWriter::word(std::string_view attribute, const std::string& fallback) const {
    return op.attribute<std::string>(attribute) ? *op.attribute<std::string>(attribute) : fallback;
}

std::optional<Found> OpWriter::match(const Pattern& pattern, TensorId result, const Found::Test& accepts) const {
    const Lens lens{model,
                    {},
                    [this](TensorId tensor) { return numberIn(tensor); },
                    [this](TensorId tensor) { return behind(tensor); }};
    return tensorloom::match(lens, pattern, result ? behind(result) : op.result(0), accepts);
}

std::string OpWriter::constantCode(TensorId value, const Stored& stored) {
    const bool isLearned = program.learned.contains(value);
    const ElementType type = stored->type();
    const std::string dtype = type == ElementType::Float32 ? "" : ", dtype=" + dtypeOf(type);
    if (isLearned || stored->size() > kMostWrittenOut) {
        const std::string& name = model[value].name;
        const std::string last = withoutNumber(name.substr(name.find_last_of("./") + 1));
        const std::string module = last == "weight" || last == "table" ? moduleNameIn("", name) : last;
        program.members.push_back(
            {.kind = isLearned ? Member::Kind::Parameter : Member::Kind::Buffer,
             .stem = isLearned && !module.contains(':') && module != "val" ? module
                     : isLearned                                           ? "weight"
                                                                           : "table",
             .arguments = {{"shape", "(" + listText(stored->shape()) + (stored->shape().size() == 1 ? ",)" : ")"),
                            true}},
             .state = {{"", value, [stored] { return orFail(stored->load()); }}}});
        program.members.back().type = dtype;
        return markOfMember(program.members.size() - 1);
    }
    std::vector<std::string> numbers;
    for (const double number : orFail(stored->load()).toVector<double>())
        numbers.push_back(numberText(number, type));
    const std::string stated = type == ElementType::Int64 || type == ElementType::Bool ? "" : dtype;
    if (stored->shape().empty())
        return text("torch.tensor({}{})", numbers.front(), stated);
    return text("torch.tensor([{}]{}, device={}){}", joined(numbers), numbers.empty() ? dtype : stated, device(),
                stored->shape().size() == 1 ? "" : ".reshape(" + listText(stored->shape()) + ")");
}

std::string OpWriter::tensor(TensorId value, Binding least) {
    if (!value)
        fail("An operand is missing.");
    value = behind(value);
    if (const Stored stored = constant(value))
        return constantCode(beforeIdentities(model, value), stored);
    const std::optional<Dims> formulas = formulasIn(value);
    if (!formulas || dimsOf(value).size() > 1 || elementOf(value) != ElementType::Int64)
        return markOf(value, least);
    return dimsOf(value).empty() ? text("torch.tensor({})", sizes(*formulas))
                                 : text("torch.tensor([{}], device={})", sizes(*formulas), device());
}

std::optional<std::string> OpWriter::scalar(TensorId value, Binding least) {
    if (const std::optional<double> number = numberIn(value))
        return numberText(*number, elementOf(value));
    const std::optional<Dims> formulas = formulasIn(value);
    if (!formulas || formulas->size() != 1)
        return std::nullopt;
    const std::string formula = size(formulas->front());
    return formula.contains(' ') && least != Binding::Any ? "(" + formula + ")" : formula;
}

std::string OpWriter::scalarOrTensor(TensorId value, Binding least) {
    const std::optional<std::string> number = scalar(value, least);
    return number ? *number : tensor(value, least);
}

std::string OpWriter::size(const Dim& formula) {
    if (!formula.isKnown())
        fail("One of its sizes is not known.");
    return formula
        .substitute([&](const std::string& symbol) {
            m_symbols.insert(program.symbolNames.at(symbol));
            return Dim::symbol(program.symbolNames.at(symbol), {});
        })
        .text();
}

std::string OpWriter::sizes(const Dims& formulas) {
    return joined(formulas | std::views::transform([this](const Dim& formula) { return size(formula); }) |
                  std::ranges::to<std::vector>());
}

std::string OpWriter::device() {
    m_symbols.insert(kDevice);
    return kDevice;
}

std::string OpWriter::layer(Member member, TensorId weights, OpId reader) {
    const LayerBox* box = program.tree.boxOf(reader ? reader : id);
    std::string name = moduleNameIn(model[reader ? reader : id].name, weights ? model[weights].name : "");
    if (box && box->weights.size() > 1)
        if (const auto held = std::ranges::find(box->weights, weights, &LayerWeights::tensor);
            held != box->weights.end()) {
            static const std::map<std::string, std::string> kShort{
                {"queries", "q"}, {"keys", "k"}, {"values", "v"}, {"queries, keys and values", "qkv"}};
            hint = kShort.contains(held->role) ? kShort.at(held->role) : "";
            if (member.type == "nn.Linear" &&
                (name.empty() || box->path.ends_with(name) || withoutNumber(box->path).ends_with(name)))
                name = hint == "qkv" ? hint : held->role;
        }
    if (!name.empty())
        member.stem = lowerCase(name);
    program.members.push_back(std::move(member));
    return markOfMember(program.members.size() - 1);
}

void OpWriter::giveTo(std::vector<TensorId> results, std::string code, Binding binding, std::string targets) {
    const bool isMask = results.size() == 1 && elementOf(results.front()) == ElementType::Bool;
    program.statements.push_back({id, std::move(results), std::move(code), binding, std::exchange(m_symbols, {}),
                                  isMask ? "mask" : hint, std::move(targets)});
}

void OpWriter::giveSameAs(TensorId other) {
    m_aliases[op.result(0)] = behind(other);
}

void translate(Program& program) {
    static const ByOpType<Rule> kRules = [] {
        ByOpType<Rule> rules{};
        for (const Rules& more : {arithmeticRules(), shapeRules(), layerRules()})
            rules.add(more);
        return rules;
    }();
    std::set<std::string> taken;
    for (const SymbolInfo& symbol : program.shapes.symbols) {
        std::string name = identifierFor(symbol.name, "size");
        while (!taken.insert(name).second)
            name += '_';
        program.symbolNames[symbol.name] = name;
    }
    std::map<TensorId, TensorId> aliases;
    std::map<OpId, std::string> refusals;
    for (const OpId id : program.tree.order) {
        OpWriter writer(program, aliases, id);
        const Result<void> written = attempt([&] {
            if (writeIdiom(writer))
                return;
            if (!kRules.find(writer.op))
                fail("PyTorch has nothing that does the same.");
            (*kRules.find(writer.op))(writer);
        });
        if (written)
            continue;
        refusals[id] = written.error().message;
        std::string reads;
        for (const TensorId operand : readsOf(program.model, id))
            reads += markOf(writer.behind(operand));
        writer.giveTo(writer.op.results, reads);
    }
    // An output that is a constant, or only holds sizes, needs a statement of its own.
    for (const Declaration& output :
         program.tree.order.empty() ? std::vector<Declaration>() : program.model.main().outputs) {
        OpWriter writer(program, aliases, program.tree.order.back());
        const std::string code = writer.tensor(output.tensor);
        const TensorId value = writer.behind(output.tensor);
        program.outputs.push_back(code == markOf(value) ? value : writer.rawOf(writer.rawOf(value)));
        if (code != markOf(value))
            writer.giveTo({program.outputs.back()}, code);
    }
    keepNeeded(program, refusals);
}

} // namespace tensorloom::pytorch
