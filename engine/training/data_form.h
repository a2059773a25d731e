#pragma once

#include "engine/tensor/array.h"

namespace tensorloom {

// What a data set asks of a model, once it is prepared.
struct DataForm {
    ElementType element = ElementType::Float32;
    Shape example; // without the batch axis, and with channels first
    Shape given;   // the same, as the source has it
    bool isText = false;
    int64_t outputs = 0; // for each example, or for each token
    Shape otherOutputs;  // that would serve too
};

} // namespace tensorloom
