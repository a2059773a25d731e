#pragma once

// The readers that we wrote, each behind one call, for the fuzzer and for replaying what it has found.

#include "engine/base/diagnostic.h"

#include <map>
#include <string_view>

namespace tensorloom::test {

struct Reader {
    // Whatever the bytes are, it has to return.
    Result<void> (*read)(std::string_view bytes);
    // Inputs that it accepts, to start from.
    std::vector<std::string> (*samples)();
};

const std::map<std::string, Reader, std::less<>>& allReaders();

} // namespace tensorloom::test
