#include "engine/autodiff/term.h"

#include "engine/graph/queries.h"
#include "engine/onnx/schema.h"

namespace tensorloom::autodiff {
namespace {

// By the schema: the one type that the result may have, or that of the operand which it shares its type with.
ElementType elementMadeBy(std::string_view type, const Terms& operands) {
    const OpSchema* schema = findOnnxSchema("", type, newestOpset());
    const uint32_t allowed = schema ? schema->result(0)->types.tensors : 0;
    if (std::has_single_bit(allowed))
        return static_cast<ElementType>(std::countr_zero(allowed));
    for (size_t index = 0; schema && index < operands.size(); ++index)
        if (schema->operand(index)->typeVariable == schema->result(0)->typeVariable)
            return operands[index].element;
    return operands.front().element;
}

Term overAxes(std::string_view type, const Term& x, const Shape& axes, Attributes attributes = {}) {
    return axes.empty() ? x : call(type, {x, x.integers(axes)}, std::move(attributes));
}

} // namespace

Term Term::number(double value) const {
    return constant(Array::scalar(value).as(element));
}

Term Term::integer(int64_t value) const {
    return constant(Array::scalar(value));
}

Term Term::integers(const Shape& values) const {
    return constant(Array::list(values));
}

Term Term::constant(const Array& array) const {
    return builder->constant(array);
}

const Facts& Term::facts() const {
    return builder->factsOf(id);
}

const Dims& Term::dims() const {
    if (!facts().type.dims)
        fail("Its gradient needs to know how many axes '{}' has.", builder->model()[id].name);
    return *facts().type.dims;
}

Term Term::shape() const {
    const std::optional<Shape> known = facts().type.shape();
    return known ? integers(*known) : builder->shapeOf(*this);
}

Term Term::sizes(int64_t first, int64_t end) const {
    if (facts().type.dims)
        if (const auto known = toShape(std::span(dims()).subspan(first, std::min(end, rank()) - first)))
            return integers(*known);
    // Where ONNX Runtime does not know the rank, it takes a Slice of the shape to be empty.
    return end == first + 1 ? call("Gather", {shape(), integers({first})}) : part(shape(), 0, first, end);
}

Term Builder::term(TensorId tensor) {
    return {this, tensor, factsOf(tensor).type.element};
}

Term Builder::newTerm(ElementType element, std::string_view role) {
    return {this, addTensor(role), element};
}

void Builder::noteCopy(TensorId original, TensorId copy) {
    m_originals[copy] = original;
}

const Facts& Builder::factsOf(TensorId tensor) const {
    const auto original = m_originals.find(tensor);
    return m_shapes[original == m_originals.end() ? tensor : original->second];
}

Terms Builder::add(std::string_view type, const Terms& operands, Attributes attributes,
                   const std::vector<ElementType>& results) {
    Terms made;
    for (const ElementType element : results)
        made.push_back(
            element == ElementType::Undefined ? Term{} : newTerm(element, lowerCase(type.substr(type.rfind('.') + 1))));
    const auto ids = std::views::transform(&Term::id) | std::ranges::to<std::vector>();
    const OpId id = addInto(made | ids, type, operands | ids, std::move(attributes));
    if (site.graph == model().mainGraph)
        m_added.push_back(id);
    return made;
}

Term Builder::constant(const Array& array) {
    std::string key = ValueType::of(array).text();
    key.append(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
    Term& made = m_constants[key];
    if (!made) {
        made = {this, edit().addWeights(model().mainGraph, edit().uniqueTensorName("constant"), store(array)),
                array.type()};
        if (isFloat(array.type()))
            annotate(edit().change(made.id), [](TensorAnnotations& notes) { notes.trainable = false; });
        m_constantValues[made.id] = array;
    }
    return made;
}

const Array* Builder::madeConstant(TensorId tensor) const {
    const auto found = m_constantValues.find(tensor);
    return found == m_constantValues.end() ? nullptr : &found->second;
}

// It counts as a forward op of the tensor's own graph, so that a tensor is not kept for its shape alone.
Term Builder::shapeOf(const Term& term) {
    Term& shape = m_shapeTerms[term.id];
    if (!shape) {
        const Tensor& tensor = model()[term.id];
        const OpId firstReader = tensor.readers.empty() ? OpId{} : tensor.readers.front().op;
        const OpId beside = firstReader && model()[firstReader].graph == tensor.graph ? firstReader : OpId{};
        const Site former = std::exchange(site, {tensor.graph, tensor.name, nullptr, beside});
        const size_t added = m_added.size();
        shape = call("Shape", {term});
        m_added.resize(added);
        site = former;
    }
    return shape;
}

Snapshot Builder::finish(const std::set<TensorId>& kept) {
    for (const auto& [key, constant] : std::exchange(m_constants, {}))
        if (model()[constant.id].readers.empty() && !kept.contains(constant.id) && !isOutput(model(), constant.id))
            edit().removeTensor(constant.id);
    return edit().finish();
}

Term call(std::string_view type, const Terms& operands, Attributes attributes) {
    return operands.front().builder->add(type, operands, std::move(attributes), {elementMadeBy(type, operands)})[0];
}

Attribute whole(std::string name, int64_t value) {
    return {std::move(name), value};
}

Term operator-(const Term& x) {
    return call("Neg", {x});
}
Term operator+(const Term& a, const Term& b) {
    return call("Add", {a, b});
}
Term operator-(const Term& a, const Term& b) {
    return call("Sub", {a, b});
}
Term operator*(const Term& a, const Term& b) {
    return call("Mul", {a, b});
}
Term operator/(const Term& a, const Term& b) {
    return call("Div", {a, b});
}
Term operator+(const Term& a, double b) {
    return b == 0 ? a : a + a.number(b);
}
Term operator-(const Term& a, double b) {
    return b == 0 ? a : a - a.number(b);
}
Term operator*(const Term& a, double b) {
    return b == 1 ? a : a * a.number(b);
}
Term operator-(double a, const Term& b) {
    return b.number(a) - b;
}
Term operator/(double a, const Term& b) {
    return b.number(a) / b;
}
Term greater(const Term& a, double b) {
    return call("Greater", {a, a.number(b)});
}
Term less(const Term& a, double b) {
    return call("Less", {a, a.number(b)});
}

Term where(const Term& condition, const Term& ifTrue, const Term& ifFalse) {
    return call("Where", {condition, ifTrue, ifFalse});
}

Term masked(const Term& condition, const Term& x) {
    return where(condition, x, x.number(0));
}

Term cast(const Term& x, ElementType element) {
    if (x.element == element)
        return x;
    return x.builder->add("Cast", {x}, {whole("to", std::to_underlying(element))}, {element})[0];
}

Term join(const Terms& lists) {
    Shape all;
    for (const Term& list : lists) {
        const Array* known = list.builder->madeConstant(list.id);
        if (!known)
            return concat(lists, 0);
        std::ranges::copy(known->values<int64_t>(), std::back_inserter(all));
    }
    return lists.front().integers(all);
}

Term concat(const Terms& parts, int64_t axis) {
    return parts.size() == 1 ? parts.front() : call("Concat", parts, {whole("axis", axis)});
}

Term reshape(const Term& x, const Term& shape) {
    return call("Reshape", {x, shape});
}
Term reshapeLike(const Term& x, const Term& other) {
    return call("Reshape", {x, other.shape()}, {whole("allowzero", 1)});
}
Term expand(const Term& x, const Term& shape) {
    return call("Expand", {x, shape});
}

Term filled(const Term& shape, ElementType element, double value) {
    if (const Array* known = shape.builder->madeConstant(shape.id); known && known->size() == 0)
        return shape.constant(Array::scalar(value).as(element));
    const Stored one = store(Array::list<double>({value}).as(element));
    return shape.builder->add("ConstantOfShape", {shape}, {{"value", one}}, {element})[0];
}

Term zerosLike(const Term& x) {
    return filled(x.shape(), x.element, 0);
}
Term unsqueeze(const Term& x, const Shape& axes) {
    return overAxes("Unsqueeze", x, axes);
}
Term squeeze(const Term& x, const Shape& axes) {
    return overAxes("Squeeze", x, axes);
}

Term sumOver(const Term& x, const Shape& axes, bool keepsAxes) {
    return overAxes("ReduceSum", x, axes, {whole("keepdims", keepsAxes ? 1 : 0)});
}

Term transpose(const Term& x, const Shape& order) {
    if (std::ranges::is_sorted(order))
        return x;
    return call("Transpose", {x}, {{"perm", order}});
}

Term part(const Term& x, int64_t axis, int64_t first, int64_t end) {
    return call("Slice", {x, x.integers({first}), x.integers({end}), x.integers({axis})});
}

Term positions(const Term& count) {
    const Array* known = count.builder->madeConstant(count.id);
    const Term end = known ? count.integer(known->values<int64_t>()[0]) : squeeze(count, {0});
    return call("Range", {count.integer(0), end, count.integer(1)});
}

Shape axesFrom(int64_t first, int64_t end) {
    return std::views::iota(first, std::max(first, end)) | std::ranges::to<Shape>();
}

} // namespace tensorloom::autodiff
