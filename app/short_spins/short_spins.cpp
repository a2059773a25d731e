// OpenMP's threads spin for milliseconds as they wait, which makes runs many times slower where another program leaves
// two of them one core. It has no call for that, and reads its environment as it is loaded. So this is a library of its
// own, linked last, which the loader therefore starts first.

#include <cstdlib>

namespace {

[[gnu::constructor]] void shortenSpins() {
    if (!std::getenv("OMP_WAIT_POLICY"))
        ::setenv("GOMP_SPINCOUNT", "3000", 0);
}

} // namespace
