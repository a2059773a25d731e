#pragma once

// The first stage of compiling: weights in the form that a kernel reads. They are known by the identity of what they
// were made from, and shared by all routines for as long as one uses them. So other sizes, or an edit elsewhere, pack
// nothing again. Safe on any thread.

#include "engine/tensor/stored_array.h"

namespace tensorloom::cpu {

struct PackingKey {
    std::vector<std::weak_ptr<const StoredArray>> sources;
    std::string form; // all else that the packed bytes depend on
};

// Null where no routine holds them.
std::shared_ptr<float> findPacked(const PackingKey& key);
void notePacked(PackingKey key, const std::shared_ptr<float>& packed);

// Stands for bytes that are stored nowhere, in a key's form.
std::string digestOf(std::span<const std::byte> bytes);

} // namespace tensorloom::cpu
