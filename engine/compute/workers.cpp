#include "engine/compute/workers.h"

#include <omp.h>

namespace tensorloom {

int64_t workerCount() {
    return omp_in_parallel() ? 1 : std::min<int64_t>(omp_get_max_threads(), kMostWorkers);
}

} // namespace tensorloom
