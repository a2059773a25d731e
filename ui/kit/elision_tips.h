#pragma once

class QObject;

namespace tensorloom::ui {

// While `owner` lives, a cell, a field, a choice or a line whose text is cut short shows all of it as its tooltip.
void explainElidedText(QObject* owner);

} // namespace tensorloom::ui
