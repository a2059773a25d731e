#include "engine/base/text.h"
#include "engine/graph/model_edit.h"
#include "engine/outline/modules.h"
#include "engine/outline/repeats.h"
#include "tests/engine/random_graphs.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <rapidcheck.h>

namespace tensorloom::test {
namespace {

// `block` once for each of `count` layers, with $ for the layer's number, IN for its input and OUT for its output.
std::string layers(const std::string& block, int count, int first = 0) {
    std::string ops;
    for (int layer = first; layer < first + count; ++layer)
        ops += QString::fromStdString(block)
                   .replace("IN", "x" + QString::number(layer))
                   .replace("OUT", "x" + QString::number(layer + 1))
                   .replace('$', QString::number(layer))
                   .toStdString() +
               '\n';
    return ops;
}

Snapshot network(const std::string& ops, int last) {
    return parse(text("g (float[4] x0, float[4] m) => (float[4] x{}) {{ {} }}", last, ops));
}

// One line for each repeat: the types of an instance, and how many there are.
std::string repeatsOf(const Snapshot& model) {
    const Repeats repeats = findRepeats(*model, model->mainGraph);
    std::vector<std::string> lines;
    for (const Repeat& block : repeats.blocks) {
        std::vector<std::string> types;
        for (const OpId op : repeats.instance(block, 0))
            types.push_back((*model)[op].type);
        lines.push_back(text("{} x{}", joined(types, " "), block.count()));
    }
    return joined(lines, "\n");
}

const std::string kResidual = "a$ = Tanh(IN) b$ = Relu(a$) OUT = Add(b$, IN)";

} // namespace

class RepeatsTest : public QObject {
    Q_OBJECT

private slots:
    void findsABlockBuiltTwice() { QCOMPARE(repeatsOf(network(layers(kResidual, 2), 2)), "Tanh Relu Add x2"); }

    void aStackIsNoLargerBlock() { QCOMPARE(repeatsOf(network(layers(kResidual, 8), 8)), "Tanh Relu Add x8"); }

    void aCopyWithAnotherAttributeDropsOut() {
        const auto block = [](const char* alpha) {
            return text("a$ = Tanh(IN) b$ = Elu<alpha={}>(a$) OUT = Add(b$, IN)", alpha);
        };
        QCOMPARE(repeatsOf(network(layers(block("0.5"), 2) + layers(block("0.25"), 1, 2), 3)), "Tanh Elu Add x2");
    }

    void equalTypesWithOtherWiringDoNotMatch() {
        QCOMPARE(
            repeatsOf(network(layers(kResidual, 1) + layers("a$ = Tanh(IN) b$ = Relu(a$) OUT = Add(b$, a$)", 1, 1), 2)),
            "");
    }

    void constantsCountAsWeights() {
        const std::string block = "c$ = Constant<value_float=$.5>() a$ = Mul(IN, c$) b$ = Relu(a$) OUT = Add(b$, IN)";
        QCOMPARE(repeatsOf(network(layers(block, 3), 3)), "Mul Relu Add x3");
    }

    void aMaskThatAllLayersReadStaysOutsideTheFirst() {
        const std::string block =
            "a$ = Tanh(IN) b$ = Sin(a$) c$ = Cos(b$) d$ = Add(c$, mask) e$ = Softmax(d$) OUT = Add(e$, IN)";
        QCOMPARE(repeatsOf(network("n = Neg(m) mask = Exp(n)" + layers(block, 3), 3)),
                 "Tanh Sin Cos Add Softmax Add x3");
    }

    void aNormEndsTheLayerThatItFollows() {
        const std::string block = "a$ = Tanh(IN) b$ = Add(a$, IN) OUT = Softmax(b$)";
        QCOMPARE(repeatsOf(network("x1 = Softmax(x0)" + layers(block, 4, 1), 5)), "Tanh Add Softmax x4");
    }

    void findsABlockWithinALayer() {
        const std::string block = "a$ = Tanh(IN) b$ = Relu(a$) c$ = Add(b$, IN) d$ = Sin(c$) e$ = Tanh(d$) f$ = "
                                  "Relu(e$) g$ = Add(f$, d$) OUT = Mul(g$, IN)";
        QCOMPARE(repeatsOf(network(layers(block, 2), 2)), "Tanh Relu Add Sin Tanh Relu Add Mul x2\nTanh Relu Add x4");
    }

