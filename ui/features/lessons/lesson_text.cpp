#include "ui/features/lessons/lesson_text.h"

#include "engine/onnx/attachments.h"
#include "ui/features/lessons/formula.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QBuffer>
#include <QRegularExpression>
#include <QResizeEvent>
#include <QTextBlock>
#include <QTextCursor>
#include <QTextDocument>

namespace tensorloom::ui {
namespace {

const QString kFormulaScheme = "formula:";

// Each becomes a picture, by its place among `formulas`. Code is passed over, and so are prices such as $5 and $10.
QString withFormulasAsPictures(const QString& markdown, QStringList& formulas) {
    static const QRegularExpression kFormula(
        R"(```[\s\S]*?```|`[^`]*`|\\\$|\$\$([^$]+)\$\$|\$([^$\s](?:[^$\n]*[^$\s])?)\$(?!\d))");
    QString changed;
    qsizetype done = 0;
    for (const QRegularExpressionMatch& found : kFormula.globalMatch(markdown)) {
        if (found.lastCapturedIndex() == 0)
            continue;
        const QString gap = found.hasCaptured(1) ? "\n\n" : "";
        changed += markdown.mid(done, found.capturedStart() - done) + gap + "![formula](" + kFormulaScheme +
                   QString::number(formulas.size()) + ")" + gap;
        formulas << found.captured(found.lastCapturedIndex());
        done = found.capturedEnd();
    }
    return changed + markdown.mid(done);
}

QTextImageFormat embedded(const QImage& picture, double room, double sharpness) {
    const QSizeF size = picture.deviceIndependentSize() * std::min(1.0, room / picture.deviceIndependentSize().width());
    QBuffer bytes;
    picture.scaled((size * sharpness).toSize(), Qt::IgnoreAspectRatio, Qt::SmoothTransformation).save(&bytes, "PNG");
    QTextImageFormat format;
    format.setName("data:image/png;base64," + bytes.data().toBase64());
    format.setWidth(size.width());
    format.setHeight(size.height());
    format.setVerticalAlignment(QTextCharFormat::AlignMiddle);
    return format;
}

} // namespace

LessonText::LessonText(const QString& name, const char* role) {
    setAccessibleName(name);
    setRole(this, role);
    setWordWrap(true);
    setMinimumWidth(40);
    setTextInteractionFlags(Qt::NoTextInteraction);
}

void LessonText::setWords(const QString& words, bool isMarkdown, const std::map<std::string, Stored>& files) {
    setVisible(!words.isEmpty());
    if (words == m_words && isMarkdown == m_isMarkdown && (!words.contains("![") || files == m_files))
        return;
    m_words = words;
    m_isMarkdown = isMarkdown;
    m_files = words.contains("![") ? files : decltype(m_files)();
    typeset();
}

void LessonText::changeEvent(QEvent* event) {
    QLabel::changeEvent(event);
    if (event->type() == QEvent::FontChange || event->type() == QEvent::PaletteChange)
        typeset();
}

void LessonText::resizeEvent(QResizeEvent* event) {
    if (event->oldSize().width() != width())
        typeset();
}

void LessonText::typeset() {
    setTextFormat(m_isMarkdown ? Qt::RichText : Qt::PlainText);
    if (!m_isMarkdown)
        return setText(m_words);
    QStringList formulas;
    QTextDocument document;
    document.setMarkdown(withFormulasAsPictures(m_words, formulas),
                         {QTextDocument::MarkdownDialectGitHub | QTextDocument::MarkdownNoHTML});
    std::vector<std::pair<int, QString>> pictures;
    for (QTextBlock block = document.begin(); block.isValid(); block = block.next())
        for (auto part = block.begin(); !part.atEnd(); ++part)
            for (int at = 0; part.fragment().charFormat().isImageFormat() && at < part.fragment().length(); ++at)
                pictures.emplace_back(part.fragment().position() + at,
                                      part.fragment().charFormat().toImageFormat().name());
    for (const auto& [position, name] : pictures | std::views::reverse) {
        QImage picture;
        if (name.startsWith(kFormulaScheme))
            picture = formulaPicture(formulas.value(name.mid(kFormulaScheme.size()).toInt()),
                                     fontInfo().pixelSize() + 1, theme().text);
        else if (const auto file = m_files.find(name.toStdString()); file != m_files.end())
            picture = QImage::fromData(attempt([&] { return bytesIn(file->second); }).value_or(""));
        QTextCursor cursor(&document);
        cursor.setPosition(position);
        cursor.deleteChar();
        if (picture.isNull())
            cursor.insertText("[no picture " + name + "]", {});
        else
            cursor.insertImage(embedded(picture, std::max(60, contentsRect().width() - 4), devicePixelRatioF()));
    }
    for (QTextBlock block = document.begin().next(); block.isValid(); block = block.next()) {
        QTextBlockFormat spaced = block.blockFormat();
        spaced.setTopMargin(block.textList() || spaced.hasProperty(QTextFormat::BlockCodeLanguage) ? 1 : 6);
        QTextCursor(block).setBlockFormat(spaced);
    }
    // The label's own font is to count, since it grows in presentation mode.
    static const QRegularExpression kFixedFont(R"(<body style="[^"]*">| font-size:\d+p[tx];)");
    setText(document.toHtml().remove(kFixedFont));
}

} // namespace tensorloom::ui
