#include "engine/base/diagnostic.h"

namespace tensorloom {

void failWith(std::string_view pattern, std::format_args arguments) {
    throw Error({.message = formatArguments(pattern, arguments)});
}

} // namespace tensorloom
