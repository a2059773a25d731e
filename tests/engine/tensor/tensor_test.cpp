#include "engine/tensor/dim.h"
#include "engine/tensor/npy.h"
#include "engine/tensor/strided.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <random>

namespace tensorloom::test {
namespace {

// A formula beside the number that plain arithmetic gives for it.
struct Evaluated {
    Dim formula;
    int64_t value;
};

int64_t floorQuotient(int64_t a, int64_t b) {
    return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

Evaluated randomFormula(std::mt19937& random, const Bindings& sizes, int depth) {
    if (depth == 0) {
        const auto& [name, size] = *std::next(sizes.begin(), random() % sizes.size());
        const int64_t number = static_cast<int64_t>(random() % 12) - 3;
        return random() % 3 == 0 ? Evaluated{number, number} : Evaluated{Dim::symbol(name), size};
    }
    const Evaluated a = randomFormula(random, sizes, depth - 1);
    const Evaluated b = randomFormula(random, sizes, static_cast<int>(random() % depth));
    switch (b.value == 0 ? random() % 5 : random() % 8) {
    case 0: return {a.formula + b.formula, a.value + b.value};
    case 1: return {a.formula - b.formula, a.value - b.value};
    case 2: return {a.formula * b.formula, a.value * b.value};
    case 3: return {minOf(a.formula, b.formula), std::min(a.value, b.value)};
    case 4: return {maxOf(a.formula, b.formula), std::max(a.value, b.value)};
    case 5: return {floorDiv(a.formula, b.formula), floorQuotient(a.value, b.value)};
    case 6: return {ceilDiv(a.formula, b.formula), -floorQuotient(-a.value, b.value)};
    default: return {floorMod(a.formula, b.formula), a.value - b.value * floorQuotient(a.value, b.value)};
    }
}

} // namespace

class TensorTest : public QObject {
    Q_OBJECT

private slots:
    void arraysOfAnySizeStartOnACacheLine() {
        for (const int64_t bytes : {1, 100, 65'535, 65'536, 65'537, 1'000'003}) {
            const Array array = Array::zeros(ElementType::UInt8, {bytes});
            QCOMPARE(reinterpret_cast<uintptr_t>(array.bytes()) % 64, 0);
            QCOMPARE(std::ranges::count(array.values<uint8_t>(), 0), bytes);
        }
    }

    void nestedDivisionsBecomeOne() {
        Dim size = Dim::symbol("height");
        for (int stage = 0; stage < 5; ++stage)
            size = floorDiv(size - 1, 2) + 1;
        QCOMPARE(size.text(), "(height + 31) // 32");
    }

    void likeTermsCollectAndFactorsCancel() {
        const Dim a = Dim::symbol("a");
        const Dim b = Dim::symbol("b");
        QVERIFY((a + b) * (a - b) == a * a - b * b);
        QCOMPARE(floorDiv(a * b * 768, b * 12).text(), "64 * a");
    }

    void comparisonsFollowRanges() {
        const Dim length = Dim::symbol("length", {1, 512});
        QVERIFY(minOf(length, 512) == length);
        QCOMPARE(equal(length, 600), Truth::No);
        QCOMPARE(equal(length, 100), Truth::Unknown);
        QCOMPARE(less(length, length + 1), Truth::Yes);
    }

    void overflowIsUnknown() { QVERIFY(!(Dim(INT64_MAX) * 2).isKnown()); }

    void simplifyingKeepsAFormulasValue() {
        std::mt19937 random(1);
        int known = 0;
        for (int trial = 0; trial < 3000; ++trial) {
            const Bindings sizes{{"a", 1 + random() % 40}, {"b", 1 + random() % 5}};
            const auto [formula, value] = randomFormula(random, sizes, 1 + trial % 4);
            if (!formula.isKnown())
                continue;
            ++known;
            QVERIFY2(formula.evaluate(sizes) == value, formula.text().c_str());
            QVERIFY2(formula.range().contains(value), formula.text().c_str());
            QVERIFY2(parseDim(formula.text()).value().evaluate(sizes) == value, formula.text().c_str());
        }
        QVERIFY(known > 2700);
    }

    void smallFloatsRoundToEven() {
        QCOMPARE(valuesText(floats({3}, {2049, 2051, 70000}).as(ElementType::Float16).as(ElementType::Float32)),
                 "2048 2052 INF");
        QCOMPARE(valuesText(floats({2}, {17, 1000}).as(ElementType::Float8E4M3FN).as(ElementType::Float32)), "16 448");
    }

    void transposingCoversRaggedBands() {
        Array source(ElementType::Int64, {2, 19, 35});
        std::ranges::iota(source.writable<int64_t>(), 0);
        const Array result = transposed(source, Shape{0, 2, 1});
        for (Odometer at(result.shape()); at; ++at)
            QCOMPARE(result.values<int64_t>()[at.flat()], (at[0] * 19 + at[2]) * 35 + at[1]);
    }

    void npyKeepsTypeShapeAndValues() {
        for (const ElementType type :
             {ElementType::Float32, ElementType::Float16, ElementType::Int64, ElementType::UInt8, ElementType::Bool}) {
            const Array array = floats({2, 3}, {0, 1, 2, 3, 4, 5}).as(type);
            QVERIFY(orFail(decodeNpy(orFail(encodeNpy(array)))) == array);
        }
    }

    void npyThatIsCutOffIsRefused() {
        const std::string whole = orFail(encodeNpy(floats({4}, {1, 2, 3, 4})));
        for (size_t length = 0; length < whole.size(); ++length)
            QVERIFY(!decodeNpy(std::string_view(whole).substr(0, length)));
    }
};

const bool kRegistered = registerSuite<TensorTest>();

} // namespace tensorloom::test

#include "tensor_test.moc"
