#pragma once

#include "engine/base/diagnostic.h"

#include <map>
#include <string_view>

namespace tensorloom {

// These throw Error for damaged input, and for content past half of the machine's memory.

bool isGzip(std::string_view bytes);
std::string gunzip(std::string_view bytes);

bool isZip(std::string_view bytes);
// The files of a zip archive by name.
std::map<std::string, std::string> unzip(std::string_view bytes);

} // namespace tensorloom
