#pragma once

// The documents behind allLessons().

#include "engine/graph/lesson.h"

namespace tensorloom {

Snapshot shapesLesson();
Snapshot backpropagationLesson();
Snapshot attentionLesson();

Snapshot xorLesson();
Snapshot cnnLesson();

Snapshot overfittingLesson();
Snapshot normalisationLesson();
Snapshot residualLesson();
Snapshot headsLesson();
Snapshot quantisationLesson(const Snapshot& perceptron);
Snapshot orderLesson();
Snapshot recomputationLesson();
Snapshot outliningLesson(const Snapshot& residualNetwork);
Snapshot ipuLesson(const Snapshot& residualNetwork);

} // namespace tensorloom