    void aBlockIsNamedAfterItsModuleOrElseItsOps() {
        const Snapshot plain = network(layers(kResidual, 2), 2);
        QCOMPARE(findRepeats(*plain, plain->mainGraph).blocks.at(0).name, "Tanh Relu Add");

        ModelEdit edit(plain);
        int number = 0;
        for (const OpId op : plain->main().ops)
            edit.renameOp(op, text("/net/mixer.{}/{}", number++ / 3, (*plain)[op].type));
        const Snapshot named = edit.finish();
        QCOMPARE(findRepeats(*named, named->mainGraph).blocks.at(0).name, "mixer");

        const ModuleTree tree = findModules(*named, named->mainGraph);
        QCOMPARE(tree.pathOf(tree.moduleOf(producerOf(*named, "a1"))), "net/mixer.1");
        QCOMPARE(tree.opsWithin(1).size(), 6);
    }

    void findsWholeLayersWhereOnlyTheFirstCacheIsMeasured() {
        const std::string block =
            "a$ = Tanh(IN) b$ = Add(a$, past$) c$ = Mul(b$, sizes) d$ = Sin(c$) e$ = Cos(d$) OUT = Add(e$, IN)";
        const Snapshot model =
            parse("g (float[4] x0, float[4] past0, float[4] past1) => (float[4] x2) { sizes = Shape(past0) " +
                  layers(block, 2) + "}");
        QCOMPARE(repeatsOf(model), "Tanh Add Mul Sin Cos Add x2");
    }

    void opsOnACycleAreStillOrdered() {
        const Snapshot model = network("a = Add(x0, b) b = Relu(a) x1 = Tanh(b)", 1);
        QCOMPARE(findRepeats(*model, model->mainGraph).order.size(), 3);
    }

    void plantedBlocksAreFoundInAnyFileOrder() {
        QVERIFY(rc::check([](uint32_t seed) {
            const int size = 4 + static_cast<int>(seed % 20);
            const int count = 2 + static_cast<int>(seed / 20 % 6);
            const Snapshot model = randomTower(seed, size, count);
            const Repeats repeats = findRepeats(*model, model->mainGraph);
            RC_ASSERT(!repeats.blocks.empty());
            RC_ASSERT(repeats.blocks[0].size == size);
            RC_ASSERT(repeats.blocks[0].count() == count);
        }));
    }

    void instancesMatchExactlyAndNeverCross() {
        QVERIFY(rc::check([](uint32_t seed) {
            const Snapshot snapshot = randomGraph(seed, 300, 2);
            const Model& model = *snapshot;
            const Repeats repeats = findRepeats(model, model.mainGraph, {.fewestOps = 2, .leastSaving = 0});
            RC_ASSERT(!repeats.blocks.empty());
            // Each op's type, and for each operand the place of its producer in the instance.
            const auto spelled = [&](std::span<const OpId> ops) {
                std::string spelling;
                for (const OpId op : ops) {
                    spelling += model[op].type;
                    for (const TensorId operand : model[op].operands)
                        spelling += text(" {}", std::ranges::find(ops, model[operand].producer.op) - ops.begin());
                }
                return spelling;
            };
            std::vector<std::pair<int, int>> runs;
            for (const Repeat& block : repeats.blocks) {
                for (int number = 0; number < block.count(); ++number) {
                    RC_ASSERT(spelled(repeats.instance(block, number)) == spelled(repeats.instance(block, 0)));
                    runs.emplace_back(block.starts[number], block.starts[number] + block.size);
                }
            }
            const auto crossesAnother = [&](std::pair<int, int> a) {
                return std::ranges::any_of(
                    runs, [&](auto b) { return a.first < b.first && b.first < a.second && a.second < b.second; });
            };
            RC_ASSERT(std::ranges::none_of(runs, crossesAnother));

            std::set<OpId> done{OpId{}};
            for (const OpId op : repeats.order) {
                RC_ASSERT(std::ranges::all_of(
                    model[op].operands, [&](TensorId operand) { return done.contains(model[operand].producer.op); }));
                done.insert(op);
            }
        }));
    }
};

const bool kRegistered = registerSuite<RepeatsTest>();

} // namespace tensorloom::test

#include "repeats_test.moc"
