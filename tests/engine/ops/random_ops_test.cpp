// Any op, however it is wired, gives a result of the inferred type or a diagnostic. TENSORLOOM_CASES and
// TENSORLOOM_SEED make a longer or another run, and TENSORLOOM_TRACE prints each graph before it is tried.

#include "engine/graph/model_edit.h"
#include "engine/onnx/model_file.h"
#include "engine/ops/op_def.h"
#include "engine/rewrite/change_opset.h"
#include "engine/runtime/inputs.h"
#include "engine/runtime/session.h"
#include "engine/shapes/inference.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "tests/engine/ops/cases.h"
#include "tests/support/suites.h"

#include <random>

namespace tensorloom::test {
namespace {

const Bindings kSizes{{"N", 2}, {"H", 7}, {"W", 6}, {"T", 5}};

class Random {
public:
    explicit Random(uint64_t seed) : m_generator(seed) {}

    int64_t below(size_t count) { return static_cast<int64_t>(m_generator() % count); }
    bool oneIn(int count) { return below(count) == 0; }
    template <class Items>
    auto pick(const Items& items) {
        return items[below(items.size())];
    }

    // Small, or so large that no size made from it can be allocated.
    int64_t integer() {
        return oneIn(12) ? pick(Shape{INT64_MAX, INT64_MIN, int64_t{1} << 45, -(int64_t{1} << 45)})
                         : pick(Shape{0, 0, 1, 1, 1, 2, 2, 3, 4, 7, -1, -1, -2, -5});
    }
    float number() {
        return pick(std::vector<float>{0, 1, 1, 2, 0.5, 0.3F, -1, 3, 1e30F, -1e30F, 1e-30F, INFINITY, NAN});
    }
    std::string word() {
        return pick(std::vector<std::string>{"",
                                             "1",
                                             "linear",
                                             "cubic",
                                             "nearest",
                                             "reflect",
                                             "wrap",
                                             "SAME_UPPER",
                                             "VALID",
                                             "max",
                                             "add",
                                             "none",
                                             "reverse",
                                             "bidirectional",
                                             "align_corners",
                                             "tf_crop_and_resize",
                                             "not_larger",
                                             "border",
                                             "ij,jk",
                                             "...i->i",
                                             "ii",
                                             "LEFT",
                                             "Relu",
                                             "LEAF",
                                             "PROBIT",
                                             "SOFTMAX_ZERO",
                                             "[a",
                                             "\xff"});
    }
    Shape shape() {
        Shape sizes(below(5));
        std::ranges::generate(sizes, [&] { return pick(Shape{0, 1, 1, 1, 2, 2, 2, 2, 3, 4}); });
        return sizes;
    }
    ElementType element(const TypeSet& allowed) {
        std::vector<ElementType> types;
        std::ranges::copy_if(allElementTypes(), std::back_inserter(types),
                             [&](ElementType type) { return allowed.allows({type}); });
        return types.empty() || oneIn(30) ? pick(allElementTypes()) : oneIn(2) ? types.front() : pick(types);
    }

    Array array(ElementType type, const Shape& sizes) {
        const size_t count = elementCount(sizes);
        if (type == ElementType::Complex64 || type == ElementType::Complex128)
            return Array::zeros(type, sizes);
        if (type == ElementType::String)
            return Array::of(sizes, list(&Random::word, count));
        return (isFloat(type) ? Array::of(sizes, list(&Random::number, count))
                              : Array::of(sizes, list(&Random::integer, count)))
            .as(type);
    }

    // A list that the op already has mostly keeps its length and all but one entry.
    AttributeValue attribute(AttributeKind kind, const AttributeValue& former) {
        switch (kind) {
        case AttributeKind::Int: return integer();
        case AttributeKind::Float: return number();
        case AttributeKind::String: return word();
        case AttributeKind::Ints: return changed(former, &Random::integer);
        case AttributeKind::Floats: return changed(former, &Random::number);
        case AttributeKind::Strings: return changed(former, &Random::word);
        case AttributeKind::Tensor: return store(array(pick(allElementTypes()), Shape(below(2), 1)));
        default: return former;
        }
    }

private:
    template <class T>
    std::vector<T> list(T (Random::*draw)(), size_t count) {
        std::vector<T> items(count);
        std::ranges::generate(items, [&] { return (this->*draw)(); });
        return items;
    }

