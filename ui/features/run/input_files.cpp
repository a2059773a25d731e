#include "ui/features/run/input_files.h"

#include "engine/debug/classes.h"
#include "engine/generation/text_inputs.h"
#include "engine/generation/tokenizer.h"
#include "engine/graph/queries.h"
#include "engine/graph/training_setup.h"
#include "engine/media/text_files.h"
#include "engine/runtime/inputs.h"
#include "engine/shapes/inference.h"
#include "ui/document/debugger.h"
#include "ui/document/document.h"
#include "ui/document/picture_input.h"
#include "ui/features/run/sound_input.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/layouts.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFileInfo>
#include <QFormLayout>
#include <QImageReader>
#include <QMimeData>
#include <QUrl>

namespace tensorloom::ui {
namespace {

QString suffixOf(const QString& path) {
    return QFileInfo(path).suffix().toLower();
}

bool isReadableAsPicture(const QString& path) {
    return QImageReader::supportedImageFormats().contains(suffixOf(path).toUtf8());
}

void usePicture(Document& document, TensorId input, const Array& picture, const PictureLayout& layout,
                const PictureOptions& options) {
    const Result<void> used = attempt([&] {
        runOn(document, {{input, pictureAsInput(picture, layout, options)}}, fitted(picture, layout, options));
    });
    if (!used)
        document.refuse(used.error());
}

void useText(QWidget* parent, Document& document, const QString& path) {
    withTokenizer(parent, document, [&document, file = path.toStdString()](const std::filesystem::path& tokenizer) {
        document.derive([=, &document](const Snapshot& model, const std::stop_token&) -> std::function<void()> {
            constexpr size_t kMostBytes = 1 << 16;
            std::string words = orFail(readText(file)).substr(0, kMostBytes);
            words.erase(words.find_last_not_of('\n') + 1);
            const Values inputs =
                orFail(inputsForTokens(*model, orFail(orFail(Tokenizer::open(tokenizer)).encode(words))));
            return [=, &document] { runOn(document, inputs); };
        });
    });
}

void askAboutPicture(QWidget* parent, Document& document, TensorId input, const Array& picture,
                     const std::vector<PictureLayout>& layouts) {
    constexpr int kPreviewSide = 132;
    const PictureLayout& layout = layouts.front();
    const PictureOptions usual = layout.usualOptions(!trainingSetupOf(document.model()).data.name.empty());
    auto* form = new QFormLayout;
    QComboBox* size = addChoiceRow(form, "Size", "The input leaves its size open");
    for (const PictureLayout& each : layouts)
        size->addItem(qs(text("{}×{}", each.size.width, each.size.height)));
    size->setEnabled(layouts.size() > 1);
    QComboBox* fit = addChoiceRow(form, "Resizing", "How the picture is brought to the input's size",
                                  {"Crop the centre", "Crop the centre, less a margin", "Stretch"});
    fit->setCurrentIndex(std::to_underlying(usual.fit));
    QComboBox* range = addChoiceRow(form, "Normalisation", "What the model was trained on",
                                    {"ImageNet's mean and deviation", "0 to 1", "-1 to 1", "0 to 255"});
    range->setCurrentIndex(std::to_underlying(usual.range));
    range->setEnabled(isFloat(layout.element));
    auto* isBgr = new QCheckBox("Blue first (BGR)");
    nameControl(isBgr, "Blue first", "As OpenCV and Caffe order the channels");
    isBgr->setEnabled(layout.channels == 3);
    auto* isInverted = new QCheckBox("Invert");
    nameControl(isInverted, "Invert", "For models of light strokes on black, such as those of digits");
    const auto chosen = [=] {
        return PictureOptions{static_cast<PictureOptions::Fit>(fit->currentIndex()),
                              static_cast<PictureOptions::Range>(range->currentIndex()), isBgr->isChecked(),
                              isInverted->isChecked()};
    };
    auto* preview = new QLabel;
    nameControl(preview, "Picture", "What the model will see");
    const auto showPreview = [=] {
        if (const Result<QImage> seen =
                attempt([&] { return imageOf(fitted(picture, layouts[size->currentIndex()], chosen())); }))
            preview->setPixmap(QPixmap::fromImage(seen->scaled(kPreviewSide, kPreviewSide, Qt::KeepAspectRatio)));
    };
    QObject::connect(size, &QComboBox::currentIndexChanged, preview, showPreview);
    QObject::connect(fit, &QComboBox::currentIndexChanged, preview, showPreview);
    QObject::connect(isInverted, &QCheckBox::toggled, preview, showPreview);
    showPreview();

    form->addRow(QString(), isBgr);
    form->addRow(QString(), isInverted);
    askToChoose(
        parent, "Run on a Picture",
        qs(text("The picture of {}×{} becomes the input '{}'.", picture.shape()[1], picture.shape()[0],
                document.model()[input].name)),
        {{"Run", [=, &document] { usePicture(document, input, picture, layouts[size->currentIndex()], chosen()); }}},
        rowLayout({preview, {form, 1}}, {.spacing = 16}));
}

// Where the input leaves its rows and columns open, the picture's own size comes first, and then that size cut to what
// halves five times, as many networks need. A size that the model cannot take is left out.
std::vector<PictureLayout> layoutsFor(const Model& model, const Declaration& input, const PictureLayout& previewed,
                                      PictureSize own) {
    constexpr int kGrain = 32;
    const size_t rank = previewed.shape.size();
    std::vector<PictureLayout> layouts;
    for (const PictureSize size : {own, PictureSize{own.width / kGrain * kGrain, own.height / kGrain * kGrain}}) {
        if (rank < 3 || size.width * size.height == 0)
            continue;
        Shape shape = previewed.shape;
        const size_t rows = rank - (previewed.hasChannelsLast ? 3 : 2);
        shape[rows] = size.height;
        shape[rows + 1] = size.width;
        const Result<PictureLayout> layout = PictureLayout::of(input.type, {input.type.element, toDims(shape)});
        const Result<Bindings> sizes =
            bindSymbols(model, {{input.tensor, Array(input.type.element, shape, nullptr, nullptr)}});
        if (layout && sizes && !std::ranges::contains(layouts, size, &PictureLayout::size) &&
            !inferShapes(model, {.bindings = *sizes}).firstError())
            layouts.push_back(*layout);
    }
    // A size that the user has set under Symbols leads.
    const bool isChosen = std::ranges::any_of(*input.type.dims | std::views::drop(1), [&](const Dim& dim) {
        const auto saved = annotationsOf(model).symbols.find(dim.symbolName().value_or(""));
        return saved != annotationsOf(model).symbols.end() && saved->second.value;
    });
    if (!std::ranges::contains(layouts, previewed.size, &PictureLayout::size))
        layouts.insert(isChosen ? layouts.begin() : layouts.end(), previewed);
    return layouts;
}

void loadInputFile(QWidget* parent, Document& document, TensorId input, const QString& path) {
    if (suffixOf(path) == "txt")
        return useText(parent, document, path);
    if (!isReadableAsPicture(path) && !isSoundFile(path))
        return document.runner().loadInput(document.snapshot(), input, path);
    const Result<void> asked = attempt([&] {
        const std::vector<Declaration>& inputs = document.model().main().inputs;
        const auto declared = std::ranges::find(inputs, input, &Declaration::tensor);
        if (declared == inputs.end())
            fail("That input is no longer in the graph.");
        if (isSoundFile(path))
            return askAboutSound(parent, document, *declared, path);
        const ScheduleReport* schedule = document.analysis().schedule().get();
        const PictureLayout layout =
            orFail(PictureLayout::of(declared->type, schedule ? schedule->shapes->type(input) : ValueType{}));
        const Array picture = pixelsOf(readPicture(path));
        askAboutPicture(parent, document, input, picture,
                        layoutsFor(document.model(), *declared, layout, PictureSize::of(picture)));
    });
    if (!asked)
        document.refuse(asked.error());
}

void loadLabels(Document& document, TensorId tensor, int64_t classes, const QString& path) {
    if (const Result<std::vector<std::string>> labels = debug::readLabels(path.toStdString(), classes))
        document.apply({"set_labels", tensor, *labels});
    else
        document.refuse(labels.error());
}

// 0 where that is not known, as for the outputs of a detector.
int64_t classCountOf(const ValueType& type) {
    const Dims dims = type.dims.value_or(Dims{});
    if (isInteger(type.element) || (dims.size() > 2 && dims.back() != 1))
        return 0;
    const auto last = std::ranges::find_last_if(dims, [](const Dim& dim) { return dim.number() != 1; });
    return last.empty() ? 0 : last[0].number().value_or(0);
}

} // namespace

QString inputFileIn(const QMimeData& dragged) {
    const QString path = dragged.urls().size() == 1 ? dragged.urls()[0].toLocalFile() : QString();
    return QStringList{"npy", "pb", "txt"}.contains(suffixOf(path)) || isReadableAsPicture(path) || isSoundFile(path)
               ? path
               : QString();
}

void dropInputFile(QWidget* parent, Document& document, TensorId tensor, const QString& path) {
    const Model& model = document.model();
    const bool areLabels =
        suffixOf(path) == "txt" && !std::ranges::contains(model.main().inputs, tensor, &Declaration::tensor);
    const std::vector<Declaration> candidates = areLabels ? model.main().outputs : fedInputs(model);
    const bool isFit = areLabels ? tensor && model.tensors.find(tensor)
                                 : std::ranges::contains(model.main().inputs, tensor, &Declaration::tensor);
    if (!isFit && candidates.size() != 1)
        return document.refuse({.message = areLabels ? "Drop the labels on the output that they name."
                                                     : "Drop the file on the input that is to take it.",
                                .subject = QFileInfo(path).fileName().toStdString()});
    const TensorId target = isFit ? tensor : candidates[0].tensor;
    if (areLabels)
        loadLabels(document, target, classCountOf(document.knownType(target)), path);
    else
        loadInputFile(parent, document, target, path);
}

void runOn(Document& document, const Values& inputs, const std::optional<Array>& picture) {
    if (const Result<Bindings> fits = bindSymbols(document.model(), inputs); !fits)
        return document.refuse(fits.error());
    for (const auto& [input, value] : inputs)
        document.runner().setInput(input, value, picture);
    if (!document.debugger().isStepping())
        document.debugger().runOrContinue();
}

void withTokenizer(QWidget* parent, Document& document, const std::function<void(const std::filesystem::path&)>& use) {
    if (const auto beside = Tokenizer::beside(document.path().toStdString()); !beside.empty())
        return use(beside);
    if (!document.runner().tokenizer.empty())
        return use(document.runner().tokenizer);
    askForFileToOpen(parent, "Choose the model's tokenizer", "Tokenizers (*.json)",
                     [=, &document](const QString& path) {
                         if (const Result<Tokenizer> opened = Tokenizer::open(path.toStdString()); !opened)
                             return document.refuse(opened.error());
                         use(document.runner().tokenizer = path.toStdString());
                     });
}

void askForInputFile(QWidget* parent, Document& document, TensorId input) {
    askForFileToOpen(parent, "Load an input",
                     "Arrays, pictures, texts and sounds (*.npy *.pb *.png *.jpg *.jpeg *.bmp *.gif *.ppm *.txt *.wav "
                     "*.flac *.ogg *.opus *.mp3 *.aiff)",
                     [=, &document](const QString& path) { loadInputFile(parent, document, input, path); });
}

void askForLabels(QWidget* parent, Document& document, TensorId tensor, int64_t classes) {
    askForFileToOpen(parent, "Load labels", "One label to a line (*.txt)",
                     [=, &document](const QString& path) { loadLabels(document, tensor, classes, path); });
}

} // namespace tensorloom::ui
