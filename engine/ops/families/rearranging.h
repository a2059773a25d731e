#pragma once

// Moving elements of any type, for the ops that join, cut and index.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

// Fills `target` with the parts, one after another along `axis`.
void concatInto(Array& target, std::span<const Array> parts, int64_t axis);
// Fails, with both shapes, where the parts differ in more than that axis.
Array concatenated(std::span<const Array> parts, int64_t axis);
// The parts, which have one shape, along a new axis.
Array stacked(std::span<const Array> parts, int64_t axis);

// Fills `target` with the stretch of `source` that starts at `first` along `axis`.
void cutInto(Array& target, const Array& source, int64_t axis, int64_t first);
Array cut(const Array& source, int64_t axis, int64_t first, int64_t count);

// Picks positions along `axis`, which must lie within it; -1 gives `fill`.
void takeInto(Array& target, const Array& source, int64_t axis, std::span<const int64_t> positions,
              const Array& fill = {});
Array take(const Array& source, int64_t axis, std::span<const int64_t> positions, const Array& fill = {});

Shape withSize(Shape shape, int64_t axis, int64_t size);
Shape withoutAxis(Shape shape, int64_t axis);

} // namespace tensorloom::ops
