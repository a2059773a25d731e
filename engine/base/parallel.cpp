#include "engine/base/parallel.h"

#include <omp.h>

#include <exception>

namespace tensorloom {

void parallelFor(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work) {
    constexpr double kWorthWakingThreads = 16384;
    if (count <= 0)
        return;
    if (count == 1 || static_cast<double>(count) * static_cast<double>(cost) < kWorthWakingThreads ||
        omp_in_parallel()) {
        work(0, count);
        return;
    }
    std::exception_ptr thrown;
#pragma omp parallel
    {
        const int64_t threads = omp_get_num_threads();
        const int64_t thread = omp_get_thread_num();
        try {
            work(count * thread / threads, count * (thread + 1) / threads);
        } catch (...) {
#pragma omp critical
            thrown = std::current_exception();
        }
    }
    if (thrown)
        std::rethrow_exception(thrown);
}

ThreadLimit::ThreadLimit(int threads) : m_former(omp_get_max_threads()) {
    if (threads > 0)
        omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() {
    omp_set_num_threads(m_former);
}

} // namespace tensorloom
