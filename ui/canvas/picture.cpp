#include "ui/canvas/picture.h"

#include "engine/base/platform.h"
#include "engine/export/dot.h"
#include "engine/export/web_page.h"
#include "ui/canvas/overlay_painter.h"
#include "ui/canvas/overview_painter.h"
#include "ui/canvas/scene_painter.h"
#include "ui/canvas/viewport.h"

#include <QBuffer>
#include <QFileInfo>
#include <QPainter>
#include <QPdfWriter>
#include <QRegularExpression>
#include <QSvgGenerator>

namespace tensorloom::ui {
namespace {

QRectF areaOf(const Scene& scene) {
    return toQt(scene.bounds.grown(24));
}

void paintWhole(QPaintDevice& device, const Scene& scene, const OverlayList& overlays, double scale, double detail) {
    const QRectF area = areaOf(scene);
    QPainter painter(&device);
    painter.scale(scale, scale);
    painter.translate(-area.topLeft());
    painter.fillRect(area, theme().isDark ? theme().canvas : Qt::white);
    const OverlayPainter marks(scene, overlays);
    paintScene(painter, scene, area,
               {.selection = {}, .preview = {}, .scale = detail, .overlays = &marks, .isFigure = true});
}

// A reader without our fonts takes others, which are wider. So each text is told how long it is.
QString withTextLengths(const QString& svg) {
    static const QRegularExpression kText(
        R"re(<text (?=[^>]*font-family="([^"]*)" font-size="(\d+)" font-weight="(\d+)"[^>]*>([^<]*)<))re");
    QString fitted;
    qsizetype done = 0;
    for (const QRegularExpressionMatch& match : kText.globalMatch(svg)) {
        const int pixels = match.captured(2).toInt();
        const QFont font = match.captured(1).contains("Mono")
                               ? codeFont(pixels)
                               : textFont(pixels, match.captured(3).toInt() > QFont::Normal);
        const QString words = match.captured(4).replace(QRegularExpression("&\\w+;"), "&");
        fitted += svg.sliced(done, match.capturedEnd() - done) +
                  QString(R"(textLength="%1" lengthAdjust="spacingAndGlyphs" )")
                      .arg(QFontMetricsF(font).horizontalAdvance(words));
        done = match.capturedEnd();
    }
    return fitted + svg.sliced(done);
}

void writeSvg(QBuffer& buffer, const Scene& scene, const OverlayList& overlays) {
    QSvgGenerator svg;
    svg.setOutputDevice(&buffer);
    svg.setResolution(96);
    svg.setTitle("A tensor graph");
    svg.setSize(areaOf(scene).size().toSize());
    svg.setViewBox(QRectF({}, areaOf(scene).size()));
    paintWhole(svg, scene, overlays, 1, 1);
    buffer.buffer() = withTextLengths(QString::fromUtf8(buffer.buffer())).toUtf8();
    buffer.buffer()
        .replace(R"(font-family="Ubuntu")", R"(font-family="Ubuntu, sans-serif")")
        .replace(R"(font-family="Ubuntu Mono")", R"(font-family="Ubuntu Mono, monospace")");
    // Names may hold control characters, and XML may not.
    for (char& byte : buffer.buffer())
        if (byte >= 0 && byte < ' ' && byte != '\n')
            byte = ' ';
}

void writePdf(QBuffer& buffer, const Scene& scene, const OverlayList& overlays) {
    constexpr double kLargestPage = 14'400; // points; readers refuse more
    const QSizeF size = areaOf(scene).size();
    const double scale = std::min(1.0, kLargestPage / std::max(size.width(), size.height()));
    QPdfWriter pdf(&buffer);
    pdf.setCreator("Tensorloom");
    pdf.setResolution(72);
    pdf.setPageSize(QPageSize((size * scale).expandedTo({3, 3}), QPageSize::Point, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    paintWhole(pdf, scene, overlays, scale, 1);
}

void writePng(QBuffer& buffer, const Scene& scene, const OverlayList& overlays) {
    constexpr double kLongestSide = 32'000; // QPainter's limit
    constexpr double kMostPixels = 64e6;
    const QRectF area = areaOf(scene);
    const double scale = std::min({2.0, kLongestSide / std::max(area.width(), area.height()),
                                   std::sqrt(kMostPixels / (area.width() * area.height()))});
    QImage image((area.size() * scale).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
    image.fill(theme().canvas);
    if (needsOverview(scene, area, scale))
        paintOverview(image, scene.overview, QTransform::fromScale(scale, scale).translate(-area.x(), -area.y()), {});
    else
        paintWhole(image, scene, overlays, scale, std::min(scale, 1.0));
    image.save(&buffer, "PNG");
}

QString formatOf(const QString& path) {
    return QFileInfo(path).suffix().toLower();
}

} // namespace

Scene figureOf(const Scene& scene, Perspective perspective, Direction direction) {
    constexpr layout::Size kSlide{1500, 844};
    if (direction == Direction::AsOnCanvas || (direction == Direction::Down && scene.diagram->isPinned))
        return scene;
    perspective.runsAcross = direction == Direction::Right;
    perspective.room = perspective.runsAcross ? kSlide : layout::Size{};
    return makeScene(scene.report, perspective, &scene, {});
}

bool isPicturePath(const QString& path) {
    return QStringList{"svg", "png", "pdf", "dot", "html"}.contains(formatOf(path));
}

Result<void> writePicture(const Scene& scene, const QString& path, const OverlayList& overlays) {
    if (!isPicturePath(path))
        return failure("The name of a picture must end in .svg, .png, .pdf, .html or .dot, and {} does not.",
                       path.toStdString());
    const QString format = formatOf(path);
    if (format == "dot")
        return writeFile(path.toStdString(), dotText(scene.model(), scene.diagram->graph, &scene.report->shapes));
    if (format == "html")
        return webPageOf(scene.model(), QFileInfo(path).completeBaseName().toStdString(), scene.report->sizes.values)
            .and_then([&](const std::string& page) { return writeFile(path.toStdString(), page); });
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    (format == "svg" ? writeSvg : format == "pdf" ? writePdf : writePng)(buffer, scene, overlays);
    if (buffer.data().isEmpty())
        return failure("There is not enough memory for the picture.");
    return writeFile(path.toStdString(), {buffer.data().constData(), static_cast<size_t>(buffer.data().size())});
}

} // namespace tensorloom::ui
