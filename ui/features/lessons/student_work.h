#pragma once

#include "engine/lessons/checks.h"

#include <QObject>

namespace tensorloom::ui {

class DocumentView;

// What the view knows now. It refers to the view, so it must be used at once.
StudentWork workIn(const DocumentView& view, const LessonStep& step);

// Calls `changed` whenever workIn() may have.
void watchWork(const DocumentView& view, QObject* listener, const std::function<void()>& changed);

} // namespace tensorloom::ui
