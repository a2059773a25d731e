#pragma once

// A model with calls is planned with its calls written out, in an order that keeps each call whole and runs all calls
// of a function alike. That order is found from the best one without those demands.

#include "engine/outline/inlining.h"
#include "engine/schedule/graph_workload.h"

namespace tensorloom::scheduling {

class WholeCalls {
public:
    struct Ordered {
        std::vector<OpId> drawn;  // the ops of the drawn main graph
        std::vector<int> lengths; // by place in `drawn`: how many of `tasks` it is
        Order tasks;              // of the unfolded graph
    };

    // All three must outlive it.
    WholeCalls(const Unfolded& unfolded, const GraphWorkload& drawn, const GraphWorkload& flat);

    // The drawn ops of all graphs, as `free` has them. A function takes its order from its fullest call.
    std::vector<OpId> rankedLike(const Order& free) const;
    // As near to `ranked` as wires and rules allow. A function with none of its ops there keeps the file's order.
    Ordered ordered(const std::vector<OpId>& ranked) const;

private:
    // An op of one call's function, or of the main graph.
    struct Member {
        OpId op;       // nothing for a view that stands for an argument or a result
        int task = -1; // or else it is
        int call = -1;
    };

    std::span<const Member> membersOf(int call) const { return m_members[call + 1]; }
    void append(const Member& member, const std::unordered_map<OpId, int>& places, std::vector<OpId>& ops) const;

    const Unfolded& m_unfolded;
    const GraphWorkload& m_drawn;
    const GraphWorkload& m_flat;
    std::vector<std::vector<Member>> m_members;
};

// Of the unfolded model, where the drawn one has `shapes`.
Shapes shapesOf(const Unfolded& unfolded, const Shapes& shapes, const PlanOptions& options);

// Turns a plan of the unfolded model into one of the drawn model, whose ops are `lengths` of its own each.
void regroup(Plan& plan, std::vector<OpId> drawn, std::span<const int> lengths);

} // namespace tensorloom::scheduling
