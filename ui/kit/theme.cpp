#include "ui/kit/theme.h"

#include "ui/kit/style.h"

#include <QApplication>
#include <QFile>
#include <QIcon>
#include <QPalette>
#include <QSettings>
#include <QStyleHints>

#include <atomic>

namespace tensorloom::ui {
namespace {

constexpr Theme kDark{.isDark = true,
                      .canvas = QColor(0x15, 0x18, 0x1e),
                      .panel = QColor(0x1d, 0x21, 0x28),
                      .raised = QColor(0x26, 0x2b, 0x35),
                      .field = QColor(0x15, 0x18, 0x1e),
                      .hover = QColor(0x2c, 0x32, 0x3d),
                      .border = QColor(0x34, 0x3b, 0x48),
                      .text = QColor(0xe4, 0xe8, 0xef),
                      .muted = QColor(0x9a, 0xa4, 0xb5),
                      .faint = QColor(0x6b, 0x75, 0x87),
                      .accent = QColor(0x5a, 0xa2, 0xf5),
                      .action = QColor(0x2f, 0x6f, 0xd0),
                      .selection = QColor(0x28, 0x42, 0x66),
                      .wire = QColor(0x6c, 0x77, 0x8f),
                      .terminal = QColor(0x1f, 0x31, 0x40),
                      .repeat = QColor(0xb1, 0x8c, 0xf2),
                      .error = QColor(0xf4, 0x71, 0x6b),
                      .errorFill = QColor(0x38, 0x22, 0x28),
                      .warning = QColor(0xf2, 0xa5, 0x4a),
                      .noteFill = QColor(0x33, 0x2c, 0x22),
                      .added = QColor(0x55, 0xc7, 0x95)};

constexpr Theme kLight{.isDark = false,
                       .canvas = QColor(0xf2, 0xf4, 0xf8),
                       .panel = QColor(0xfc, 0xfc, 0xfd),
                       .raised = QColor(0xff, 0xff, 0xff),
                       .field = QColor(0xff, 0xff, 0xff),
                       .hover = QColor(0xea, 0xed, 0xf3),
                       .border = QColor(0xd3, 0xd9, 0xe3),
                       .text = QColor(0x1c, 0x23, 0x30),
                       .muted = QColor(0x58, 0x63, 0x76),
                       .faint = QColor(0x8d, 0x97, 0xa8),
                       .accent = QColor(0x22, 0x6f, 0xdb),
                       .action = QColor(0x2f, 0x6f, 0xd0),
                       .selection = QColor(0xd6, 0xe6, 0xfc),
                       .wire = QColor(0x8a, 0x95, 0xa9),
                       .terminal = QColor(0xe0, 0xed, 0xfa),
                       .repeat = QColor(0x7c, 0x4d, 0xd1),
                       .error = QColor(0xcf, 0x35, 0x30),
                       .errorFill = QColor(0xfd, 0xeb, 0xea),
                       .warning = QColor(0xb4, 0x66, 0x09),
                       .noteFill = QColor(0xff, 0xf6, 0xdd),
                       .added = QColor(0x15, 0x85, 0x57)};

std::atomic<const Theme*> current = &kDark; // pictures are painted in the background too
ThemeChoice chosen = ThemeChoice::System;
bool hasColourSafeFamilies = false;

QString readSheet(const QString& name) {
    QFile file(":/themes/" + name);
    return file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
}

QString styleSheetFor(const Theme& t) {
    QString sheet = readSheet("widgets.qss");
    const std::pair<const char*, QColor> colours[] = {
        {"@canvas", t.canvas},       {"@panel", t.panel},   {"@raised", t.raised}, {"@field", t.field},
        {"@hover", t.hover},         {"@border", t.border}, {"@text", t.text},     {"@muted", t.muted},
        {"@faint", t.faint},         {"@accent", t.accent}, {"@action", t.action}, {"@selection", t.selection},
        {"@errorFill", t.errorFill}, {"@error", t.error},   {"@added", t.added},   {"@warning", t.warning}};
    for (const auto& [name, colour] : colours)
        sheet.replace(name, colour.name());
    return sheet;
}

QPalette paletteFor(const Theme& t) {
    QPalette palette(t.text, t.hover, t.raised, t.border, t.border, t.text, t.text, t.field, t.panel);
    palette.setColor(QPalette::Highlight, t.selection);
    palette.setColor(QPalette::HighlightedText, t.text);
    palette.setColor(QPalette::Accent, t.action);
    palette.setColor(QPalette::PlaceholderText, t.muted);
    palette.setColor(QPalette::Link, t.text);
    for (const QPalette::ColorRole role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText})
        palette.setColor(QPalette::Disabled, role, t.muted);
    return palette;
}

void restyle() {
    const bool isSystemDark = QGuiApplication::styleHints()->colorScheme() == Qt::ColorScheme::Dark;
    current = (chosen == ThemeChoice::System ? isSystemDark : chosen == ThemeChoice::Dark) ? &kDark : &kLight;
    QApplication::setPalette(paletteFor(*current));
    qApp->setStyleSheet(styleSheetFor(*current));
}

QFont makeFont(const QString& family, QFont::StyleHint fallback, int pixels) {
    QFont font(family);
    font.setStyleHint(fallback);
    font.setPixelSize(pixels);
    font.setHintingPreference(QFont::PreferNoHinting);
    font.setStyleStrategy(QFont::NoSubpixelAntialias);
    return font;
}

int categoryOf(OpFamily family) {
    using enum OpFamily;
    switch (family) {
    case Arithmetic:
    case Logic: return 0;
    case Activation: return 1;
    case Normalisation:
    case Pooling: return 2;
    case Shape:
    case Indexing: return 3;
    case Layer: return 4;
    case Reduction: return 5;
    case ControlFlow:
    case Sequence: return 6;
    default: return 7;
    }
}

} // namespace

