// libFuzzer's entry points. `tensorloom-fuzzer --reader=NAME CORPUS [libFuzzer's flags]`.

#include "engine/base/platform.h"
#include "tests/support/readers.h"

#include <iostream>

namespace {

using namespace tensorloom;

const test::Reader* chosen = nullptr;

// libFuzzer has dropped the one kind of edge coverage that GCC gives, so it is passed on as counters of our own.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] uint8_t edgeCounts[1 << 17];

} // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, readability-non-const-parameter)
extern "C" [[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
    ++edgeCounts[reinterpret_cast<uintptr_t>(__builtin_return_address(0)) * 0x9E3779B97F4A7C15 >> 47];
}

// GCC also reports comparisons of floats, which libFuzzer does not take.
extern "C" void __sanitizer_cov_trace_cmpf(float, float) {}
extern "C" void __sanitizer_cov_trace_cmpd(double, double) {}

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
    constexpr std::string_view kFlag = "--reader=";
    const std::string_view first = *argc > 2 ? (*argv)[1] : "";
    const auto found = test::allReaders().find(first.starts_with(kFlag) ? first.substr(kFlag.size()) : "");
    if (found == test::allReaders().end()) {
        std::cerr << "usage: tensorloom-fuzzer --reader=NAME CORPUS [FLAG...]\n";
        std::quick_exit(2);
    }
    chosen = &found->second;
    if (const std::filesystem::path corpus = (*argv)[2]; is_directory(corpus))
        for (int number = 0; const std::string& sample : chosen->samples())
            orFail(writeFile(corpus / text("sample-{}", number++), sample));
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    std::ignore = chosen->read({data, size});
    return 0;
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, readability-non-const-parameter)
