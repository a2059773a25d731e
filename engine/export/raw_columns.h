#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// Says in ops how a table's columns were prepared for training. The model then has an input for each column, under its
// name and with a string or a float for each row, and predicts a number in its target's own units. NaN is a gap. A
// model that was trained on no prepared table stays as it is. Throws Error.
Snapshot withRawColumns(const Snapshot& model);

} // namespace tensorloom
