#include "bindings/cpp/tensorloom.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

// Outside the namespace tensorloom, as a user's program is: the engine has a Graph and a Tensor of its own.
namespace client {

using namespace tensorloom::api;
using Values = std::vector<double>;

class ApiTest : public QObject {
    Q_OBJECT

private slots:
    void gradientsAreTensorsLikeAnyOther() {
        Graph graph;
        const Tensor x = graph.input("x", {"n"});
        const Tensor w = graph.parameter("w", {{}, {3}});
        const Tensor y = w * x * x + 2 / x - x.detach();
        const std::vector<Array> values =
            graph.evaluate({y, y.grad(x), y.grad(x).grad(x), y.grad(w), x.grad(w)}, {{x, {{2}, {1, 2}}}});
        QCOMPARE(values[0].values, (Values{4, 11}));
        QCOMPARE(values[1].values, (Values{4, 11.5}));
        QCOMPARE(values[2].values, (Values{10, 6.5}));
        QCOMPARE(values[3].values, Values{5});
        QCOMPARE(values[4].values, Values{0});
    }

    void elementsCrossInTheirOwnTypes() {
        Graph graph;
        const std::array<std::int64_t, 2> large{(std::int64_t{1} << 60) + 1, -3};
        const Tensor x = graph.input("x", {2}, Type::Int64);
        const Tensor twice = x + graph.weights("w", {Type::Int64, {2}, large.data()}, false);
        const std::vector<Elements> results =
            graph.run({twice, apply("Cast", {x}, {{"to", 8}}), x}, {{x, {Type::Int64, {2}, large.data()}}});
        QCOMPARE(*static_cast<const std::int64_t*>(results[0].data), 2 * large[0]);
        QVERIFY(results[1].type == Type::String && static_cast<const std::string*>(results[1].data)[1] == "-3");
        QCOMPARE(results[2].data, large.data());
    }

    void onlyWhatIsNeededRunsUnlessItIsDependedOn() {
        Graph graph;
        std::string log;
        const Tensor x = graph.constant({{2}, {1, 2}});
        const Tensor aside = x.map([&](const Array& array) {
            log += "map ";
            return Array{array.shape, {array.values[1], array.values[0]}};
        });
        aside.onValue([&](const Array& array) { log += array.values == Values{2, 1} ? "swapped " : "wrong "; });
        const Tensor doubled = x * 2;
        QCOMPARE(graph.evaluate({doubled + 1}, {{doubled, {{2}, {7, 8}}}})[0].values, (Values{8, 9}));
        QCOMPARE(log, "");
        QCOMPARE(graph.evaluate({doubled.dependsOn({aside})})[0].values, (Values{2, 4}));
        QCOMPARE(log, "map swapped ");
    }

    void aCustomOpHasItsOwnShapeKernelAndGradient() {
        registerOp({"Cube", [](const std::vector<Shape>& shapes) { return shapes[0]; },
                    [](const std::vector<Array>& operands) {
                        Array cubes = operands[0];
                        for (double& value : cubes.values)
                            value *= value * value;
                        return cubes;
                    },
                    [](const std::vector<Tensor>& x, const Tensor&, const Tensor& seed) {
                        return std::vector{3 * x[0] * x[0] * seed};
                    }});
        Graph graph;
        const Tensor x = graph.input("x", {"n"});
        const Tensor y = apply("Cube", {x}) + 1;
        const std::vector<Array> values = graph.evaluate({y, y.grad(x)}, {{x, {{2}, {1, 2}}}});
        QCOMPARE(values[0].values, (Values{2, 9}));
        QCOMPARE(values[1].values, (Values{3, 12}));
    }

    void aGraphIsExportedAndOpened() {
        const QTemporaryDir folder;
        const std::string path = folder.filePath("graph.onnx").toStdString();
        Graph graph;
        const Tensor x = graph.input("x", {2});
        const Tensor mapped = x.map([](const Array& array) { return array; });
        graph.addOutput(apply("LeakyRelu", {x}, {{"alpha", 0.5}}).dependsOn({mapped}).setName("y"));
        graph.exportTo(path);
        const Graph opened = Graph::open(path);
        QCOMPARE(opened.evaluate({opened.find("y")}, {{opened.find("x"), {{2}, {-2, 2}}}})[0].values, (Values{-1, 2}));
        graph.addOutput(mapped);
        QVERIFY_THROWS_EXCEPTION(Error, graph.exportTo(path));
    }

    void misuseIsAnError() {
        Graph first;
        Graph second;
        const Tensor x = first.input("x", {2});
        QVERIFY_THROWS_EXCEPTION(Error, x + second.input("x", {2}));
        QVERIFY_THROWS_EXCEPTION(Error, second.evaluate({x}));
        QVERIFY_THROWS_EXCEPTION(Error, first.evaluate({x + 1}));
        QVERIFY_THROWS_EXCEPTION(Error, first.evaluate({x + 1}, {{x, {{2}, {1}}}}));
        QVERIFY_THROWS_EXCEPTION(Error, apply("Nonsense", {x}));
    }
};

const bool kRegistered = tensorloom::test::registerSuite<ApiTest>();

} // namespace client

#include "api_test.moc"
