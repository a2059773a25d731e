#pragma once

#include "engine/ops/op_def.h"

#include <QColor>
#include <QFont>

namespace tensorloom::ui {

enum class ThemeChoice { System, Light, Dark };

struct Theme {
    bool isDark;
    QColor canvas, panel, raised, field, hover, border;
    QColor text, muted, faint;
    QColor accent, action, selection;
    QColor wire, terminal, repeat;
    QColor error, errorFill, warning, noteFill, added;
};

// The colours in force. Widgets read them as they paint.
const Theme& theme();
QColor colourOf(OpFamily family);
QColor faded(QColor colour, double opacity);
// These suit either theme, and viewers who are colour-blind.
QColor heatColour(double share); // from blue at 0 to vermilion at 1
QColor categoryColour(int index);
QColor gradientColour();

// Gives op families colours that colour-blind viewers can tell apart.
void useColourSafeFamilies(bool isOn);

// Restyles the whole application. With System, it follows the desktop from then on.
void applyTheme(ThemeChoice choice);
ThemeChoice themeChoice();
// The choice that the user made last, and making one that lasts.
ThemeChoice savedThemeChoice();
void chooseTheme(ThemeChoice choice);

// A style sheet that enlarges what a room has to read.
QString presentationStyle();

// Unhinted, so that text keeps its width at every zoom.
QFont textFont(int pixels, bool isBold = false);
QFont codeFont(int pixels);

} // namespace tensorloom::ui
