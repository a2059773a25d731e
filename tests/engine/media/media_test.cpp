#include "engine/base/platform.h"
#include "engine/debug/findings.h"
#include "engine/media/spectrogram.h"
#include "engine/media/text_files.h"
#include "tests/support/graphs.h"
#include "tests/support/suites.h"

#include <QTemporaryDir>

#include <numbers>

namespace tensorloom::test {

class MediaTest : public QObject {
    Q_OBJECT

    std::filesystem::path fileWith(const char* name, std::string_view bytes) const {
        std::filesystem::path path = m_folder.filePath(name).toStdString();
        orFail(writeFile(path, bytes));
        return path;
    }

    // "kind left top right bottom"
    static std::string boxesIn(const std::vector<Array>& outputs) {
        std::vector<std::string> boxes;
        for (const debug::FoundBox& box : debug::findingsIn(outputs, {200, 100}).boxes)
            boxes.push_back(text("{} {:.1f} {:.1f} {:.1f} {:.1f}", box.kind, box.corners[0], box.corners[1],
                                 box.corners[2], box.corners[3]));
        return joined(boxes);
    }

    QTemporaryDir m_folder;

private slots:
    void aPngIsReadOntoWhite() {
        const QByteArray redAndClear = QByteArray::fromBase64(
            "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAYAAAD0In+KAAAAEUlEQVR4nGP4z8Dwn4GBgQEADPwB//0td20AAAAASUVORK5CYII=");
        QCOMPARE(valuesText(orFail(readPictureFile(fileWith("a.png", redAndClear.toStdString())))),
                 "255 0 0 255 255 255");
        QVERIFY(!readPictureFile(fileWith("cut.png", redAndClear.left(45).toStdString())));
        QVERIFY(readPictureFile(fileWith("no.jpg", "words")).error().subject.ends_with("no.jpg"));
    }

    void shrinkingWeighsEveryPixel() {
        std::vector<uint8_t> stripes;
        for (int pixel = 0; pixel < 16 * 16; ++pixel)
            stripes.insert(stripes.end(), 3, pixel % 2 * 200);
        const PictureLayout layout = orFail(PictureLayout::of({ElementType::UInt8, toDims(Shape{1, 3, 4, 4})}, {}));
        QCOMPARE(fitted(Array::of({16, 16, 3}, stripes), layout, {}).values<uint8_t>()[15], 100);
    }

    void textIsReadInAnyUnicodeEncoding() {
        using namespace std::string_view_literals;
        QCOMPARE(orFail(readText(fileWith("a.txt", "\xFF\xFE\xE9\0\r\0\n\0z\0"sv))), "é\nz");
    }

    void aToneIsLoudestInItsBand() {
        std::vector<float> tone(kSpectrogramRate);
        for (auto&& [index, sample] : std::views::enumerate(tone))
            sample = static_cast<float>(
                std::sin(2 * std::numbers::pi * 1000 * static_cast<double>(index) / kSpectrogramRate));
        const Array heard = logMelSpectrogram(tone, 80, 200);
        const auto frame = heard.values<float>() | std::views::drop(50) | std::views::stride(200);
        QCOMPARE(std::ranges::max_element(frame) - frame.begin(), 26);
        QVERIFY(std::abs(std::ranges::max(frame) - 1.5902) < 1e-3); // as Whisper's own preparation gives it
    }

    void boxesAreReadInEachUsualForm() {
        // Centres and sizes with logits, whose last class is nothing.
        QCOMPARE(boxesIn({floats({1, 3, 3}, {0, 9, 0, 0, 0, 9, 0, 0, 9}),
                          floats({1, 3, 4}, {0.5, 0.5, 0.2, 0.4, 0.5, 0.5, 1, 1, 0.5, 0.5, 1, 1})}),
                 "1 0.4 0.3 0.6 0.7");
        // Corners in pixels, with lists of kinds and scores.
        QCOMPARE(boxesIn({floats({2, 4}, {20, 10, 100, 90, 0, 0, 9, 9}), Array::list(Shape{17, 3}),
                          floats({2}, {0.9, 0.1})}),
                 "17 0.1 0.1 0.5 0.9");
        // A column for each box.
        std::vector<float> columns(42);
        for (const auto [row, value] : std::views::enumerate(std::array{100.0F, 50.0F, 40.0F, 20.0F, 0.1F, 0.8F}))
            columns[row * 7] = value;
        QCOMPARE(boxesIn({floats({1, 6, 7}, columns)}), "1 0.4 0.4 0.6 0.6");
        QVERIFY(!debug::findingsIn(std::array{floats({1, 10}, std::vector(10, 0.1F))}, {200, 100}));
    }

    void aMaskTakesEachPixelsBestKind() {
        const Array scores = floats({1, 3, 2, 2}, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1});
        QCOMPARE(valuesText(debug::findingsIn(std::array{scores}, {4, 4}).mask.value()), "-1 1 2 2");
    }
};

const bool kRegistered = registerSuite<MediaTest>();

} // namespace tensorloom::test

#include "media_test.moc"
