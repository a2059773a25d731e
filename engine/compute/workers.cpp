#include "engine/compute/workers.h"

#include <omp.h>

namespace tensorloom {

int64_t workerCount() {
    return omp_in_parallel() ? 1 : omp_get_max_threads();
}

} // namespace tensorloom
