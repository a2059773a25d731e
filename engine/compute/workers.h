#pragma once

#include "engine/base/parallel.h"

namespace tensorloom {

// How many threads a parallelFor() would get here and now.
int64_t workerCount();

// As parallelFor(), for work that needs scratch memory: calls `work(worker, item)` with `worker` below `workers`.
template <class Work>
void forItemsOfWorkers(int64_t workers, int64_t count, int64_t cost, const Work& work) {
    const auto runShares = [&](int64_t begin, int64_t end) {
        for (int64_t item = count * begin / workers; item < count * end / workers; ++item)
            work(begin, item);
    };
    parallelFor(workers, count / workers * cost, std::cref(runShares));
}

} // namespace tensorloom
