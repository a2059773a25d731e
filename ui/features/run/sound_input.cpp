#include "ui/features/run/sound_input.h"

#include "engine/base/platform.h"
#include "engine/media/spectrogram.h"
#include "ui/document/document.h"
#include "ui/features/run/input_files.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"

#include <QComboBox>
#include <QFileInfo>
#include <QFormLayout>

#include <sndfile.hh>
#include <soxr.h>

namespace tensorloom::ui {
namespace {

// In one channel, at that rate; at most `most` samples.
std::vector<float> readSound(const std::string& path, int rate, int64_t most) {
    SndfileHandle file(path);
    if (file.error() != 0)
        fail("It cannot be read as a sound: {}", std::string(file.strError()));
    const double ratio = static_cast<double>(rate) / file.samplerate();
    const int64_t needed = std::llround(static_cast<double>(most) / ratio) + 1;
    std::vector<float> mono;
    std::vector<float> frame(file.channels());
    while (std::ssize(mono) < needed && file.readf(frame.data(), 1) == 1)
        mono.push_back(std::ranges::fold_left(frame, 0.0F, std::plus()) / static_cast<float>(frame.size()));
    std::vector<float> samples(std::min<int64_t>(most, std::llround(static_cast<double>(mono.size()) * ratio)));
    if (samples.empty())
        fail("It holds no sound.");
    if (const char* error = soxr_oneshot(file.samplerate(), rate, 1, mono.data(), mono.size(), nullptr, samples.data(),
                                         samples.size(), nullptr, nullptr, nullptr, nullptr))
        fail("Its rate cannot be changed: {}.", std::string(error));
    return samples;
}

bool takesSpectrogram(const Dims& dims) {
    return dims.size() == 3 && (dims[1] == 80 || dims[1] == 128);
}

Array soundAsInput(const std::string& path, const ValueType& type, int rate) {
    constexpr int64_t kMostSeconds = 60;
    constexpr int64_t kFramesASecond = 100;
    const Dims& dims = *type.dims;
    if (takesSpectrogram(dims)) {
        const int64_t frames = std::clamp<int64_t>(dims[2].number().value_or(3000), 1, kMostSeconds * kFramesASecond);
        return logMelSpectrogram(readSound(path, rate, frames * rate / kFramesASecond), *dims[1].number(), frames);
    }
    const std::optional<int64_t> length = dims.back().number();
    std::vector<float> samples = readSound(path, rate, length.value_or(kMostSeconds * rate));
    samples.resize(length.value_or(std::ssize(samples)));
    Shape shape(dims.size(), 1);
    shape.back() = std::ssize(samples);
    return Array::of(shape, samples);
}

} // namespace

bool isSoundFile(const QString& path) {
    return QStringList{"wav", "flac", "ogg", "opus", "mp3", "aiff"}.contains(QFileInfo(path).suffix().toLower());
}

void askAboutSound(QWidget* parent, Document& document, const Declaration& input, const QString& path) {
    const Dims dims = input.type.dims.value_or(Dims());
    if (!isFloat(input.type.element) || dims.empty() || dims.size() > 3)
        fail("A sound needs an input of floats, with the samples along its last axis, and this one is {}.",
             input.type.text());
    const auto use = [=, &document, file = path.toStdString()](int rate) {
        document.derive([=, &document](const Snapshot&, const std::stop_token&) -> std::function<void()> {
            const Array sound = orFail(attemptOnFile(file, [&] { return soundAsInput(file, input.type, rate); }));
            return [=, &document] { runOn(document, {{input.tensor, sound.as(input.type.element)}}); };
        });
    };
    if (takesSpectrogram(dims))
        return use(kSpectrogramRate);
    auto* form = new QFormLayout;
    QComboBox* rate = addChoiceRow(form, "Samples a second", "What the model was trained on; 16000 for most speech",
                                   {"8000", "16000", "22050", "24000", "32000", "44100", "48000"});
    rate->setCurrentText("16000");
    askToChoose(parent, "Run on a Sound",
                qs(text("The sound becomes the input '{}', in one channel and from -1 to 1.",
                        document.model()[input.tensor].name)),
                {{"Run", [=] { use(rate->currentText().toInt()); }}}, form);
}

} // namespace tensorloom::ui
