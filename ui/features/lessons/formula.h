#pragma once

#include <QColor>
#include <QImage>

namespace tensorloom::ui {

// A formula in the part of TeX that a course needs: scripts, fractions, roots, sums, accents, Greek letters and the
// common signs. What it does not know stays as it is typed. The picture's middle is the height of a minus sign.
QImage formulaPicture(const QString& tex, int pixels, const QColor& colour);

} // namespace tensorloom::ui
