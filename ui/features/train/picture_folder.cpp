#include "ui/features/train/picture_folder.h"

#include "engine/graph/queries.h"
#include "ui/document/picture_input.h"

#include <QDir>
#include <QDirIterator>
#include <QImageReader>

namespace tensorloom::ui {
namespace {

constexpr int64_t kUsualSide = 32;

QStringList picturesIn(const QString& folder, qsizetype most = -1) {
    QStringList patterns;
    for (const QByteArray& format : QImageReader::supportedImageFormats())
        patterns << "*." + format;
    QStringList paths;
    for (QDirIterator files(folder, patterns, QDir::Files, QDirIterator::Subdirectories);
         files.hasNext() && paths.size() != most;)
        paths << files.next();
    paths.sort();
    return paths;
}

QFileInfoList classesIn(const QString& path) {
    return QDir(path).entryInfoList(QDir::Dirs | QDir::NoDotAndDotDot, QDir::Name | QDir::IgnoreCase);
}

// Of one example, in bytes. A model that takes no picture yet is given the first one's channels.
PictureLayout layoutFor(const Model& model, const QImage& first) {
    const int64_t channels = first.isGrayscale() ? 1 : 3;
    const ValueType usual{ElementType::UInt8, toDims(Shape{1, channels, kUsualSide, kUsualSide})};
    const std::vector<Declaration> inputs = fedInputs(model);
    ValueType type =
        inputs.empty() || !inputs.front().type.dims || inputs.front().type.dims->empty() ? usual : inputs.front().type;
    type.element = ElementType::UInt8;
    type.dims->front() = 1;
    if (type.dims->size() == 4 && !(*type.dims)[1].number() && !(*type.dims)[3].number())
        (*type.dims)[1] = channels;
    const ValueType sized{ElementType::UInt8, Dims(type.dims->size(), kUsualSide)};
    return PictureLayout::of(type, sized).value_or(*PictureLayout::of(usual, usual));
}

} // namespace

bool isPictureFolder(const QString& path) {
    return std::ranges::any_of(classesIn(path),
                               [](const QFileInfo& folder) { return !picturesIn(folder.filePath(), 1).isEmpty(); });
}

Result<DataSet> readPictureFolder(const QString& path, const Model& model, const std::stop_token& stop) {
    return attempt([&] {
        DataSet data;
        QStringList paths;
        std::vector<int64_t> classes;
        for (const QFileInfo& folder : classesIn(path)) {
            paths << picturesIn(folder.filePath());
            if (paths.size() == std::ssize(classes))
                continue;
            classes.resize(paths.size(), std::ssize(data.classNames));
            data.classNames.push_back(folder.fileName().toStdString());
        }
        if (data.classNames.size() < 2)
            throw Error({.message = "It needs a folder of pictures for each class, and at least two.",
                         .subject = path.toStdString()});
        const PictureLayout layout = layoutFor(model, readPicture(paths.front()));
        const int64_t size = elementCount(layout.shape);
        Shape shape = layout.shape;
        shape.front() = paths.size();
        data.inputs = Array(ElementType::UInt8, shape);
        data.targets = Array::list(classes);
        for (qsizetype index = 0; index < paths.size(); ++index) {
            if (stop.stop_requested())
                fail("Reading the pictures was cancelled.");
            data.inputs.copyFrom(index * size,
                                 pictureAsInput(pixelsOf(readPicture(paths[index])), layout, layout.usualOptions(true)),
                                 0, size);
        }
        return data;
    });
}

} // namespace tensorloom::ui
