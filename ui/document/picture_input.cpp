#include "ui/document/picture_input.h"

#include <QImageReader>
#include <QPainter>

namespace tensorloom::ui {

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

Array pixelsOf(const QImage& image) {
    Array picture(ElementType::UInt8, {image.height(), image.width(), 3});
    QImage over(picture.writable<uint8_t>().data(), image.width(), image.height(), 3 * qsizetype{image.width()},
                QImage::Format_RGB888);
    over.fill(Qt::white);
    QPainter(&over).drawImage(over.rect(), image);
    return picture;
}

QImage imageOf(const Array& picture) {
    const auto [width, height] = PictureSize::of(picture);
    return QImage(picture.values<uint8_t>().data(), static_cast<int>(width), static_cast<int>(height), 3 * width,
                  QImage::Format_RGB888)
        .copy();
}

DataOptions dataOptionsFor(const std::filesystem::path& folder) {
    DataOptions options{.folder = folder, .readPicture = [](const std::filesystem::path& file) {
                            return pixelsOf(readPicture(QString::fromStdString(file)));
                        }};
    for (const QByteArray& format : QImageReader::supportedImageFormats())
        options.pictureExtensions.insert("." + format.toStdString());
    return options;
}

} // namespace tensorloom::ui
