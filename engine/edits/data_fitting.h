#pragma once

// Fitting a model to its data. Except by fineTune(), only weights that the editor has made are made anew. Each throws
// Error.

#include "engine/edits/parts.h"
#include "engine/training/task.h"

namespace tensorloom {

// Makes `source` the model's data, and fits the model's input to it, or adds one.
Made useData(const Snapshot& model, const DataSource& source, const DataForm& form);
// Fits the input, an embedding's vocabulary and the width of the last dense layer.
Made fitToData(const Snapshot& model, const DataForm& form);
// Freezes all but the last dense layer, which is made anew unless it has the width that the data needs.
Made fineTune(const Snapshot& model, const DataForm& form);

// A small network that suits the data, in place of all the model's ops.
Made addStartingNetwork(const Snapshot& model, const DataForm& form);
// "two convolutions and a dense layer"
std::string describeStartingNetwork(const DataForm& form, bool reconstructs);

// Draws anew the parameters that a kept run has too, and forgets the columns that they were trained on.
Snapshot startAfresh(const Snapshot& model);

} // namespace tensorloom
