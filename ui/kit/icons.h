#pragma once

#include "ui/kit/theme.h"

#include <QColor>
#include <QIcon>
#include <QString>

namespace tensorloom::ui {

// An SVG of resources/icons, in whatever colour the theme has for `colour` when it is painted; white for null.
QIcon iconNamed(const QString& name, QColor Theme::* colour = &Theme::muted);
// The small square that stands for a family of ops.
QIcon familyIcon(OpFamily family);

} // namespace tensorloom::ui