    template <class T>
    std::vector<T> changed(const AttributeValue& former, T (Random::*draw)()) {
        const auto* given = std::get_if<std::vector<T>>(&former);
        if (!given || given->empty() || oneIn(4))
            return list(draw, below(5));
        std::vector<T> items = *given;
        items[below(items.size())] = (this->*draw)();
        return items;
    }

    std::mt19937_64 m_generator;
};

TensorId addOperand(ModelEdit& edit, Random& random, ElementType type, const Shape& shape) {
    const GraphId graph = edit.model().mainGraph;
    if (!random.oneIn(3))
        return edit.addWeights(graph, edit.uniqueTensorName("constant"), store(random.array(type, shape)));
    const TensorId input = edit.addTensor(graph, edit.uniqueTensorName("input"));
    Dims dims = toDims(shape);
    std::ranges::replace(dims, Dim(2), random.oneIn(2) ? Dim::symbol("N") : 2);
    edit.addInput(graph, input, {type, dims});
    return input;
}

void changeAttribute(ModelEdit& edit, Random& random, OpId op, const AttributeSchema& attribute) {
    const Attribute* former = findAttribute(edit.model()[op].attributes, attribute.name);
    edit.setAttribute(op, attribute.name, random.attribute(attribute.kind, former ? former->value : AttributeValue{}));
}

void addRandomOp(ModelEdit& edit, Random& random, const OpSchema& schema) {
    const GraphId graph = edit.model().mainGraph;
    const Shape usualShape = random.shape();
    std::map<int, ElementType> typeOfVariable;
    Op op{.type = schema.name, .domain = schema.domain};
    for (size_t index = 0; schema.operand(index) && (index < schema.operands.size() || random.oneIn(2)); ++index) {
        const PortSchema& port = *schema.operand(index);
        if (port.typeVariable < 0 || !typeOfVariable.contains(port.typeVariable))
            typeOfVariable[port.typeVariable] = random.element(port.types);
        const std::vector<Declaration> earlier = edit.model().main().outputs;
        if (port.arity == PortSchema::Arity::Optional && random.oneIn(2))
            op.operands.emplace_back();
        else if (!earlier.empty() && random.oneIn(2 + 3 * static_cast<int>(index)))
            op.operands.push_back(random.pick(earlier).tensor);
        else
            op.operands.push_back(addOperand(edit, random, typeOfVariable[port.typeVariable],
                                             random.pick(std::vector{usualShape, usualShape, random.shape(),
                                                                     Shape(random.below(2), 1 + random.below(2))})));
    }
    for (size_t index = 0; schema.result(index) && (index == 0 || !random.oneIn(3)); ++index) {
        op.results.push_back(edit.addTensor(graph, edit.uniqueTensorName("result")));
        edit.addOutput(graph, op.results.back());
    }
    const OpId id = edit.addOp(graph, op);
    for (const AttributeSchema& attribute : schema.attributes)
        if (attribute.isRequired || random.oneIn(5))
            changeAttribute(edit, random, id, attribute);
}

Snapshot randomGraph(Random& random) {
    const int64_t opset = 7 + random.below(newestOpset() - 6);
    ModelEdit edit(emptyModel());
    for (const std::string_view domain : {"", "ai.onnx.ml", "com.microsoft"})
        edit.setOpset(domain, opset);
    for (int64_t left = random.oneIn(3) ? 2 + random.below(2) : 1; left > 0;) {
        const OpDef def = random.pick(allOps());
        if (const OpSchema* schema = findSchema(def.domain, def.name, opset)) {
            addRandomOp(edit, random, *schema);
            --left;
        }
    }
    return edit.finish();
}

// A valid op with a thing or two changed gets past the first checks, which random wiring seldom does.
Snapshot nearlyValidGraph(Random& random, const Snapshot& valid) {
    const OpId id = valid->main().ops.back();
    const OpSchema& schema = *schemaOf(*valid, id);
    const Shapes shapes = inferShapes(*valid, {.bindings = kSizes});
    ModelEdit edit(valid);
    for (int64_t changes = 1 + random.below(2); changes > 0; --changes) {
        if (!schema.attributes.empty() && random.oneIn(2)) {
            changeAttribute(edit, random, id, random.pick(schema.attributes));
            continue;
        }
        // A huge trip count is valid, and only slow.
        if (schema.operands.empty() || schema.name == "Loop")
            continue;
        const auto index = static_cast<int>(random.below(schema.operands.size()));
        const ValueType& type = shapes.type((*valid)[id].operand(index));
        Shape shape = random.oneIn(6) ? random.shape() : type.shape().value_or(Shape{});
        if (!shape.empty() && random.oneIn(3))
            shape[random.below(shape.size())] = random.below(4);
        edit.setOperand(id, index,
                        addOperand(edit, random,
                                   type.isKnown() ? type.element : random.element(schema.operands[index].types),
                                   shape));
    }
    return edit.finish();
}

int setting(const char* name, int fallback) {
    return qEnvironmentVariableIsSet(name) ? qEnvironmentVariableIntValue(name) : fallback;
}

void checkGraphs(const std::function<Snapshot(Random&)>& makeGraph) {
    const int first = setting("TENSORLOOM_SEED", 0);
    const int count = setting("TENSORLOOM_CASES", 3000);
    int ran = 0;
    for (int seed = first; seed < first + count; ++seed) {
        Random random(seed);
        const Snapshot model = makeGraph(random);
        const auto report = [&](const std::string& what) {
            return text("seed {}: {}\n{}", seed, what, printModel(*model));
        };
        if (qEnvironmentVariableIsSet("TENSORLOOM_TRACE"))
            qInfo("%s", report("starts").c_str());
        const Shapes shapes = inferShapes(*model);
        const Result<Snapshot> converted = changeOpset(model, 7 + random.below(newestOpset() - 6));
        QVERIFY(converted || !converted.error().message.empty());
        const Result<std::vector<Value>> outputs = runAt(model, kSizes);
        const Result<RunResult> fast = withRandomInputs(*model, {}, kSizes).and_then([&](const Values& given) {
            return Session(model, cpuBackend()).run({given});
        });
        if (!outputs) {
            QVERIFY(!outputs.error().message.empty());
            continue;
        }
        ++ran;
        QVERIFY2(fast, fast ? "" : report(fast.error().text()).c_str());
        for (size_t i = 0; i < outputs->size(); ++i) {
            ValueType type = shapes.type(model->main().outputs[i].tensor);
            for (size_t axis = 0; type.dims && axis < type.dims->size(); ++axis)
                (*type.dims)[axis] = (*type.dims)[axis].substitute(kSizes);
            if (ValueType::of(orFail(fast->value(model->main().outputs[i].tensor))) != ValueType::of((*outputs)[i]))
                QFAIL(report("the fast path gives another type").c_str());
            if (!fits((*outputs)[i], type))
                QFAIL(report(text("{} is no {}", ValueType::of((*outputs)[i]).text(), type.text())).c_str());
        }
    }
    qInfo("%d of %d graphs ran.", ran, count);
    QVERIFY(ran >= count / 5);
}

} // namespace

class RandomOpsTest : public QObject {
    Q_OBJECT

private slots:
    void randomWiring() { checkGraphs(randomGraph); }

    void smallChangesToValidOps() {
        std::vector<Snapshot> valid;
        for (const char* table : {"shapes.txt", "values.txt"})
            for (const OpCase& row : readCases(table))
                valid.push_back(row.model());
        checkGraphs([&](Random& random) { return nearlyValidGraph(random, random.pick(valid)); });
    }
};

const bool kRegistered = registerSuite<RandomOpsTest>();

} // namespace tensorloom::test

#include "random_ops_test.moc"
