#include "engine/debug/stepping.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

namespace tensorloom::debug {

bool Halts::hold(const DebugRun& run, int position) const {
    return breakpoints.contains(run.opAt(position)) || (atNonFinite && run.spoiledAt(position, excused));
}

void Halts::excuse(const DebugRun& run, TensorId tensor) {
    std::set<TensorId> masks;
    const auto consider = [&](TensorId each, const Spread& spread) {
        if (spread.minusInfinities > 0 && spread.nans + spread.plusInfinities == 0 && each &&
            constantOf(run.model(), each) && !isParameter(run.model(), each))
            masks.insert(each);
    };
    for (const auto& [source, sample] : run.forward.frames[0].sources)
        consider(source, sample.spread);
    for (const Recording::Step& step : run.forward.steps)
        if (step.spoiledResult >= 0)
            consider(run.model()[step.op].result(step.spoiledResult), step.results[step.spoiledResult].spread);
    excused.merge(masks.contains(tensor) ? masks : std::set{tensor});
}

int moved(const DebugRun& run, int position, Move move, const Halts& halts) {
    const int depth = run.depthAt(position);
    const int deepest = move == Move::Continue                     ? -1
                        : move == Move::Out                        ? depth - 1
                        : move == Move::Over || move == Move::Back ? depth
                                                                   : INT32_MAX;
    const auto isGoal = [&](int at) {
        const OpId op = run.opAt(at);
        return run.depthAt(at) <= deepest && !(op && isConstantOp(run.model()[op]));
    };
    if (move == Move::Back || move == Move::BackInto) {
        while (position > 0 && !isGoal(--position)) {
        }
        return position;
    }
    while (position < run.end() && !isGoal(++position) && !halts.hold(run, position)) {
    }
    return position;
}

int samePosition(const DebugRun& earlier, int position, const DebugRun& later) {
    const bool isBackward = position > earlier.forward.size();
    if (isBackward && !later.backward)
        return later.end();
    const OpId op = earlier.opAt(position);
    const auto firstOf = [&](const DebugRun& run) { return isBackward ? run.forward.size() + 1 : 0; };
    const int last = isBackward ? later.end() : later.forward.size();
    int visits = 0;
    for (int at = firstOf(earlier); at <= position; ++at)
        visits += earlier.opAt(at) == op ? 1 : 0;
    for (int at = firstOf(later); at <= last; ++at)
        if (later.opAt(at) == op && --visits == 0)
            return at;
    return std::min(firstOf(later) + position - firstOf(earlier), last);
}

} // namespace tensorloom::debug
