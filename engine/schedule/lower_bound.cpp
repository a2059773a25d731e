#include "engine/schedule/lower_bound.h"

#include <algorithm>

namespace tensorloom::scheduling {

int64_t footprintBound(const Workload& workload) {
    int64_t bound = 0;
    for (const Stock& stock : workload.stocks)
        bound += stock.isKept ? stock.bytes : 0;
    for (int task = 0; task < workload.size(); ++task) {
        int64_t bytes = workload.tasks[task].stepBytes;
        for (const int stock : workload.uses[task])
            bytes += workload.stocks[stock].bytes;
        int64_t saved = 0;
        for (const int stock : workload.tasks[task].overwrites)
            if (stock >= 0 && !workload.stocks[stock].isKept)
                saved = workload.stocks[stock].bytes;
        bound = std::max(bound, bytes - saved);
    }
    return bound;
}

} // namespace tensorloom::scheduling
