#include "ui/training/picture_folder.h"

#include "engine/graph/queries.h"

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

// Channels, height and width.
Shape shapeFor(const Model& model, const QImage& first) {
    Shape shape{first.isGrayscale() ? 1 : 3, kUsualSide, kUsualSide};
    const std::vector<Declaration> inputs = fedInputs(model);
    const Dims dims = inputs.empty() ? Dims{} : inputs.front().type.dims.value_or(Dims{});
    for (size_t axis = 1; dims.size() == 4 && (dims[1] == 1 || dims[1] == 3) && axis < 4; ++axis)
        shape[axis - 1] = std::max<int64_t>(dims[axis].number().value_or(shape[axis - 1]), 1);
    return shape;
}

void storePlanes(const QImage& picture, const Shape& shape, std::span<uint8_t> planes) {
    const QImage scaled = picture.convertToFormat(QImage::Format_RGB32)
                              .scaled(static_cast<int>(shape[2]), static_cast<int>(shape[1]), Qt::IgnoreAspectRatio,
                                      Qt::SmoothTransformation)
                              .convertToFormat(shape[0] == 1 ? QImage::Format_Grayscale8 : QImage::Format_RGB888);
    if (scaled.isNull())
        throw std::bad_alloc();
    for (int64_t channel = 0, at = 0; channel < shape[0]; ++channel)
        for (int row = 0; row < shape[1]; ++row)
            for (int column = 0; column < shape[2]; ++column)
                planes[at++] = scaled.constScanLine(row)[column * shape[0] + channel];
}

} // namespace

QImage readPicture(const QString& path) {
    QImageReader reader(path);
    reader.setAutoTransform(true);
    reader.setDecideFormatFromContent(true);
    QImage picture = reader.read();
    if (picture.isNull())
        throw Error({.message = "It cannot be read as a picture: " + reader.errorString().toStdString() + ".",
                     .subject = path.toStdString()});
    return picture;
}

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
        const Shape shape = shapeFor(model, readPicture(paths.front()));
        data.inputs = Array(ElementType::UInt8, {paths.size(), shape[0], shape[1], shape[2]});
        data.targets = Array::list(classes);
        for (qsizetype index = 0; index < paths.size(); ++index) {
            if (stop.stop_requested())
                fail("Reading the pictures was cancelled.");
            storePlanes(readPicture(paths[index]), shape,
                        data.inputs.writable<uint8_t>().subspan(index * elementCount(shape)));
        }
        return data;
    });
}

} // namespace tensorloom::ui
