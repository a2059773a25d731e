#pragma once

// A function is edited like any other graph. These edits keep its calls in step, and add or detach one.

#include "engine/edits/parts.h"

namespace tensorloom {

// Completes an edit that made `edited` from `before`:
// - calls gain, lose and reorder operands and results as their function has its inputs and outputs;
// - weights that were added to a function become an input, for which each call gets weights of its own;
// - an input for weights goes with its last reader.
// Refuses an edit after which a function would call itself.
Result<Snapshot> followFunctions(const Snapshot& before, const Snapshot& edited);

// Makes an op without ports a call of `function`. It gets its own copies of the weights that another call has.
void furnishCall(ModelEdit& edit, OpId op, const Function& function);

// Gives the call a copy of its function, which can then be edited without changing the other calls.
Result<Snapshot> detachCall(const Snapshot& model, OpId call);

// Of the function that `call` calls.
Result<Snapshot> renameFunction(const Snapshot& model, OpId call, std::string_view name);

} // namespace tensorloom