const Theme& theme() {
    return *current;
}

void useColourSafeFamilies(bool isOn) {
    hasColourSafeFamilies = isOn;
}

QColor colourOf(OpFamily family) {
    if (hasColourSafeFamilies)
        return categoryColour(categoryOf(family));
    const auto pick = [](QRgb onDark, QRgb onLight) { return QColor(theme().isDark ? onDark : onLight); };
    using enum OpFamily;
    switch (family) {
    case Layer: return pick(0x5aa2f5, 0x2b78e4);
    case Activation: return pick(0xf2a044, 0xe58514);
    case Normalisation:
    case Pooling: return pick(0x55c795, 0x1fa06b);
    case Shape:
    case Indexing: return pick(0xb18cf2, 0x8a5ce0);
    case Arithmetic:
    case Logic: return pick(0x5cc5d6, 0x1699ad);
    case Reduction: return pick(0xe587b8, 0xd0539a);
    case ControlFlow:
    case Sequence: return pick(0xe0cb5a, 0xb39a12);
    case Signal:
    case Vision:
    case Text:
    case ClassicalMl: return pick(0xa5c95b, 0x739c1f);
    default: return pick(0x909aac, 0x7c8799);
    }
}

QColor faded(QColor colour, double opacity) {
    colour.setAlphaF(static_cast<float>(opacity));
    return colour;
}

void applyTheme(ThemeChoice choice) {
    [[maybe_unused]] static const bool isSetUp = [] {
        QApplication::setStyle(makeStyle());
        QApplication::setFont(textFont(14));
        QApplication::setWindowIcon(QIcon(":/icons/tensorloom.svg"));
        return bool(QObject::connect(QGuiApplication::styleHints(), &QStyleHints::colorSchemeChanged, qApp, restyle));
    }();
    chosen = choice;
    restyle();
}

ThemeChoice themeChoice() {
    return chosen;
}

ThemeChoice savedThemeChoice() {
    return static_cast<ThemeChoice>(std::clamp(QSettings().value("theme").toInt(), 0, 2));
}

void chooseTheme(ThemeChoice choice) {
    QSettings().setValue("theme", static_cast<int>(choice));
    applyTheme(choice);
}

QString presentationStyle() {
    return readSheet("presentation.qss");
}

QFont textFont(int pixels, bool isBold) {
    QFont font = makeFont("Ubuntu", QFont::SansSerif, pixels);
    font.setBold(isBold);
    return font;
}

QFont codeFont(int pixels) {
    return makeFont("Ubuntu Mono", QFont::Monospace, pixels);
}

} // namespace tensorloom::ui
